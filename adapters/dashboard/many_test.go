package dashboard_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/operation"
)

func (f *fixture) selected(action string, records ...*operation.Record) page {
	f.Helper()
	path := "many?do=" + action
	for _, r := range records {
		path += "&id=" + r.ID.String()
	}
	return f.get(200, path)
}

func (f *fixture) stands(r *operation.Record, want operation.Status) {
	f.Helper()
	if got := f.reload(r.ID).Status; got != want {
		f.Errorf("%s is %s, want %s", r.Key.Name, got, want)
	}
}

func TestEachOfManyIsResolvedOnItsOwnEvidence(t *testing.T) {
	each(t, func(f *fixture) {
		declined, paid := f.pay("declined", enginetest.Decline), f.strand("paid")
		lost, cancelled := f.pay("lost", enginetest.LoseRequest), f.queue("cancelled")
		f.db.Advance(time.Minute)
		form := f.selected("resolve", declined, paid, lost, cancelled).says("Resolve: 4 operations").lacks("without_lookup")
		_, err := f.engine.Cancel(f.Context(), cancelled.ID)
		f.must(err)
		_, err = f.engine.Check(f.Context(), lost.ID) // A routine check changes nothing that matters.
		f.must(err)
		form.submit(422, "as", "no-effect").says("needs a reason").keeps("as", "no-effect")

		left := form.submit(200, "as", "no-effect", "reason", "no trace").
			says("Applied to 0 of 4", "only a resolve by its ID", "has changed since", "could not be asked", "even if the lookup fails")
		f.stands(lost, operation.StatusUnknown)
		f.provider.FailLookups(nil)
		left.submit(200, "without_lookup", "yes").says("Applied to 1 of 4", "The provider says succeeded")
		f.stands(lost, operation.StatusNoEffect)
		f.stands(paid, operation.StatusCommitted)
		f.stands(declined, operation.StatusDeclined)
		f.stands(cancelled, operation.StatusCancelled)
	})
}

func TestManyThatAreResolvedAsCommittedGetTheProvidersResults(t *testing.T) {
	each(t, func(f *fixture) {
		first, second := f.strand("first"), f.strand("second")
		left := f.selected("resolve", first, second).submit(200, "as", "committed", "reason", "seen").says("Applied to 0 of 2", "needs a result")
		f.provider.FailLookups(nil)
		left.submit(200).says("Applied to 2 operations")
		left.submit(200).says("Applied to 2 operations") // A second click.
		if got, err := f.charge.Do(f.Context(), second.Key, payment{card}); err != nil || got.Value.Receipt != receipt {
			f.Errorf("a caller gets %+v, %v", got.Value, err)
		}
	})
}

func TestManyAreRetriedAndCancelled(t *testing.T) {
	each(t, func(f *fixture) {
		refused, other, paid := f.pay("refused", enginetest.Refuse), f.pay("other", enginetest.Refuse), f.strand("paid")
		f.provider.FailLookups(nil)
		form := f.selected("retry", refused, paid)
		form.submit(200, "reason", "it is back").says("Applied to 2 operations", "Retry asked for", "No retry was needed")
		f.provider.Script(enginetest.Refuse)
		f.dispatch(4, 1)
		version := f.reload(refused.ID).Version
		form.submit(200, "reason", "it is back")
		if f.reload(refused.ID).Version != version {
			f.Error("a second click retried it again")
		}
		f.selected("cancel", other, paid).submit(200, "reason", "the wrong file").says("No money moved", "Too late to cancel")
		f.stands(other, operation.StatusCancelled)
	})
}

func TestABadSelectionIsExplained(t *testing.T) {
	f := signedOut(t).signIn()
	id := "&id=" + f.queue("order-1").ID.String()
	for _, query := range []string{"do=cancel", "do=cancel&id=x", "do=erase" + id, "do=check" + strings.Repeat(id, 501)} {
		f.get(400, "many?"+query).says("Tick 1 to 500 operations")
	}
}

func TestAWordOnManyLeavesOneThatWasTriedAgainSince(t *testing.T) {
	f := signedOut(t).signIn()
	same, tried := f.pay("same", enginetest.Refuse), f.pay("tried", enginetest.Refuse)
	form := f.selected("retry", same, tried)
	f.db.Advance(time.Minute)
	if tried = f.pay("tried", enginetest.Refuse); tried.Attempt != 2 {
		t.Fatalf("it is at attempt %d", tried.Attempt)
	}
	form.submit(200, "reason", "it is back").says("Applied to 1 of 2", "has changed since")
	f.unchanged(tried)
}
