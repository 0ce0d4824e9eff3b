package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// maxRows bounds the memory of an index.
const maxRows = 20_000_000

// Row is one payment of a provider's list.
type Row struct {
	// Line is zero for a row that is not from a file.
	Line int `json:",omitzero"`
	// Reference is the operation's reference, or the provider's id in its place. A row
	// without one counts only if a record has its ProviderID.
	Reference  string `json:",omitzero"`
	ProviderID string `json:",omitzero"`
	// Money may have either sign. Two rows with opposite signs are a payment and its return.
	Money view.Money
	// Paid says that the money has moved, and Reversed that some has come back since.
	Paid     bool   `json:",omitzero"`
	Reversed bool   `json:",omitzero"`
	Status   string `json:",omitzero"`
	// Created is zero if the list does not say.
	Created time.Time `json:",omitzero"`
}

// name is what a row is found by.
func (r Row) name() string { return cmp.Or(r.Reference, r.ProviderID) }

// keyOf gives all forms of an operation's references one key, and any other text its hash.
func keyOf(text string) operation.IDPrefix {
	prefix, err := operation.ParseReference(text)
	if err != nil {
		sum := sha256.Sum256([]byte(text))
		return operation.IDPrefix(sum[:])
	}
	return prefix
}

// entry is all that memory holds of a row: 32 bytes.
type entry struct {
	offset int64
	size   int32
	key    operation.IDPrefix
	// matched says that a record has the row, and claimed that a paid one of the kind does.
	matched, claimed bool
}

// index finds rows by their names. The rows themselves are in a temporary file.
type index struct {
	entries []entry
	spool   *os.File
	out     *bufio.Writer
	size    int64
}

func newIndex() (*index, error) {
	spool, err := os.CreateTemp("", "sekali-audit-*")
	if err != nil {
		return nil, errSpool(err)
	}
	// Without a name, it is gone even after kill -9. Windows refuses, and close tries again.
	_ = os.Remove(spool.Name())
	return &index{spool: spool, out: bufio.NewWriter(spool)}, nil
}

func errSpool(err error) error {
	return fmt.Errorf("keeping a private copy of the statement (TMPDIR says where): %w", err)
}

func (x *index) close() {
	_ = x.spool.Close()
	_ = os.Remove(x.spool.Name())
}

func (x *index) add(row Row) error {
	if len(x.entries) == maxRows {
		return fmt.Errorf("a statement may have %d rows; audit a shorter period", maxRows)
	}
	text, err := json.Marshal(row)
	if err != nil {
		return err
	}
	x.entries = append(x.entries, entry{offset: x.size, size: int32(len(text)), key: keyOf(row.name())}) //nolint:gosec // Cells are clipped.
	x.size += int64(len(text))
	_, _ = x.out.Write(text) // Flush reports its error.
	return nil
}

func byPlace(a, b entry) int { return cmp.Compare(a.offset, b.offset) }

// sort ends the adding, and lets take find rows.
func (x *index) sort() error {
	slices.SortFunc(x.entries, func(a, b entry) int { return cmp.Or(bytes.Compare(a.key[:], b.key[:]), byPlace(a, b)) })
	if err := x.out.Flush(); err != nil {
		return errSpool(err)
	}
	return nil
}

// find returns the entries that have a key.
func (x *index) find(key operation.IDPrefix) []entry {
	first, _ := slices.BinarySearchFunc(x.entries, key, func(e entry, key operation.IDPrefix) int { return bytes.Compare(e.key[:], key[:]) })
	end := first
	for end < len(x.entries) && x.entries[end].key == key {
		end++
	}
	return x.entries[first:end]
}

func (x *index) read(e entry) (row Row, err error) {
	text := make([]byte, e.size)
	if _, err := x.spool.ReadAt(text, e.offset); err != nil {
		return row, errSpool(err)
	}
	return row, json.Unmarshal(text, &row)
}
