package view

import (
	"strconv"
	"strings"
	"unicode"
)

// Visible spells out the characters that could move a terminal's cursor, reorder a
// line or hide in it, except those in keep.
func Visible(text, keep string) string {
	var out strings.Builder
	for _, c := range text {
		if unicode.IsGraphic(c) || strings.ContainsRune(keep, c) {
			out.WriteRune(c)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return out.String()
}
