package sheet

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// MaxDigits is the most that a spreadsheet keeps of a number. It writes a longer one in a
// form that [Text] refuses.
const MaxDigits = 15

var plainNumber = regexp.MustCompile(`^\+?0*(\d+)(?:(\.\d*?)0*)?$`)

// dates pairs the layouts that people type with those that spreadsheets then save.
var dates = []struct{ typed, saved []string }{
	{[]string{"2006-01-02"}, []string{"1/2/2006", "1/2/06", "01/02/06", "02/01/2006", "02.01.2006"}},
	{[]string{"2006-01", "2006-1"}, []string{"Jan-06"}},
	{[]string{"1-2", "01-02", "Jan-2", "Jan-02"}, []string{"2-Jan", "02-Jan"}},
}

// OtherSpellings returns the texts that a spreadsheet can turn into text, or text into,
// by opening and saving a file. It does that to what it takes for a number or a date.
func OtherSpellings(text string) (others []string) {
	if parts := plainNumber.FindStringSubmatch(text); parts != nil {
		number := strings.TrimSuffix(parts[1]+parts[2], ".")
		others = append(others, "+"+number)
		for zeros := ""; len(zeros+number) <= MaxDigits; zeros += "0" {
			if others = append(others, zeros+number); strings.Contains(number, ".") {
				others = append(others, number+zeros)
			}
		}
	}
	for _, d := range dates {
		others = slices.Concat(others, reformat(text, d.typed, d.saved), reformat(text, d.saved, d.typed))
	}
	return slices.DeleteFunc(others, func(other string) bool { return other == text })
}

func reformat(text string, from, to []string) (others []string) {
	for _, layout := range from {
		date, err := time.Parse(layout, text)
		for i := 0; err == nil && i < len(to); i++ {
			other := date.Format(to[i])
			others = append(others, other, strings.ToLower(other), strings.ToUpper(other))
		}
	}
	return slices.Compact(others)
}
