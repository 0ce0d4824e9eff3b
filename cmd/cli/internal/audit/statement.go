package audit

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/cockroachdb/apd/v3"

	"github.com/sekali-go/sekali/cmd/cli/internal/sheet"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// Format says how to read a statement file.
type Format struct {
	ReferenceColumn, AmountColumn string
	// CurrencyColumn is "currency" if it is empty, and the file need not have it then.
	CurrencyColumn string
	// PaidColumn has one of PaidValues in the rows that are paid.
	PaidColumn string
	PaidValues []string
	// DecimalMark is as for [sheet.Number].
	DecimalMark string
	// Scale is what the amounts are multiplied by, to be in the unit of the requests.
	Scale int64
}

const (
	maxRowBytes = 1 << 20
	// maxCellBytes is far above a reference, and bounds what is kept of a bank's description.
	maxCellBytes = 1000
)

// plainlyPaid are the statuses that need no [Format.PaidValues].
var plainlyPaid = []string{"paid", "succeeded", "success", "successful", "settled", "settlement", "completed"}

// statement is a file whose columns have been found. One that it lacks is -1.
type statement struct {
	Format
	*sheet.Reader
	reference, amount, currency, status int
}

// ReadStatement yields the rows of a CSV file, and ends after an error. A fault of the
// file is a [*sheet.Error].
func ReadStatement(file io.Reader, format Format) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		s, err := openStatement(file, format)
		for err == nil {
			var row Row
			if row, err = s.next(); err == nil && !yield(row, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(Row{}, err)
		}
	}
}

func openStatement(file io.Reader, format Format) (*statement, error) {
	reader, err := sheet.Open(sheet.Decode(file), format.ReferenceColumn, maxRowBytes)
	if fault, ok := errors.AsType[*sheet.Error](err); ok && errors.Is(fault.Err, sheet.ErrNoHeader) {
		fault.Err = fmt.Errorf("%w; name the column of references or provider ids with --reference-column", fault.Err)
	}
	if err != nil {
		return nil, err
	}
	s := &statement{Format: format, Reader: reader}
	find := func(flag, name string, usual ...string) int {
		for _, candidate := range append([]string{name}, usual...) {
			i, twice := -1, error(nil)
			if candidate != "" {
				i, twice = reader.Column(candidate)
			}
			if i < 0 && name != "" {
				twice = &sheet.Error{Line: reader.HeaderLine, Err: fmt.Errorf("the header has no column %q for %s; it has %.40q", name, flag, reader.Header)}
			}
			if err = errors.Join(err, twice); i >= 0 || name != "" {
				return i
			}
		}
		return -1
	}
	s.reference, s.amount = find("--reference-column", format.ReferenceColumn), find("--amount-column", format.AmountColumn)
	s.currency = find("--currency-column", format.CurrencyColumn, "currency")
	s.status = find("--paid", format.PaidColumn, "status", "state", "transaction status")
	for _, row := range reader.Above {
		if s.reference < len(row.Cells) && findReference(row.Cells[s.reference]) != "" {
			return nil, &sheet.Error{Line: row.Line, Err: errors.New("it has a reference, and is above the header")}
		}
	}
	return s, err
}

func (s *statement) next() (Row, error) {
	in, err := s.Next()
	row := Row{Line: in.Line}
	if len(in.Cells) > 0 && len(in.Cells) <= 2 && err != nil && findReference(strings.Join(in.Cells, " ")) == "" {
		return row, nil // It is a footer, such as "Closing balance: 1,200".
	}
	if err != nil {
		return row, err
	}
	// A bank's description may be in any encoding, and only the reference in it matters.
	if row.Reference, err = sheet.Text(strings.ToValidUTF8(in.Cells[s.reference], "?")); err != nil {
		return row, s.Fault(in.Line, s.reference, err)
	}
	if row.Reference == "" || sheet.IsTotal(row.Reference) {
		return Row{Line: in.Line}, nil
	}
	if found := findReference(row.Reference); found != "" && strings.ContainsAny(row.Reference, " /:") {
		row.Reference = found
	}
	row.Reference = clip(row.Reference)

	if row.Paid = true; s.status >= 0 {
		row.Status = clip(in.Cells[s.status])
		is := func(value string) bool { return strings.EqualFold(value, row.Status) }
		if row.Paid = slices.ContainsFunc(s.PaidValues, is); s.PaidColumn == "" {
			if row.Paid = true; !slices.ContainsFunc(plainlyPaid, is) {
				return row, s.Fault(in.Line, s.status, fmt.Errorf("it is %.40q; say which rows are paid, as in --paid %q", row.Status, s.Header[s.status]+"=paid,settled"))
			}
		}
	}
	if s.currency >= 0 {
		row.Money.Currency = strings.ToUpper(clip(in.Cells[s.currency]))
	}
	if row.Paid {
		if row.Money, err = s.readAmount(in.Cells[s.amount], row.Money.Currency); err != nil {
			return row, s.Fault(in.Line, s.amount, err)
		}
	}
	return row, nil
}

func clip(cell string) string { return strings.ToValidUTF8(cell[:min(len(cell), maxCellBytes)], "?") }

// readAmount also takes what statements put around a number: a currency's sign or its
// code, and parentheses or a last minus for a debit.
func (s *statement) readAmount(cell, currency string) (view.Money, error) {
	if currency != "" {
		cell = strings.Replace(cell, currency, "", 1)
	}
	cell = strings.TrimSpace(strings.Map(func(c rune) rune {
		if unicode.Is(unicode.Sc, c) {
			return -1
		}
		return c
	}, cell))
	if parts := debit.FindStringSubmatch(cell); parts != nil {
		cell = "-" + strings.TrimSpace(parts[1]+parts[2])
	}
	number, err := sheet.Number(cell, s.DecimalMark)
	if err == nil && s.Scale > 1 {
		amount := decimal(number)
		_, err = apd.BaseContext.Mul(amount, amount, apd.New(s.Scale, 0))
		amount.Reduce(amount)
		number = amount.Text('f')
	}
	return view.Money{Amount: number, Currency: currency}, err
}

var debit = regexp.MustCompile(`^(?:\((.+)\)|(.+)-)$`)

// findReference returns the word of a text that is a reference, as in a bank's
// "SALARY d3f8…", or nothing.
func findReference(text string) string {
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c != '-' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		if _, err := operation.ParseReference(word); err == nil {
			return word
		}
	}
	return ""
}
