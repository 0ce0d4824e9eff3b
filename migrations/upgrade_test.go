package migrations_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// fates says what a frozen database holds under each key, and what becomes of it
// at a bank that turns out to have every call that was sent.
var fates = map[string]struct {
	is, becomes string
	// answer is what a retry gets while the bank cannot be asked.
	answer error
	// mayCall marks a key whose retry is a new attempt.
	mayCall bool
}{
	"queued":            {is: "queued", becomes: "committed", mayCall: true},
	"preparing":         {is: "preparing", becomes: "no-effect", answer: operation.ErrInProgress},
	"in-flight":         {is: "in-flight", becomes: "committed", answer: operation.ErrInProgress},
	"unknown":           {is: "unknown held", becomes: "committed held", answer: operation.ErrUnresolved},
	"second-attempt":    {is: "unknown", becomes: "committed", answer: operation.ErrUnresolved},
	"encrypted-unknown": {is: "unknown", becomes: "committed", answer: operation.ErrUnresolved},
	"overdue":           {is: "unknown overdue", becomes: "committed", answer: operation.ErrUnresolved},
	"pending":           {is: "pending", becomes: "committed", answer: operation.ErrPending},
	"no-effect":         {is: "no-effect", becomes: "no-effect", mayCall: true},
	"owed-recheck":      {is: "no-effect held", becomes: "committed held", mayCall: true},
	"committed":         {is: "committed", becomes: "committed"},
	"derived":           {is: "committed", becomes: "committed"},
	"encrypted":         {is: "committed", becomes: "committed"},
	"owes-hook":         {is: "committed", becomes: "committed"},
	"exclusive":         {is: "committed held", becomes: "committed held"},
	"conflict":          {is: "committed conflict", becomes: "committed conflict"},
	"redacted":          {is: "committed held", becomes: "committed held", answer: operation.ErrRedacted},
	"expiring":          {is: "committed", becomes: "gone"},
	"middleware":        {is: "committed", becomes: "gone"},
	"declined":          {is: "declined", becomes: "declined", answer: operation.ErrDeclined},
	"cancelled":         {is: "cancelled", becomes: "cancelled", answer: operation.ErrCancelled},
	"tombstone":         {is: "cancelled", becomes: "cancelled", answer: operation.ErrCancelled},
}

func (f frozen) standing() string {
	words := strings.TrimSpace(f.Status + " " + f.Review)
	if f.HoldsSubject {
		words += " held"
	}
	return words
}

// thawed is today's program on a copy of a frozen database.
type thawed struct {
	shop
	manifest
	db *testdb.Database
	// newest marks the latest version. An older one lacks the fates that were added since.
	newest bool

	mu     sync.Mutex
	up     bool
	called []string
	hooked []string
}

// bank is the provider that a thawed database meets.
type bank struct{ w *thawed }

func (b bank) Call(_ context.Context, a attempt) (outcome, error) {
	w := b.w
	w.mu.Lock()
	defer w.mu.Unlock()
	w.called = append(w.called, a.Key.Name+" "+a.Reference)
	return outcome{Verdict: operation.Succeeded, Value: json.RawMessage(`{}`)}, nil
}

// Lookup knows a call only by what the old version sent.
func (b bank) Lookup(_ context.Context, a attempt) (outcome, error) {
	w := b.w
	w.mu.Lock()
	defer w.mu.Unlock()
	sent := w.find(a.Key.Name)
	switch {
	case !w.up:
		return outcome{}, errors.New("the bank is down")
	case sent.Attempt == 0, a.Reference != sent.Reference, a.Request != request, sent.Kind == "card" && a.Handle != "handle-"+sent.Key:
		return outcome{Verdict: operation.Absent}, nil
	}
	return outcome{Verdict: operation.Succeeded, Value: json.RawMessage(`{}`)}, nil
}

func (w *thawed) hook(s settled) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hooked = append(w.hooked, s.Record.Key.Name)
	return nil
}

func (w *thawed) find(name string) frozen {
	return w.Operations[slices.IndexFunc(w.Operations, func(f frozen) bool { return f.Key == name })]
}

// eachFrozen runs test on a fresh copy of each store's database of each schema version.
func eachFrozen(t *testing.T, test func(*testing.T, *thawed)) {
	t.Parallel()
	for store, create := range map[string]func(testing.TB) *testdb.Database{"sqlite": testdb.SQLite, "postgres": testdb.Postgres} {
		for i := range sources(store) {
			t.Run(fmt.Sprint(store, "/v", i+1), func(t *testing.T) {
				t.Parallel()
				w := &thawed{db: create(t), newest: i+1 == len(sources(store))}
				databasePath, manifestPath := paths(store, i+1)
				check(t, json.Unmarshal(readFrozen(t, manifestPath), &w.manifest))
				if data := readFrozen(t, databasePath); w.db.Postgres {
					testdb.Exec(t, w.db.Source, string(data))
				} else {
					check(t, os.WriteFile(w.db.Source, data, 0o600))
				}
				w.db.Advance(time.Until(w.At))
				w.shop = openShop(t, w.db, preparer{bank{w}, func(attempt) {}}, encryptionKeys, w.hook)
				test(t, w)
			})
		}
	}
}

// sameNotes compares notes as JSON, but for the cause that reading gives to an old flag.
func sameNotes(t *testing.T, got, want string) bool {
	t.Helper()
	var has, wanted map[string]any
	check(t, errors.Join(json.Unmarshal([]byte(got), &has), json.Unmarshal([]byte(want), &wanted)))
	maps.DeleteFunc(has, func(name string, _ any) bool { return name == "cause" && wanted[name] == nil })
	return reflect.DeepEqual(has, wanted)
}

func TestAnUpgradeKeepsEveryOperation(t *testing.T) {
	eachFrozen(t, func(t *testing.T, w *thawed) {
		missing := operation.Statuses()
		for _, want := range w.Operations {
			r, err := w.Get(t.Context(), w.ID(want.key()))
			if err != nil {
				t.Errorf("%s: %v", want.Key, err)
				continue
			}
			got := describe(r)
			if sameNotes(t, got.Notes, want.Notes) {
				got.Notes = want.Notes
			}
			if got != want || got.standing() != fates[want.Key].is {
				t.Errorf("%s should be %s:\n got %+v\nwant %+v", want.Key, fates[want.Key].is, got, want)
			}
			if encrypted := r.Sealed != nil; encrypted != strings.HasPrefix(want.Key, "encrypted") {
				t.Errorf("%s: encrypted = %t", want.Key, encrypted)
			}
			missing = slices.DeleteFunc(missing, func(s operation.Status) bool { return s == r.Status })
		}
		if w.newest && (len(missing) > 0 || len(w.Operations) != len(fates)) {
			t.Errorf("it holds %d of %d operations, and lacks the statuses %v", len(w.Operations), len(fates), missing)
		}
		if got, want := key("derived").Child("refund", "re/1 é"), w.find("derived").key(); got != want {
			t.Errorf("the derived key is %v, and was %v", got, want)
		}
	})
}

func TestAfterAnUpgradeARetryGetsTheSameAnswer(t *testing.T) {
	eachFrozen(t, func(t *testing.T, w *thawed) {
		ctx := t.Context()
		for _, f := range w.Operations {
			kind, fate := w.kinds[f.Kind], fates[f.Key]
			if kind == nil {
				continue // The middleware's is below.
			}
			if f.Request != "" {
				// Do would get by on the stored request, so compare the fingerprints too.
				if got := fmt.Sprintf("%x", must(kind.Validate(f.key(), request))); got != f.Fingerprint {
					t.Errorf("%s: the request's fingerprint is %s, and was %s", f.Key, got, f.Fingerprint)
				}
				if _, err := kind.Do(ctx, f.key(), payment{Amount: 1}); !errors.Is(err, operation.ErrMismatch) {
					t.Errorf("%s: another request got %v", f.Key, err)
				}
			}
			if f.HoldsSubject {
				if _, err := kind.Do(ctx, key("rival"), request, engine.Exclusive(f.Subject)); !errors.Is(err, operation.ErrSubjectTaken) {
					t.Errorf("%s: a rival for its subject got %v", f.Key, err)
				}
			}
			if !fate.mayCall {
				if res, err := kind.Do(ctx, f.key(), request); !errors.Is(err, fate.answer) || string(res.Value) != f.Result {
					t.Errorf("%s: got %s and %v, want %s and %v", f.Key, res.Value, err, f.Result, fate.answer)
				}
			}
		}
		got := w.post(func(http.ResponseWriter, *http.Request) { t.Error("the handler ran again") })
		if got.Status != http.StatusCreated || !reflect.DeepEqual(got, w.Response) {
			t.Errorf("the middleware answered %+v, want %+v", got, w.Response)
		}
		if len(w.called) > 0 {
			t.Errorf("calls were sent: %q", w.called)
		}

		// A key that had no effect still tries again, and not under its dead reference.
		res, err := w.kinds["charge"].Do(ctx, key("no-effect"), request)
		if err != nil || res.Record.Reference() == w.find("no-effect").Reference {
			t.Errorf("the retry after no effect got %v, with the calls %q", err, w.called)
		}
	})
}

func TestAfterAnUpgradeUnfinishedWorkEndsWithNoSecondSend(t *testing.T) {
	eachFrozen(t, func(t *testing.T, w *thawed) {
		w.up = true
		w.db.Advance(retention + time.Hour)
		purged := w.reconcile(t).Purged
		must(w.DispatchOnce(t.Context()))
		w.reconcile(t)

		for _, f := range w.Operations {
			got := "gone"
			if r, err := w.Get(t.Context(), w.ID(f.key())); err == nil {
				got = describe(r).standing()
			} else if errors.Is(err, operation.ErrNotFound) {
				purged--
			} else {
				t.Fatal(err)
			}
			if want := fates[f.Key].becomes; got != want {
				t.Errorf("%s became %s, want %s", f.Key, got, want)
			}
		}
		if purged != 0 {
			t.Errorf("the count of purged records is off by %d", purged)
		}
		if want := []string{"queued " + w.find("queued").Reference}; !slices.Equal(w.called, want) {
			t.Errorf("calls = %q, want %q", w.called, want)
		}
		if want := []string{"owes-hook"}; !slices.Equal(w.hooked, want) {
			t.Errorf("hooks ran for %q, want %q", w.hooked, want)
		}
	})
}

// A database that has had a migration never gets it again, so an edit would reach only new ones.
func TestAFrozenMigrationIsNotEdited(t *testing.T) {
	const edited = "%s's migrations up to %d no longer make the schema in %s: undo the edit, and add a migration"

	texts := sources("postgres")
	for i := range texts {
		path, _ := paths("postgres", i+1)
		if schema, _, _ := strings.Cut(string(readFrozen(t, path)), rowsFollow); schema != strings.Join(texts[:i+1], "") {
			t.Errorf(edited, "PostgreSQL", i+1, path)
		}
	}

	const schema = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL UNION SELECT version || ' ' || oldest_version FROM sekali_schema"
	today := must(sql.Open("sqlite", testdb.SQLite(t).Source))
	defer today.Close()
	for i, text := range sources("sqlite") {
		must(today.ExecContext(t.Context(), text))
		path, _ := paths("sqlite", i+1)
		file := testdb.SQLite(t).Source
		check(t, os.WriteFile(file, readFrozen(t, path), 0o600))
		then := must(sql.Open("sqlite", file))
		if !slices.Equal(column(t, today, schema), column(t, then, schema)) {
			t.Errorf(edited, "SQLite", i+1, path)
		}
		check(t, then.Close())
	}
}
