package batch

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/cmd/cli/internal/sheet"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// row is one row of a results file. The columns up to the currency are for people,
// and the rest let a later run tell whether its database still knows the key.
type row struct {
	line, key, status, reason, providerID string
	// reference is empty unless the key's record has been seen.
	reference string
	money     view.Money

	id                        operation.ID
	kind, scope, installation string
	// keptUntil is the earliest time at which the key can expire. Zero is never.
	keptUntil time.Time
}

var header = []string{
	"line", "key", "status", "reason", "provider_id", "reference", "amount", "currency", "id", "kind", "scope", "installation", "kept_until",
}

// statusStarted marks a line that a run may have sent, and has no answer for.
const statusStarted = "started"

func (r row) encode() []byte {
	return view.CSVRow(r.line, r.key, r.status, r.reason, r.providerID, r.reference, r.money.Amount, r.money.Currency,
		r.id.String(), r.kind, r.scope, r.installation, view.Stamp(r.keptUntil))
}

func decodeRow(cells []string) (r row, err error) {
	for i, cell := range cells {
		cells[i] = strings.TrimPrefix(cell, "'")
	}
	r = row{
		line: cells[0], key: cells[1], status: cells[2], reason: cells[3], providerID: cells[4], reference: cells[5],
		money: view.Money{Amount: cells[6], Currency: cells[7]}, kind: cells[9], scope: cells[10], installation: cells[11],
	}
	if r.id, err = operation.ParseID(cells[8]); err != nil {
		return r, errors.New("its id is not an operation's ID")
	}
	if cells[12] != "" {
		if r.keptUntil, err = time.Parse(time.RFC3339, cells[12]); err != nil {
			return r, errors.New("its kept_until is not an RFC 3339 time")
		}
	}
	return r, nil
}

// readRows yields the rows of a results file, and ends after an error. It leaves out
// a last row that a kill has cut short.
func readRows(file *os.File) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		in := csv.NewReader(sheet.Decode(io.NewSectionReader(file, 0, 1<<62)))
		switch cells, err := in.Read(); {
		case errors.Is(err, io.EOF):
			return
		case err != nil || !slices.Equal(cells, header):
			yield(row{}, fmt.Errorf("its first line is not %s", strings.Join(header, ",")))
			return
		}
		for {
			cells, err := in.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			var r row
			if err == nil {
				if r, err = decodeRow(cells); err != nil {
					number, _ := in.FieldPos(0)
					err = fmt.Errorf("line %d: %w", number, err)
				}
			}
			if err != nil {
				if _, next := in.Read(); errors.Is(next, io.EOF) && endsMidLine(file) {
					return
				}
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}

func endsMidLine(file *os.File) bool {
	info, err := file.Stat()
	last := make([]byte, 1)
	if err == nil {
		_, err = file.ReadAt(last, info.Size()-1)
	}
	return err == nil && last[0] != '\n'
}

// describe fills in what a record says of a row's operation.
func (r *row) describe(record *operation.Record) {
	r.providerID, r.reference, r.keptUntil = record.ProviderID, record.Reference(), record.ExpiresAt
	if r.keptUntil.IsZero() {
		r.keptUntil = keptUntil(record.CreatedAt, record.Retention)
	}
	if record.Status.Settled() {
		r.status, r.reason = view.Outcome(record)
	}
}

func keptUntil(stored time.Time, retention time.Duration) time.Time {
	if retention == operation.Forever {
		return time.Time{}
	}
	return stored.Add(retention)
}
