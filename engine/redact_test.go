package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (f *fixture) redact(which engine.Redaction, want error) []engine.Redacted {
	f.t.Helper()
	all, err := f.Engine.Redact(f.t.Context(), which)
	wantErr(f.t, err, want)
	return all
}

func byKey(name string) engine.Redaction { return engine.Redaction{Scope: "shop", Key: name} }

// stored returns a record as the store holds it.
func (f *fixture) stored(k operation.Key) *operation.Record {
	f.t.Helper()
	records, _, err := f.Store.Get(f.t.Context(), []operation.ID{f.Engine.ID(k)})
	wantErr(f.t, err, nil)
	return records[0]
}

func second[T any](_ T, err error) error { return err }

func TestARedactedKeyStaysSpentAndEveryReplaySaysSo(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		ctx, charge := t.Context(), f.register(chargeKind{Retention: operation.Forever})
		f.provider.Script(enginetest.Succeed, enginetest.Decline)
		f.wantDo(charge, "paid", nil, engine.Exclusive("order:1"))
		f.wantDo(charge, "declined", operation.ErrDeclined)
		appSubmit(t, charge, key("cancelled"), nil)
		appCancel(t, charge, key("cancelled"), nil)

		for name, outcome := range map[string]error{"paid": operation.ErrCommitted, "declined": operation.ErrDeclined, "cancelled": operation.ErrCancelled} {
			k := key(name)
			f.another().redact(byKey(name), nil) // That process has no kinds.
			if r := f.stored(k); r.Request != nil || r.Result != nil || r.Fingerprint != (operation.Fingerprint{}) {
				t.Fatalf("%s still holds %q, %q and %x", name, r.Request, r.Result, r.Fingerprint)
			}
			wantErr(t, f.Engine.Hint(ctx, f.Engine.ID(k)), nil)
			wantErr(t, second(f.Engine.Check(ctx, f.Engine.ID(k))), operation.ErrRedacted)
			answers := []error{
				second(charge.Do(ctx, k, pay500)), second(charge.Do(ctx, k, payment{Amount: 9})), second(charge.Submit(ctx, k, pay500)),
				second(charge.Get(ctx, k)), second(charge.Wait(ctx, k)), second(charge.Check(ctx, k)),
			}
			if cancelled := second(charge.Cancel(ctx, k)); name == "paid" {
				answers = append(answers, cancelled)
			} else {
				wantErr(t, cancelled, nil)
			}
			for i, err := range answers {
				if !errors.Is(err, operation.ErrRedacted) || !errors.Is(err, outcome) || operation.Retryable(err) {
					t.Errorf("%s, answer %d: got %v, want a final %v that is redacted", name, i, err, outcome)
				}
			}
		}
		f.reconcileAfter(48 * time.Hour)
		for r, err := range f.Engine.List(ctx, engine.Filter{Flagged: true}) {
			t.Errorf("flagged: %+v, %v", r, err)
		}
		f.wantDo(charge, "second card", operation.ErrSubjectTaken, engine.Exclusive("order:1"))
		f.wantDo(f.register(chargeKind{Name: "refund"}), "paid", operation.ErrMismatch)
		f.wantLedger(2, 1)
		wantSame(t, "lookups", f.provider.Lookups(), 0)
	})
}

func TestRedactSelectsAKeysStepsOrASubjectAndSaysWhatItLeft(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge, customer := f.register(chargeKind{}), engine.Subject("customer:7")
		elsewhere := operation.Key{Scope: "rival", Name: "a"}
		for _, k := range []operation.Key{key("a"), key("a").Child("refund"), key("ab"), elsewhere} {
			appPay(t, charge, k, nil, customer)
		}
		f.leaveUnknown(charge, "open", enginetest.LoseAnswer, customer)
		tell := func(all []engine.Redacted) string {
			counts := map[string]int{}
			for _, one := range all {
				wantSame(t, "payload bytes", len(one.Record.Request)+len(one.Record.Result), 0)
				counts[fmt.Sprint(one.Record.Notes.Redacted, one.Already, one.Left != nil)]++
			}
			return fmt.Sprint(counts)
		}

		wantSame(t, "preview", tell(f.redact(engine.Redaction{Scope: "shop", Key: "a", Preview: true}, nil)), "map[false false false:2]")
		f.wantDo(charge, "a", nil)
		wantSame(t, "by key", tell(f.redact(byKey("a"), nil)), "map[true false false:2]")
		wantSame(t, "by subject", tell(f.redact(engine.Redaction{Scope: "shop", Subject: "customer:7"}, operation.ErrRefused)),
			"map[false false true:1 true false false:1 true true false:2]")
		wantSame(t, "the open request", string(f.stored(key("open")).Request), `{"amount":500}`)
		appPay(t, charge, elsewhere, nil)
		wantSame(t, "by ID", tell(f.redact(engine.Redaction{ID: f.Engine.ID(elsewhere)}, nil)), "map[true false false:1]")

		f.redact(byKey("never"), operation.ErrNotFound)
		f.redact(engine.Redaction{ID: f.Engine.ID(key("never"))}, operation.ErrNotFound)
		for _, vague := range []engine.Redaction{
			{}, {Scope: "shop"}, {Key: "a"}, {Subject: "customer:7"}, {Scope: "shop", Key: "a", Subject: "s"}, {ID: f.Engine.ID(key("a")), Scope: "shop"},
		} {
			f.redact(vague, operation.ErrInvalid)
		}
	})
}

func TestACallThatEndsAfterItsRedactionStoresNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge, held := f.register(chargeKind{}), holdCallsTo(f)
		done := appPayLater(t, charge, key("k"))
		held.await(1)
		wantErr(t, second(charge.Check(t.Context(), key("k"))), nil)
		f.redact(byKey("k"), nil)
		held.release()
		wantErr(t, <-done, operation.ErrRedacted)
		r := f.stored(key("k"))
		wantSame(t, "payloads and flag", string(r.Request)+string(r.Result)+string(r.Review), "")
	})
}

func TestRedactedLocalWorkDoesNotRunAgain(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		local, err := engine.RegisterLocal(a.Engine, engine.LocalKind[payment, receipt]{Name: "message"})
		wantErr(t, err, nil)
		handle := func(ctx context.Context, tx appTx) error {
			return second(local.Do(ctx, tx, key("m"), pay500, func(ctx context.Context) (receipt, error) { return receipt{}, tx.add(ctx, "ran") }))
		}
		a.commit(handle)
		a.redact(byKey("m"), nil)
		err = a.transact(t.Context(), handle)
		wantErr(t, err, operation.ErrRedacted)
		wantErr(t, err, operation.ErrCommitted)
		a.wantEntries("ran")
	})
}

// inFiles counts a text in a SQLite file and its log.
func (f *fixture) inFiles(text string) (count int) {
	f.t.Helper()
	for _, suffix := range []string{"", "-wal"} {
		data, err := os.ReadFile(f.Database + suffix)
		wantErr(f.t, err, nil)
		count += bytes.Count(data, []byte(text))
	}
	return count
}

func TestRedactedBytesLeaveASQLiteFile(t *testing.T) {
	t.Parallel()
	f := newFixture(t, enginetest.Config{})
	charge, provider := registerTyped(f, engine.Kind[string, string]{Name: "charge"})
	provider.Respond = func(c enginetest.Call[string]) string { return c.Request }
	// The sizes go from a part of a page to several, and the two customers share pages.
	const records = 600
	appRace(8, func(worker int) {
		for i := worker; i < records; i += 8 {
			name := []string{"<alice>", "<bob>"}[i%2]
			if _, err := charge.Do(t.Context(), key(fmt.Sprint(i)), strings.Repeat(name, 1+i%7*i%1500), engine.Subject(name[1:3])); err != nil {
				t.Error(err)
			}
		}
	})
	atFirst := f.inFiles("<alice>")
	wantSame(t, "redacted", len(f.redact(engine.Redaction{Scope: "shop", Subject: "al"}, nil)), records/2)
	// SQLite does not zero what it leaves in a page's spare room when it moves rows.
	if left := f.inFiles("<alice>"); left > atFirst/100 || atFirst < records {
		t.Errorf("%d of %d copies are left", left, atFirst)
	}
	store, _ := f.Store.(*sqlite.Store)
	wantErr(t, second(store.DB().ExecContext(t.Context(), "VACUUM")), nil)
	wantErr(t, store.Scrub(t.Context()), nil)
	wantSame(t, "copies after a VACUUM", f.inFiles("<alice>"), 0)
	wantSame(t, "the other is kept", f.inFiles("<bob>") > records, true)
}
