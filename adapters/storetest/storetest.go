// Package storetest is the suite that every [engine.Store] passes. It checks the
// contract on a real database, and takes a few seconds.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Database is an empty database that lasts until its test ends.
type Database struct {
	// Open opens one more store on it, as another process would.
	Open func(testing.TB) engine.Store
	// Advance moves the clock of all those stores forward.
	Advance func(time.Duration)
	// Transact runs work in an application's transaction on the database of a
	// store from Open, and commits it unless work fails.
	Transact func(ctx context.Context, store engine.Store, work func(context.Context, engine.Tx) error) error
}

// Run runs every case in parallel, each on a database of its own from create.
func Run(t *testing.T, create func(*testing.T) Database) {
	t.Helper()
	run(t, create, slices.Concat(recordCases, writeCases, leaseCases, searchCases, txCases, recoveryCases))
}

// RunTx runs only those of Run's cases that use a transaction. It is for a store
// that takes more than one sort.
func RunTx(t *testing.T, create func(*testing.T) Database) {
	t.Helper()
	run(t, create, txCases)
}

type testCase struct {
	promise string
	check   func(*fixture)
}

func run(t *testing.T, create func(*testing.T) Database, cases []testCase) {
	for _, c := range cases {
		t.Run(c.promise, func(t *testing.T) {
			t.Parallel()
			db := create(t)
			c.check(&fixture{T: t, db: db, store: db.Open(t), create: create})
		})
	}
}

// Record returns a small record in flight, ready to insert, for a store's own
// tests. Its scope is "shop" and its kind is "charge".
func Record(store engine.Store, name string) *operation.Record {
	key := operation.Key{Scope: "shop", Name: name}
	return &operation.Record{
		ID: store.Installation().ID(key), Key: key, Kind: "charge", Retention: time.Hour, CreatedAt: operation.Origin(),
		Version: 1, Status: operation.StatusInFlight, Attempt: 1, Owner: 7, Request: []byte(`{"amount":500}`),
	}
}

// Sorted sorts writes by ID, as a store's Write takes them.
func Sorted(writes []engine.Write) []engine.Write {
	slices.SortFunc(writes, func(a, b engine.Write) int { return compareIDs(a.ID(), b.ID()) })
	return writes
}

func compareIDs(a, b operation.ID) int { return bytes.Compare(a[:], b[:]) }

type fixture struct {
	*testing.T
	db     Database
	store  engine.Store
	create func(*testing.T) Database
}

// edit changes a record that is about to be written.
type edit = func(*operation.Record)

const day = 24 * time.Hour

// in returns the time of a new record that is d after its insert.
func in(d time.Duration) time.Time { return operation.Origin().Add(d) }

func (f *fixture) record(name string, edits ...edit) *operation.Record {
	r := Record(f.store, name)
	for _, e := range edits {
		e(r)
	}
	r.ID = f.store.Installation().ID(r.Key)
	return r
}

// change returns the write that makes the next version of old.
func change(old *operation.Record, edits ...edit) engine.Write {
	next := *old
	next.Version++
	for _, e := range edits {
		e(&next)
	}
	return engine.Write{Old: old, New: &next}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// write makes one batch, and returns what was made in the order given.
func write(ctx context.Context, rows engine.Rows, writes ...engine.Write) ([]bool, time.Time, error) {
	sorted := Sorted(slices.Clone(writes))
	made, now, err := rows.Write(ctx, sorted)
	if err != nil {
		return nil, now, err
	}
	given := make([]bool, len(writes))
	for i, w := range writes {
		given[i] = made[slices.Index(sorted, w)]
	}
	return given, now, nil
}

// writeInTurn repeats a write that met a lock, as the engine does.
func writeInTurn(ctx context.Context, rows engine.Rows, writes ...engine.Write) (made []bool, now time.Time, err error) {
	for range 1000 {
		if made, now, err = write(ctx, rows, writes...); !errors.Is(err, engine.ErrLocked) {
			break
		}
	}
	return made, now, err
}

// wantMade writes a batch, and checks which of its writes were made.
func (f *fixture) wantMade(want []bool, writes ...engine.Write) time.Time {
	f.Helper()
	made, now, err := writeInTurn(f.Context(), f.store, writes...)
	f.must(err)
	if !slices.Equal(made, want) {
		f.Fatalf("made = %v, want %v", made, want)
	}
	return now
}

func (f *fixture) apply(writes ...engine.Write) time.Time {
	f.Helper()
	return f.wantMade(slices.Repeat([]bool{true}, len(writes)), writes...)
}

// insert stores records in one batch, and moves their times as the store must have.
func (f *fixture) insert(records ...*operation.Record) time.Time {
	f.Helper()
	writes := make([]engine.Write, len(records))
	for i, r := range records {
		writes[i].New = r
	}
	now := f.apply(writes...)
	for _, r := range records {
		moveTimes(r, now)
	}
	return now
}

func (f *fixture) add(name string, edits ...edit) *operation.Record {
	f.Helper()
	r := f.record(name, edits...)
	f.insert(r)
	return r
}

func moveTimes(r *operation.Record, now time.Time) {
	for _, field := range reflect.ValueOf(r).Elem().Fields() {
		if at, ok := field.Addr().Interface().(*time.Time); ok && !at.IsZero() {
			*at = now.Add(at.Sub(operation.Origin())).UTC()
		}
	}
}

func (f *fixture) get(id operation.ID) *operation.Record {
	f.Helper()
	records, _, err := f.store.Get(f.Context(), []operation.ID{id})
	f.must(err)
	return records[0]
}

func (f *fixture) now() time.Time {
	f.Helper()
	_, now, err := f.store.Get(f.Context(), nil)
	f.must(err)
	return now
}

func (f *fixture) wantStored(records ...*operation.Record) {
	f.Helper()
	for _, want := range records {
		f.wantSame(f.get(want.ID), want)
	}
}

func (f *fixture) wantAbsent(records ...*operation.Record) {
	f.Helper()
	for _, r := range records {
		if f.get(r.ID) != nil {
			f.Errorf("%q is stored, and should not be", r.Key.Name)
		}
	}
}

func (f *fixture) wantSame(got, want *operation.Record) {
	f.Helper()
	if got == nil {
		f.Errorf("%q is missing", want.Key.Name)
		return
	}
	for field, value := range reflect.ValueOf(*want).Fields() {
		g, w := reflect.ValueOf(*got).FieldByIndex(field.Index).Interface(), value.Interface()
		if !reflect.DeepEqual(g, w) {
			if _, payload := w.([]byte); payload {
				f.Errorf("%q: %s = %.80q, want %.80q", want.Key.Name, field.Name, g, w)
			} else {
				f.Errorf("%q: %s = %+v, want %+v", want.Key.Name, field.Name, g, w)
			}
		}
	}
}

// wantNames checks which keys the records have, in any order.
func (f *fixture) wantNames(what any, records []*operation.Record, want ...string) {
	f.Helper()
	got := make([]string, len(records))
	for i, r := range records {
		got[i] = r.Key.Name
	}
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		f.Errorf("%+v gave %q, want %q", what, got, want)
	}
}
