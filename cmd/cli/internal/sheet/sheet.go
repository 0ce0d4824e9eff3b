// Package sheet reads CSV files as people and spreadsheets save them. What could be
// read in two ways is an error that names its line and column.
package sheet

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// headBytes is how far into a file its header has to end.
	headBytes = 64 << 10
	// maxColumns bounds a header.
	maxColumns = 1000
)

// Error is a fault of the file, and not of reading it.
type Error struct {
	// Line counts from 1. It is zero for a fault of the whole file.
	Line int
	// Column is a column's name in quotes or its number, or is empty.
	Column string
	Err    error
}

func (e *Error) Error() string {
	switch {
	case e.Line == 0:
		return e.Err.Error()
	case e.Column == "":
		return fmt.Sprintf("line %d: %v", e.Line, e.Err)
	}
	return fmt.Sprintf("line %d, column %s: %v", e.Line, e.Column, e.Err)
}

// Decode returns a file's text without its byte order mark.
func Decode(file io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(transform.NewReader(file, encoding.BOMOverride(transform.Nop)), headBytes)
}

// Reader reads the rows below a header.
type Reader struct {
	// Header has the columns' names, and HeaderLine its line.
	Header     []string
	HeaderLine int
	// Above has the rows above the header that are not blank, such as a title.
	Above []Row

	in    *csv.Reader
	limit *rowLimit
	// width is how many cells the first row has, which is on widthLine.
	width, widthLine int
}

// Row is a row that is not blank. Its cells have no spaces around them.
type Row struct {
	Line  int
	Cells []string
}

// Open finds the header of a text from [Decode]: the first row that has the named
// column. The separator is the comma, semicolon, tab or bar that sets that name apart.
func Open(text *bufio.Reader, column string, maxRowBytes int) (*Reader, error) {
	head, err := text.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	head = bytes.Clone(head)
	var rest io.Reader = text
	if !bytes.ContainsRune(head, '\n') { // Excel's "CSV (Macintosh)" ends lines with a carriage return.
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
		rest = lineFeeds{text}
	}

	r, above := &Reader{limit: &rowLimit{in: rest, max: maxRowBytes + headBytes}}, 0
	for line := range bytes.Lines(head) {
		if r.HeaderLine++; r.findHeader(line, column) {
			break
		}
		above += len(line)
	}
	if r.Header == nil {
		return nil, &Error{Err: noHeader(head, column)}
	}
	if len(r.Header) > maxColumns {
		return nil, &Error{Line: r.HeaderLine, Err: fmt.Errorf("a header may have %d columns", maxColumns)}
	}
	// A title need not be valid CSV, so each line above the header is read by itself.
	for i, line := range bytes.SplitAfter(head[:above], []byte("\n")) {
		if cells := split(line, r.in.Comma); Filled(cells) > 0 {
			r.Above = append(r.Above, Row{i + 1, cells})
		}
	}
	if _, err := io.CopyN(io.Discard, rest, int64(above)); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) findHeader(line []byte, column string) bool {
	for _, separator := range ",;\t|" {
		cells := split(line, separator)
		if len(cells) > len(r.Header) && slices.ContainsFunc(cells, func(name string) bool { return SameName(name, column) }) {
			r.Header, r.in = cells, newCSV(r.limit, separator)
		}
	}
	return r.Header != nil
}

// ErrNoHeader means that no row near the start of a file has the column.
var ErrNoHeader = errors.New("no header has a column")

func noHeader(head []byte, column string) error {
	if bytes.ContainsRune(head, 0) {
		return errors.New("it is not UTF-8 text; in the spreadsheet, save it as CSV UTF-8")
	}
	return fmt.Errorf("%w %q", ErrNoHeader, column)
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	in := csv.NewReader(text)
	in.Comma, in.FieldsPerRecord, in.TrimLeadingSpace = separator, -1, separator != '\t'
	return in
}

func split(line []byte, separator rune) []string {
	in := newCSV(bytes.NewReader(line), separator)
	in.LazyQuotes = true
	cells, _ := in.Read() // With lazy quotes, only an empty line fails.
	return trim(cells)
}

func trim(cells []string) []string {
	for i, cell := range cells {
		cells[i] = strings.TrimFunc(cell, func(c rune) bool { return unicode.IsSpace(c) || c == '\u200b' || c == '\ufeff' })
	}
	return cells
}

// Filled counts the cells that are not empty.
func Filled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}

var separators = strings.NewReplacer(" ", "", "_", "", "-", "", "\u00a0", "")

// SameName reports whether two names differ only in their case and in what parts
// their words.
func SameName(a, b string) bool {
	return strings.EqualFold(separators.Replace(a), separators.Replace(b))
}

// Column returns the index of the column with a name, or -1. Two are an error.
func (r *Reader) Column(name string) (int, error) {
	is := func(other string) bool { return SameName(other, name) }
	i := slices.IndexFunc(r.Header, is)
	if i >= 0 && slices.ContainsFunc(r.Header[i+1:], is) {
		return i, r.Fault(r.HeaderLine, i, errors.New("the header has it twice"))
	}
	return i, nil
}

// Fault returns the error for one cell.
func (r *Reader) Fault(line, column int, err error) error {
	if column < len(r.Header) && r.Header[column] != "" && utf8.ValidString(r.Header[column]) {
		return &Error{line, fmt.Sprintf("%.60q", r.Header[column]), err}
	}
	return &Error{line, fmt.Sprint(column + 1), err}
}

// Next returns the next row, or [io.EOF]. It skips blank rows and the header, also
// where that is repeated. If an error comes with a row, the next row can be read.
func (r *Reader) Next() (Row, error) {
	for {
		r.limit.read = 0
		cells, err := r.in.Read()
		if err != nil {
			return Row{}, r.explain(err)
		}
		line, _ := r.in.FieldPos(0)
		swallows := slices.IndexFunc(cells, r.swallowsRow)
		row := Row{line + r.HeaderLine - 1, trim(cells)}
		if swallows >= 0 {
			return row, r.Fault(row.Line, swallows, errors.New(`its quotes take in the next row; write a ditto mark's value out`))
		}
		if Filled(row.Cells) > 0 && !slices.EqualFunc(row.Cells, r.Header, strings.EqualFold) {
			return row, r.check(row)
		}
	}
}

// swallowsRow reports whether a cell is all that stood between two lone quotes, one
// below the other.
func (r *Reader) swallowsRow(cell string) bool {
	separator := string(r.in.Comma)
	return strings.Contains(cell, "\n") && strings.HasSuffix(cell, separator) && strings.Count(cell, separator) >= len(r.Header)-1
}

func (r *Reader) explain(err error) error {
	parse, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case errors.Is(err, errLongRow):
		return &Error{Err: fmt.Errorf("a row is over %d bytes long; a quote may be left open", r.limit.max-headBytes)}
	case !ok:
		return err
	}
	err = errors.New(`a quote is out of place; put the whole cell in quotes, and write a quote within it as ""`)
	if parse.Line == parse.StartLine {
		err = fmt.Errorf("byte %d: %w", parse.Column, err)
	}
	return &Error{Line: parse.StartLine + r.HeaderLine - 1, Err: err}
}

// check refuses a row whose cells may have shifted, as they do after 1,500 with no quotes.
func (r *Reader) check(row Row) error {
	const advice = "put a cell that holds the separator in quotes, and leave none out"
	named := len(r.Header)
	for r.Header[named-1] == "" {
		named--
	}
	if len(row.Cells) < named || len(row.Cells) > len(r.Header) && Filled(row.Cells[len(r.Header):]) > 0 {
		return &Error{Line: row.Line, Err: fmt.Errorf("the header has %d cells and this row %d; %s", named, len(row.Cells), advice)}
	}
	if r.width == 0 {
		r.width, r.widthLine = len(row.Cells), row.Line
	}
	if len(row.Cells) != r.width {
		return &Error{Line: row.Line, Err: fmt.Errorf("line %d has %d cells and this row %d; %s", r.widthLine, r.width, len(row.Cells), advice)}
	}
	return nil
}

var errLongRow = errors.New("the row is too long")

// rowLimit keeps a quote that is left open from taking a whole file into memory.
type rowLimit struct {
	in        io.Reader
	read, max int
}

func (l *rowLimit) Read(p []byte) (int, error) {
	if l.read > l.max {
		return 0, errLongRow
	}
	n, err := l.in.Read(p)
	l.read += n
	return n, err
}

// lineFeeds turns each carriage return into a line feed.
type lineFeeds struct{ in io.Reader }

func (l lineFeeds) Read(p []byte) (int, error) {
	n, err := l.in.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}
