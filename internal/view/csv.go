package view

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"strings"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// CSVRow returns cells as one row of a CSV file, with its line break. A cell that a
// spreadsheet would run as a formula gets an apostrophe before it. So does one that
// starts with an apostrophe, so that a reader can always take the first one off.
func CSVRow(cells ...string) []byte {
	guarded := make([]string, len(cells))
	for i, cell := range cells {
		if guarded[i] = cell; NeedsGuard(cell) {
			guarded[i] = "'" + cell
		}
	}
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll([][]string{guarded}) // A buffer takes everything.
	return text.Bytes()
}

// NeedsGuard reports whether [CSVRow] puts an apostrophe before a cell.
func NeedsGuard(cell string) bool {
	return strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠'") == 0
}

// CSVHeader returns the header for rows of [CSVOf].
func CSVHeader() []byte {
	return CSVRow("id", "kind", "scope", "key", "subject", "status", "reason", "review", "amount", "currency",
		"provider_id", "reference", "created_at", "settled_at", "reversed_at")
}

// CSVOf returns a record as a row. The amount and the currency are all that it shows
// of the request.
func CSVOf(r *operation.Record, fields MoneyFields) []byte {
	status, reason := Outcome(r)
	money := fields.Of(r.Request)
	return CSVRow(r.ID.String(), r.Kind, r.Key.Scope, Key(r), r.Subject, status, reason, string(r.Review), money.Amount, money.Currency,
		r.ProviderID, r.Reference(), Stamp(r.CreatedAt), Stamp(r.SettledAt), Stamp(r.ReversedAt))
}

// Reversed is what [Outcome] calls a committed operation whose money has come back.
const Reversed = "reversed"

// Outcome says in one word how an operation stands, and why if that is known.
func Outcome(r *operation.Record) (status, reason string) {
	if !r.ReversedAt.IsZero() {
		return Reversed, r.Notes.ReversalReason
	}
	return string(r.Status), cmp.Or(r.Notes.ReviewReason, r.Notes.Reason)
}

// Key spells a record's key, with its path if it is derived.
func Key(r *operation.Record) string { return strings.TrimSuffix(r.Key.Name+" "+r.Key.Path, " ") }

// Stamp spells a time in UTC, and the zero time as nothing.
func Stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
