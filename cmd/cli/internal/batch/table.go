package batch

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/cmd/cli/internal/sheet"
	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/internal/view"
)

// maxDepth bounds the names in a column's path.
const maxDepth = 32

// table turns the rows of a CSV file into lines.
type table struct {
	*sheet.Reader
	// key and subject are columns' indexes. subject is -1 if there is none.
	key, subject int
	// columns has a nil for those two, and for a column with no name.
	columns     []*column
	request     member
	decimalMark string
}

// column is a column that holds a part of the request.
type column struct {
	path                        string
	isNumber, isBoolean, amount bool
}

// member is a part of a request: a column's cell, or else its members in order.
type member struct {
	name    string
	column  int
	members []*member
}

// openTable reads a file's header, and checks what it says.
func openTable(text *bufio.Reader, in Input, maxLine int) (*table, error) {
	reader, err := sheet.Open(text, "key", maxLine)
	if err != nil {
		return nil, err
	}
	t := &table{Reader: reader, columns: make([]*column, len(reader.Header)), decimalMark: in.DecimalMark}
	if t.key, err = reader.Column("key"); err != nil {
		return nil, err
	}
	if t.subject, err = reader.Column("subject"); err != nil {
		return nil, err
	}
	if slices.Contains(in.Columns.Text, "subject") { // The request has one, as an email does.
		t.subject = -1
	}
	// In a header that has "Key" or "KEY", capitals say nothing of the provider's spelling.
	fold := reader.Header[t.key] != "key"
	for i, name := range reader.Header {
		if name == "" || i == t.key || i == t.subject {
			continue
		}
		if name, err = sheet.Text(name); err == nil {
			t.columns[i] = newColumn(name, fold, in.Columns, in.Money.OrDefault())
			err = t.request.add(strings.Split(t.columns[i].path, "."), i)
		}
		if err != nil {
			return nil, reader.Fault(reader.HeaderLine, i, err)
		}
	}
	return t, t.checkHeader()
}

func (t *table) checkHeader() error {
	if t.request.members == nil {
		return &sheet.Error{Line: t.HeaderLine, Err: errors.New("the header has no column of the request, such as amount")}
	}
	named := sheet.Filled(t.Header)
	for _, row := range t.Above {
		// Sorting a sheet can move its header down among the rows.
		if filled := sheet.Filled(row.Cells); filled >= named || filled >= 3 && 2*filled > named {
			return &sheet.Error{Line: row.Line, Err: fmt.Errorf("it looks like a payment, and is above the header on line %d; move it or delete it", t.HeaderLine)}
		}
	}
	return nil
}

var camelCase = regexp.MustCompile(`\p{Ll}\p{Lu}`)

func newColumn(name string, fold bool, known config.Columns, money view.MoneyFields) *column {
	names := strings.Split(name, ".")
	for i, part := range names {
		if part = strings.TrimSpace(part); fold && !camelCase.MatchString(part) || strings.Contains(part, " ") {
			part = strings.Join(strings.Fields(strings.ToLower(part)), "_")
		}
		names[i] = part
	}
	// is also gives the names the spelling of the path that they fit.
	is := func(paths ...string) bool {
		return slices.ContainsFunc(paths, func(path string) bool {
			wanted := strings.Split(path, ".")
			fits := slices.EqualFunc(names, wanted, func(name, want string) bool {
				return sheet.SameName(name, want) || want == "*" && isIndex(name)
			})
			for i := 0; fits && i < len(names); i++ {
				if wanted[i] != "*" {
					names[i] = wanted[i]
				}
			}
			return fits
		})
	}
	is(money.Currency)
	c := &column{amount: is(money.Amount)}
	if !is(known.Text...) {
		c.isNumber, c.isBoolean = is(known.Numbers...), is(known.Booleans...)
	}
	c.path = strings.Join(names, ".")
	return c
}

func isIndex(name string) bool {
	n, err := strconv.Atoi(name)
	return err == nil && n >= 0 && strconv.Itoa(n) == name
}

// add puts a column at a path below m.
func (m *member) add(path []string, column int) error {
	name := path[0]
	i := slices.IndexFunc(m.members, func(other *member) bool { return strings.EqualFold(other.name, name) })
	switch {
	case name == "" || len(path) > maxDepth:
		return fmt.Errorf("a column is a dotted path of at most %d names, such as payee.account", maxDepth)
	case i < 0:
		i, m.members = len(m.members), append(m.members, &member{name: name, column: column})
	case len(path) == 1 || m.members[i].members == nil || m.members[i].name != name:
		return fmt.Errorf("column %d is for the same part of the request", m.members[i].column+1)
	}
	var err error
	if len(path) > 1 {
		err = m.members[i].add(path[1:], column)
	}
	if m.isArray() {
		slices.SortFunc(m.members, func(a, b *member) int {
			return strings.Compare(fmt.Sprintf("%20s", a.name), fmt.Sprintf("%20s", b.name))
		})
	}
	return err
}

// isArray reports whether the members are all numbered, and one is 0.
func (m *member) isArray() bool {
	return slices.ContainsFunc(m.members, func(m *member) bool { return m.name == "0" }) &&
		!slices.ContainsFunc(m.members, func(m *member) bool { return !isIndex(m.name) })
}

// encode appends the member's JSON, or nothing if all of its cells are empty.
func (m *member) encode(out []byte, values [][]byte) []byte {
	if m.members == nil {
		return append(out, values[m.column]...)
	}
	start, brackets := len(out), "{}"
	if m.isArray() {
		brackets = "[]"
	}
	for _, inner := range m.members {
		before := len(out)
		if out = append(out, ','); brackets == "{}" {
			out = append(append(out, quote(inner.name)...), ':')
		}
		empty := len(out)
		if out = inner.encode(out, values); len(out) == empty {
			out = out[:before]
		}
	}
	if len(out) == start {
		return out
	}
	out[start] = brackets[0]
	return append(out, brackets[1])
}

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // The text has been checked for UTF-8.
	return quoted
}

// value returns a cell as JSON, or nothing for an empty one.
func (c *column) value(cell, decimalMark string) ([]byte, error) {
	switch {
	case cell == "" && c.amount: // To a refund, no amount would mean all.
		return nil, errors.New("the amount is empty")
	case cell == "":
		return nil, nil
	case c.isBoolean && !strings.EqualFold(cell, "true") && !strings.EqualFold(cell, "false"):
		return nil, errors.New("it must be true or false")
	case c.isBoolean:
		return []byte(strings.ToLower(cell)), nil
	case c.isNumber:
		number, err := sheet.Number(cell, decimalMark)
		return []byte(number), err
	case c.amount:
		number, err := sheet.Number(cell, decimalMark)
		return quote(number), err
	}
	text, err := sheet.Text(cell)
	return quote(text), err
}

// line returns a row as a line of JSON Lines.
func (t *table) line(row sheet.Row) ([]byte, error) {
	values := make([][]byte, len(row.Cells))
	for i, cell := range row.Cells {
		var err error
		switch {
		case i == t.key && cell == "":
			err = errors.New("the key is empty; if this is a row of totals, delete it")
		case i == t.key && sheet.HasTotal(cell):
			err = errors.New("this looks like a row of totals, which would be paid too; delete it, or give it another key")
		case i == t.key, i == t.subject:
			values[i], err = new(column).value(cell, "")
		case i < len(t.columns) && t.columns[i] != nil:
			values[i], err = t.columns[i].value(cell, t.decimalMark)
		case cell != "":
			err = errors.New("the header has no name for this column")
		}
		if err != nil {
			return nil, t.Fault(row.Line, i, err)
		}
	}
	text := append([]byte(`{"key":`), values[t.key]...)
	if t.subject >= 0 && values[t.subject] != nil {
		text = append(append(text, `,"subject":`...), values[t.subject]...)
	}
	text = append(text, `,"request":`...)
	if whole := t.request.encode(text, values); len(whole) > len(text) {
		return append(whole, '}'), nil
	}
	return nil, &sheet.Error{Line: row.Line, Err: errors.New("it has a key and no request")}
}

// lines yields the rows as JSON Lines. It goes on after a row that is wrong.
func (t *table) lines() iter.Seq2[numbered, error] {
	return func(yield func(numbered, error) bool) {
		for {
			row, err := t.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			var text []byte
			if err == nil {
				text, err = t.line(row)
			}
			if !yield(numbered{row.Line, text}, err) || row.Cells == nil {
				return
			}
		}
	}
}

// shape shows how the columns make a request, with no cell of the file.
func (t *table) shape() json.RawMessage {
	values := make([][]byte, len(t.columns))
	for i, c := range t.columns {
		switch values[i] = []byte(`"text"`); {
		case c != nil && c.isNumber:
			values[i] = []byte("0")
		case c != nil && c.isBoolean:
			values[i] = []byte("true")
		}
	}
	return t.request.encode(nil, values)
}
