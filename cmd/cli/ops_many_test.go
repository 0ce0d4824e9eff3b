package cli

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// confirmed previews an ops command, and returns the command line that confirms it.
func (f *fixture) confirmed(args ...string) []string {
	f.Helper()
	args = append([]string{"ops"}, args...)
	preview := f.sekali(exitOK, append(args, "--json")...)
	return append(args, "--confirm", decode[struct{ Confirm string }](f, preview.stdout.String()).Confirm)
}

// application opens the config's engine, on a clock that the test can move.
func (f *fixture) application() *engine.Engine {
	cfg, err := (&program{configPath: f.config}).loadConfig()
	must(f, err)
	e, err := cfg.NewEngine(f.db.Open(f), slog.New(slog.DiscardHandler))
	must(f, err)
	return e
}

func (f *fixture) submit(e *engine.Engine, subject string, names ...string) {
	charge, _ := e.JSON("charge")
	for _, name := range names {
		_, err := charge.Submit(f.Context(), operation.Key{Scope: "shop", Name: name}, []byte(`{"amount":1}`), engine.Subject(subject))
		must(f, err)
	}
}

func TestCancelOfManyTouchesOnlyWhatWasPreviewed(t *testing.T) {
	each(t, func(f *fixture) {
		e := f.application()
		f.submit(e, "wrong", "a", "b")
		f.submit(e, "right", "c")
		f.sekali(exitOK, "ops", "cancel", "--subject", "wrong").says("select 2 operations: charge queued 2", "Nothing was changed", "--confirm")
		confirm := f.confirmed("cancel", "--subject", "wrong")
		f.submit(e, "wrong", "later")

		code := confirm[len(confirm)-1]
		for _, args := range []string{"cancel --subject right", "cancel --subject wrong --kind charge", "check --subject wrong"} {
			f.sekali(exitBadInput, strings.Fields("ops "+args+" --confirm "+code)...).says("not from a preview")
		}
		want(f, "queued", len(f.list("--detail", "queued")), 4)

		f.sekali(exitOK, append(confirm, "--reason", "the wrong file")...).says("2 operations, as they stand now: charge cancelled 2")
		ops := f.list()
		want(f, "details", strings.Join([]string{ops["a"].Detail, ops["b"].Detail, ops["c"].Detail, ops["later"].Detail}, " "), "cancelled cancelled queued queued")
		f.sekali(exitOK, "ops", "show", ops["a"].ID).says("cancel asked the wrong file")
	})
}

func TestCancelOfManyLeavesWhatCameToFitAfterThePreview(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("backoff: {min: 1h}")
		f.run(exitUnsettled, payment(1, "pending")+payment(2, "pending"), "--wait", "0")
		e := f.application()
		charge, _ := e.JSON("charge")
		_, err := charge.Submit(f.Context(), operation.Key{Scope: "shop", Name: "newcomer"}, []byte(`{"amount":1,"currency":"usd","simulate":"pending"}`))
		must(f, err)
		confirm, ops := f.confirmed("cancel", "--detail", "pending"), f.list()

		// One leaves and one enters, so the count is the same.
		f.fake.Complete(ops["pay-1"].Reference, restfake.Paid)
		f.sekali(exitOK, "ops", "check", ops["pay-1"].ID)
		_, err = e.DispatchOnce(f.Context())
		must(f, err)
		for range 2 {
			f.sekali(exitUnsettled, confirm...).says("newcomer refused: it has changed since the preview", "pay-2 unresolved")
		}
		f.sekali(exitOK, "ops", "show", ops["newcomer"].ID, "--json").says(`"detail":"pending"`, `"cancel_asked":false`)
		f.sekali(exitOK, "ops", "show", ops["pay-2"].ID, "--json").says(`"cancel_asked":true`)

		// A lookup does not keep it out of a selection that is the same.
		confirm = f.confirmed("cancel", "--detail", "pending")
		f.sekali(exitOK, "ops", "check", ops["newcomer"].ID)
		f.sekali(exitUnsettled, confirm...)
		f.sekali(exitOK, "ops", "show", ops["newcomer"].ID, "--json").says(`"cancel_asked":true`)
	})
}

func TestCancelOfManyRefusesMoreThanThePreviewCounted(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	e := f.application()
	f.submit(e, "wrong", "a")
	confirm := f.confirmed("cancel", "--subject", "wrong")
	f.db.Advance(-time.Hour) // As old as what a transaction stored before the preview, and committed after it.
	f.submit(e, "wrong", "b")
	f.sekali(exitRefused, confirm...).says("select 2 operations, and the preview had 1")
	want(f, "queued", len(f.list("--detail", "queued")), 2)
}

func TestCancelOfManyNamesEachThatMayHaveMovedMoney(t *testing.T) {
	each(t, func(f *fixture) {
		f.run(exitUnsettled, payment(1, "paid")+payment(2, "pending")+payment(3, "declined"), "--wait", "0")
		ops := f.list()
		f.sekali(exitUnsettled, f.confirmed("cancel", "--kind", "charge")...).
			says(ops["pay-1"].ID+" shop pay-1", "already committed", ops["pay-2"].ID, "could not cancel 2 of 3 operations")
		f.sekali(exitRefused, append(f.confirmed("cancel", "--state", "committed"), "--json")...).says(`"key":"pay-1","error":"`, `"failed":1`)
	})
}

func TestCheckOfManyNamesEachLookupThatGotNoAnswer(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("backoff: {min: 1h}")
		f.run(exitUnsettled, payment(1, "pending")+payment(2, "pending"), "--wait", "0")
		for _, o := range f.list() {
			f.fake.Complete(o.Reference, restfake.Paid)
		}
		confirm := f.confirmed("check", "--kind", "charge")
		want(f, "pending", len(f.list("--detail", "pending")), 2)
		f.fake.FailLookups(restfake.ErrorBefore)
		f.sekali(exitFailure, confirm...).says("lookup: unknown", "charge pending 1 charge committed 1", "could not check 1 of 2")
		f.sekali(exitOK, confirm...).says("charge committed 2")
		f.wantLedger(2, 2)
	})
}

// selected returns a selection on the test's clock, as of now.
func (f *fixture) selected(e *engine.Engine, filter engine.Filter) selection {
	clock := func() time.Time {
		page, err := e.Find(f.Context(), engine.Filter{})
		must(f, err)
		return page.Now
	}
	return selection{engine: e, clock: clock, filter: filter, asOf: clock()}
}

func TestAgesCountFromThePreview(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	e := f.application()
	for _, name := range []string{"old", "fits", "young"} {
		f.db.Advance(time.Hour)
		f.submit(e, "batch", name)
	}
	s := f.selected(e, engine.Filter{MinAge: time.Hour / 2, MaxAge: 2*time.Hour - time.Second})
	f.db.Advance(24 * time.Hour)
	var keys string
	must(f, s.each(f.Context(), func(r *operation.Record) { keys += r.Key.Name }))
	want(f, "keys", keys, "fits")
}

func TestCancelOfManyLeavesWhatHasLeftTheFilter(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.configure("backoff: {min: 1h}")
	f.run(exitUnsettled, payment(1, "pending")+payment(2, "pending"), "--wait", "0")
	e := f.application()
	s := f.selected(e, engine.Filter{Statuses: []operation.Status{operation.StatusPending}})
	f.fake.Complete(f.list()["pay-1"].Reference, restfake.Declined)
	codes := map[string]int{}
	must(f, s.each(f.Context(), func(r *operation.Record) {
		_, err := e.Check(f.Context(), r.ID) // Both change, and one stays pending.
		must(f, err)
		_, err = s.whileSelected(f.Context(), r, func(ctx context.Context, _ selection, r *operation.Record) (*operation.Record, error) {
			return e.CancelWith(ctx, r.ID, operation.Cancel{Version: r.Version})
		})
		codes[r.Key.Name] = exitCode(err)
	}))
	want(f, "declined meanwhile", codes["pay-1"], exitRefused)
	want(f, "still pending", codes["pay-2"], exitUnsettled)
}

func TestBadFiltersAreRefusedBeforeTheDatabaseIsOpened(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	for args, says := range map[string]string{
		"cancel":                                 "at least one filter",
		"cancel --confirm x":                     "at least one filter",
		"cancel --flagged=false":                 "at least one filter",
		"cancel --subject=":                      "is empty",
		"cancel --min-age 0":                     "above zero",
		"cancel --derived":                       "need the key",
		"cancel --kind k --payloads":             "needs an ID",
		"cancel --kind k " + exampleID:           "not both",
		"resolve --as declined --reason r":       "at least one filter",
		"resolve --as paid --reason r --flagged": "--as takes committed",
		"resolve --as declined --reason r --flagged --version 1": "need an ID",
		"resolve --as declined --reason r --provider-id p":       "need an ID",
		"resolve --as declined --reason r " + exampleID:          `"version" not set`,
		"retry --reason r":               "at least one filter",
		"check --reference pay-1":        "not an operation's ID",
		"list --review late":             "overdue or conflict",
		"list --max-age 1d":              "72h",
		"list --min-age 2h --max-age 1h": "over the maximum",
		"list --cursor 2":                "not one that a page gave",
		"list a b":                       "unexpected argument",
	} {
		f.sekali(exitBadInput, strings.Fields("ops "+args)...).says(says)
	}
	f.sekali(exitBadInput, "ops", "list", " ").says("the text is empty")
	f.wantNoFile()
}
