package sheet

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sekali-go/sekali/internal/view"
)

// The errors quote no cell, since any may be private.
var (
	errNotUTF8    = errors.New("it is not UTF-8; in the spreadsheet, save the file as CSV UTF-8")
	errScientific = errors.New("a spreadsheet has rounded it to a form like 1.2E+15; format the column as text, and enter it again")
	errFormula    = errors.New("it holds a spreadsheet's error, such as #N/A")
	errNoNumber   = errors.New("it is not a number such as 1500 or 1,500.25, with no currency or unit")
	errTwoWays    = errors.New(`a number like 1.500 or 1,500 can be read in two ways; say which mark is decimal with --decimal-mark`)
	errOtherMark  = errors.New("it is not a number with that --decimal-mark")
)

var (
	scientific   = regexp.MustCompile(`^-?\d([.,]\d+)?[eE]\+\d+$`)
	formulaError = regexp.MustCompile(`^(#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!|NAME\?|###+)|Err:5\d\d)$`)
	// keptAsText has the two ways in which people keep a number's leading zeros.
	keptAsText = regexp.MustCompile(`^(?:'([0-9]+)|="([^"]*)")$`)
)

// Text returns what a cell holds, without the marks that make a spreadsheet take it
// for text. It refuses what a spreadsheet has damaged.
func Text(cell string) (string, error) {
	switch {
	case cell == "":
	case !utf8.ValidString(cell):
		return "", errNotUTF8
	case scientific.MatchString(cell):
		return "", errScientific
	case formulaError.MatchString(cell):
		return "", errFormula
	case cell[0] == '\'' && view.NeedsGuard(cell[1:]):
		return cell[1:], nil
	case cell[0] == '\'' || cell[0] == '=':
		return keptAsText.ReplaceAllString(cell, "$1$2"), nil
	}
	return cell, nil
}

var total = regexp.MustCompile(`(?i)^(((grand|sub)[ -]?)?total[es]?|totaal|sum|summe|gesamt(summe)?|jumlah) ?:?$`)

// IsTotal reports whether a cell is the label of a row of sums.
func IsTotal(cell string) bool { return total.MatchString(cell) }

// HasTotal reports whether one of a cell's words is such a label, as in the "January Total"
// of a spreadsheet's subtotals.
func HasTotal(cell string) bool {
	return IsTotal(cell) || strings.Contains(cell, " ") && slices.ContainsFunc(strings.Fields(cell), IsTotal)
}

// maxNumberBytes is far above any amount.
const maxNumberBytes = 40

// Spaces and apostrophes can only part thousands.
var thousands = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u2009", " ", "'", " ", "’", " ", "−", "-")

// numberShapes has the numbers of each decimal mark. Thousands are parted in threes,
// or in India's twos.
var numberShapes = map[string]*regexp.Regexp{".": numberShape(`\.`, ","), ",": numberShape(",", `\.`)}

func numberShape(mark, other string) *regexp.Regexp {
	grouped := `[1-9]\d{0,2}(?:(?:` + other + `\d{3})+|(?: \d{3})+)|[1-9]\d?(?:` + other + `\d\d)+` + other + `\d{3}`
	return regexp.MustCompile(`^(?:\+|(-))?(\d*|` + grouped + `)(?:` + mark + `(\d+))?$`)
}

var notDigits = strings.NewReplacer(",", "", ".", "", " ", "")

// Number returns a cell's number as JSON spells it, with all of its decimals. mark is
// the decimal mark, "." or ",". If it is empty, only one of them may fit the cell.
func Number(cell, mark string) (string, error) {
	text, err := Text(cell)
	if err != nil {
		return "", err
	}
	if text = thousands.Replace(text); len(text) > maxNumberBytes {
		return "", errNoNumber
	}
	point, comma := readNumber(text, "."), readNumber(text, ",")
	switch {
	case point == "" && comma == "":
		return "", errNoNumber
	case mark == "." && point == "", mark == "," && comma == "":
		return "", errOtherMark
	case mark == ",", point == "":
		return comma, nil
	case mark == "" && comma != "" && comma != point:
		return "", errTwoWays
	}
	return point, nil
}

// readNumber returns nothing for a text that is no number with that decimal mark.
func readNumber(text, mark string) string {
	parts := numberShapes[mark].FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return ""
	}
	sign, whole, decimals := parts[1], strings.TrimLeft(notDigits.Replace(parts[2]), "0"), parts[3]
	if whole == "" {
		whole = "0"
	}
	return strings.TrimSuffix(sign+whole+"."+decimals, ".")
}
