package dashboard_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var resolution = []string{"as", "committed", "reason", `on "the" <statement>`, "result", `{"Receipt": "</textarea>"}`, "provider_id", "ch_9"}

func TestResolveChangesNothingUntilItIsConfirmed(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.strand("order-1")
		confirm := f.open(r).follow("Resolve").submit(200, resolution...).says("Resolve as committed?", "The review flag is cleared")
		confirm.submit(200, "step", "edit").keeps(resolution...).submit(200, "as", "no-effect", "result", "").says("pays twice")
		f.unchanged(r)

		confirm.submit(200, "step", "confirm").says("Resolved.", "resolved as committed", `on "the" <statement>`, "ch_9").lacks("Needs a person")
		got, err := f.charge.Do(f.Context(), r.Key, payment{card})
		if err != nil || got.Value.Receipt != "</textarea>" || len(f.provider.Ledger()) != 1 {
			f.Errorf("a caller gets %+v, %v", got.Value, err)
		}
	})
}

func TestAStalePageIsRefusedAndKeepsWhatWasTyped(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.strand("order-1")
		read := f.open(r)
		form, cancel := read.follow("Resolve"), read.follow("Cancel")
		confirm := form.submit(200, resolution...)
		r, err := f.engine.Check(f.Context(), r.ID)
		f.must(err)

		const stale = "has changed since you read it"
		read.follow("Resolve").says(stale)
		form.submit(409, resolution...).says(stale).keeps(resolution...)
		cancel.submit(409, "reason", "a mistake").says(stale).keeps("reason", "a mistake")
		cancel.submit(409, "reason", "a mistake", "version", "")
		again := confirm.submit(409, "step", "confirm").says(stale, "the provider is down").keeps(resolution...)
		f.unchanged(r)
		again.submit(200).submit(200, "step", "confirm").says("Resolved.")
	})
}

// racing runs a function once, just after the dashboard has read an operation.
type racing struct {
	engine.Store
	next *atomic.Pointer[func()]
}

func (s racing) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	if run := s.next.Swap(nil); run != nil {
		(*run)()
	}
	return s.Store.Get(ctx, ids)
}

func TestAChangeDuringTheRequestIsRefusedToo(t *testing.T) {
	each(t, func(first *fixture) {
		var next atomic.Pointer[func()]
		f := first.another(process{store: func(s engine.Store) engine.Store { return racing{s, &next} }}).signIn()
		r := f.strand("order-1")
		change := func() { r, _ = first.engine.Check(f.Context(), r.ID) }

		cancel := f.open(r).follow("Cancel")
		next.Store(&change)
		cancel.submit(409, "reason", "a mistake").says("has changed since you read it").keeps("reason", "a mistake")
		confirm := f.open(r).follow("Resolve").submit(200, resolution...)
		next.Store(&change)
		confirm.submit(409, "step", "confirm").says("has changed since you read it").keeps(resolution...)
		if r = f.reload(r.ID); r.Notes.CancelAsked || r.Status != operation.StatusUnknown {
			f.Errorf("the operation was changed: %+v", r)
		}
	})
}

func TestABadResolutionIsExplained(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.strand("order-1")
		form := f.open(r).follow("Resolve")
		for why, typed := range map[string][]string{
			"It needs a reason":        {"as", "declined", "reason", ""},
			"at most 500 bytes":        {"as", "declined", "reason", strings.Repeat("é", 251)},
			"result is not JSON":       {"as", "committed", "reason", "seen", "result", "{paid"},
			"is resolved as committed": {"reason", "seen"},
		} {
			form.submit(422, typed...).says(why).keeps(typed...)
		}
		form.submit(422, "as", "committed", "reason", "seen", "result", "[1]").keeps("result", "[1]")
		form.submit(200, "as", "committed", "reason", "seen").submit(422, "step", "confirm").says("Committed needs a result").keeps("reason", "seen")
		form.submit(413, "result", strings.Repeat("x", 4<<20)).says("too large")
		f.unchanged(r)

		f.provider.FailLookups(nil)
		form.submit(200, "as", "no-effect", "reason", "a guess").submit(409, "step", "confirm").
			says("The provider says succeeded", "The call took effect").keeps("reason", "a guess")
	})
}

func TestCancelSaysWhetherMoneyMoved(t *testing.T) {
	each(t, func(f *fixture) {
		cancel := func(r *operation.Record) page {
			return f.open(r).follow("Cancel").says("cannot be taken back").submit(200, "reason", "the wrong batch").says("the wrong batch")
		}
		queued := f.queue("queued")
		f.open(queued).follow("Cancel").submit(422).says("needs a reason")
		f.get(200, "operation?after=cancel&id="+queued.ID.String()).lacks("No money moved")
		cancel(queued).says("No money moved", "failed/cancelled").lacks("./cancel")

		unclear, paid := f.strand("unclear"), f.strand("paid")
		cancel(unclear).says("Not cancelled yet")
		f.provider.FailLookups(nil)
		cancel(paid).says("Too late to cancel")
	})
}

func TestCheckNowSettlesByLookup(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.strand("order-1")
		check := f.open(r).says("Last error the provider is down").follow("Check now").says("not sent again")
		f.unchanged(r)
		check.submit(200).says("The provider gave no answer. the provider is down").lacks("Checked")
		f.provider.FailLookups(nil)
		check.submit(200).says("Checked. The provider says succeeded", "lookup: succeeded", "The call took effect")
		if sent := len(f.provider.Ledger()); sent != 1 {
			f.Errorf("%d calls were sent", sent)
		}
	})
}

func TestAProcessThatLacksTheKindOnlyShows(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.pay("order-1", enginetest.Pend)
		bare := f.another(process{noKinds: true}).signIn()
		bare.open(r).says("lacks the kind", "call: pending").lacks("./resolve")
		bare.get(200, "cancel?id="+r.ID.String()).submit(409, "reason", "by its address").says("charge")
		f.unchanged(r)
	})
}

func TestResolvingAsUnpaidWhileTheLookupFailsNeedsASecondWord(t *testing.T) {
	each(t, func(f *fixture) {
		for _, as := range []string{"no-effect", "declined", "cancelled"} {
			r := f.strand(as)
			confirm := f.open(r).follow("Resolve").submit(200, "as", as, "reason", "a guess").lacks("without_lookup")
			refused := confirm.submit(409, "step", "confirm").says("Not resolved", "the provider is down").keeps("as", as, "reason", "a guess")
			refused = refused.submit(409, "step", "confirm").says("even if the lookup fails again")
			if r = f.reload(r.ID); r.Status != operation.StatusUnknown {
				f.Fatalf("it was resolved as %s without the second word", r.Status)
			}
			refused.submit(200, "step", "confirm", "without_lookup", "yes").says("Resolved on your word alone", "resolved as "+as).lacks("notice good")
		}

		// The second word overrides no answer that the provider gives after all.
		refused := f.open(f.strand("paid")).follow("Resolve").submit(200, "as", "no-effect", "reason", "a guess").submit(409, "step", "confirm")
		f.provider.FailLookups(nil)
		refused.submit(409, "step", "confirm", "without_lookup", "yes").says("The provider says succeeded")
	})
}

func (f *fixture) dispatch(wantCalls, wantEffects int) {
	f.Helper()
	_, err := f.engine.DispatchOnce(f.Context())
	f.must(err)
	if calls, effects := len(f.provider.Ledger()), f.provider.Effects(); calls != wantCalls || effects != wantEffects {
		f.Fatalf("%d calls had %d effects, want %d and %d", calls, effects, wantCalls, wantEffects)
	}
}

func TestRetryQueuesAnAttemptThatHadNoEffect(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.pay("order-1", enginetest.Refuse)
		form := f.open(r).follow("Retry").says("can move money")
		form.submit(422).says("needs a reason")
		f.dispatch(1, 0)
		form.submit(200, "reason", "the outage is over").says("Retry asked for", "the outage is over").lacks("./retry")
		form.submit(409, "reason", "twice").says("has changed since you read it")
		f.dispatch(2, 1)
		f.open(r).says("The call took effect").lacks("./retry")

		unknown := f.strand("order-2")
		f.open(unknown).lacks("./retry")
		f.get(200, "retry?id="+unknown.ID.String()).submit(409, "reason", "by its address").says("does not say that the provider de-duplicates")
		f.dispatch(3, 2)
	})
}

func TestRetryRepeatsAnUnknownCallOnceAndThePageShowsIt(t *testing.T) {
	each(t, func(f *fixture) {
		f = f.another(process{resendWithin: 24 * time.Hour}).signIn()
		f.provider.Deduplicate = true
		r := f.pay("order-1", enginetest.Delay)
		f.db.Advance(time.Minute)
		f.dispatch(1, 0)
		f.open(r).follow("Retry").says("under the same reference").submit(200, "reason", "nobody will ask again").says("Retry asked for")
		f.dispatch(2, 1)
		f.provider.Deliver()
		f.dispatch(2, 1)
		f.open(r).says("The call took effect", "repeated once", "call repeated", "Repeats 1")
	})
}

func TestAFormThatIsSentTwiceActsOnceAndSaysSo(t *testing.T) {
	each(t, func(f *fixture) {
		retried, cancelled, resolved := f.pay("retried", enginetest.Refuse), f.queue("cancelled"), f.strand("resolved")
		for _, c := range []struct {
			r     *operation.Record
			form  page
			says  string
			event operation.Event
		}{
			{retried, f.open(retried).follow("Retry"), "Retry asked for", operation.EventRetryAsked},
			{cancelled, f.open(cancelled).follow("Cancel"), "No money moved", operation.EventCancelAsked},
			{resolved, f.open(resolved).follow("Resolve").submit(200, resolution...), "Resolved.", operation.EventResolved},
		} {
			var clicks sync.WaitGroup
			click := func() {
				c.form.submit(200, "step", "confirm", "reason", "why").says(c.says, "By Ayu on the dashboard from 127.0.0.1")
			}
			for range 3 {
				clicks.Go(click)
			}
			clicks.Wait()
			click()
			times := 0
			for _, e := range f.reload(c.r.ID).Notes.History {
				if e.Event == c.event {
					times += 1 + e.Repeats
				}
			}
			if times != 1 {
				f.Errorf("%s is in the history %d times", c.event, times)
			}
		}
	})
}

func TestAResolutionSaysWhatBecomesOfTheFlag(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.queue("order-1")
		f.provider.Script(enginetest.LoseRequest)
		f.dispatch(1, 0)
		f.db.Advance(2 * time.Hour)
		f.open(r).follow("Check now").submit(200).follow("Resolve").submit(200, "as", "no-effect", "reason", "no trace").
			says("It stays flagged for review: submitted, but").lacks("flag is cleared").
			submit(200, "step", "confirm").says("It is still flagged: submitted, but")
	})
}

func TestWhatWasTypedOutlivesItsSession(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.strand("order-1")
		for path, typed := range map[string][]string{"resolve?id=": resolution, "cancel?id=": {"reason", "a & b"}, "many?do=cancel&id=": {"reason", "all"}} {
			form := f.get(200, path+r.ID.String())
			f.client.Jar, _ = cookiejar.New(nil)
			signIn := form.submit(401, append([]string{"step", "confirm"}, typed...)...).says("Your session has ended").lacks("order-1")
			signIn.submit(401, "token", "a guess").submit(200, "token", token).says("was not applied").keeps(typed...)
			form.submit(http.StatusForbidden, typed...).says("another session").keeps(typed...)
		}
		f.unchanged(r)
	})
}

// unheard is a notifier whose receiver is down.
type unheard struct{}

func (unheard) Wants(_, _ string) bool { return true }

func (unheard) Notify(context.Context, *operation.Record) error { return errors.New("HTTP 502") }

func TestAResolutionOfOneThatOwesANotificationSaysThatItStaysFlagged(t *testing.T) {
	f := signedOut(t).another(process{config: engine.Config{Notifier: unheard{}}}).signIn()
	r := f.pay("order-1", enginetest.Succeed)
	f.db.Advance(2 * time.Hour)
	f.must(f.engine.Reconciliation().RunHooks(f.Context(), "charge", func(int, bool) {}))
	f.open(r).says("Needs a person").follow("Resolve").submit(200, "as", "committed", "reason", "seen").
		says("It stays flagged for review").lacks("flag is cleared").submit(200, "step", "confirm").says("It is still flagged")
}
