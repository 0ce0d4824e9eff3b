package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/sekali-go/sekali/internal/view"
)

// safe makes text fit for one line of a terminal.
func safe(text string) string {
	if isPlain(text) {
		return text
	}
	return view.Visible(text, "")
}

// isPlain reports whether text is all printable ASCII, as nearly all is.
func isPlain[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// safeJSON is [safe] for compact JSON, whose meaning it keeps: such characters
// can only be inside its strings.
func safeJSON(text []byte) []byte {
	if isPlain(text) {
		return text
	}
	out := make([]byte, 0, len(text))
	for _, c := range string(text) {
		if unicode.IsGraphic(c) || c == '\n' {
			out = append(out, string(c)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// marshal returns value as JSON on one line, with no line break.
func marshal(value any) ([]byte, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return safeJSON(bytes.TrimSpace(buf.Bytes())), err
}

func printJSON(out io.Writer, value any) error {
	text, err := marshal(value)
	if err == nil {
		_, err = out.Write(append(text, '\n'))
	}
	return err
}

// table aligns rows of anyone's text.
type table struct{ *tabwriter.Writer }

func newTable(out io.Writer) table { return table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

// row puts a dash in an empty cell, which would otherwise shift the columns after it for
// awk and cut, or end its column for the rows below. An empty first cell is an indent.
func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = safe(fmt.Sprint(cell))
		if i > 0 && texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(t, strings.Join(texts, "\t")) // Flush reports a failure.
}

// optional adds a row unless its value is zero.
func (t table) optional(name string, value any, more ...any) {
	if value != "" && value != 0 {
		t.row(append([]any{name, value}, more...)...)
	}
}

// plural spells "1 line" or "2 lines".
func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
