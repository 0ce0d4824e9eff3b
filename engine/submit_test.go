package engine_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// appSubmissions returns payments of 500 under the keys k0, k1 and so on.
func appSubmissions(scope string, n int) []engine.Submission[payment] {
	submissions := make([]engine.Submission[payment], n)
	for i := range submissions {
		submissions[i] = engine.Submission[payment]{Key: operation.Key{Scope: scope, Name: fmt.Sprint("k", i)}, Request: payment{Amount: 500}}
	}
	return submissions
}

// appPresumeAbsent leaves a key of a kind with AbsentAfter presumed to have had
// no effect. Its call arrives if the provider is told to deliver it.
func appPresumeAbsent(f *fixture, charge *chargeHandle, k operation.Key, opts ...engine.Option) {
	f.t.Helper()
	f.provider.Script(enginetest.Delay)
	appPay(f.t, charge, k, operation.ErrUnresolved, opts...)
	f.Advance(5 * time.Minute)
	f.Drain()
	f.wantStatus(k, operation.StatusNoEffect)
}

// appPassRechecks lets both rechecks of a presumed no-effect be made.
func appPassRechecks(f *fixture) {
	for _, wait := range []time.Duration{2 * time.Hour, 23 * time.Hour} {
		f.Advance(wait)
		f.Drain()
	}
}

// appPicky refuses amounts over a limit.
type appPicky struct {
	engine.Provider[payment, receipt]
	most int64
}

func (p appPicky) Validate(request payment) error {
	if request.Amount > p.most {
		return errApp
	}
	return nil
}

func TestSubmitStoresOnceAndSendsNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		if got, want := appSubmit(t, charge, key("k"), nil), (engine.Ticket{ID: f.Engine.ID(key("k"))}); got != want {
			t.Errorf("ticket = %+v, want %+v", got, want)
		}
		f.Reconcile()
		f.wantStatus(key("k"), operation.StatusQueued)
		f.wantLedger(0, 0)
		for range 2 {
			if !appSubmit(t, charge, key("k"), nil).Duplicate {
				t.Error("the same request again is no duplicate")
			}
			_, err := charge.Submit(t.Context(), key("k"), payment{Amount: 501})
			wantErr(t, err, operation.ErrMismatch)
			f.Drain()
			f.wantLedger(1, 1)
		}
	})
}

func TestSubmitRefusesAnInvalidRequestUnlessItIsStored(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		appSubmit(t, f.another().register(chargeKind{}), key("stored"), nil)
		strict := f.register(chargeKind{Provider: appPicky{f.provider, 100}})
		appSubmit(t, strict, key("stored"), nil)
		appSubmit(t, strict, key("new"), operation.ErrInvalid)
		appSubmit(t, strict, key(""), operation.ErrInvalid)
		appWantAbsent(f, key("new"))
	})
}

func TestSubmittingAgainLetsTheCallerReachDo(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{AbsentAfter: time.Minute})
		appSubmit(t, charge, key("k"), nil)
		appPresumeAbsent(f, charge, key("k"))
		appSubmit(t, charge, key("k"), nil)
		f.Drain()
		f.wantLedger(1, 0)
		appPay(t, charge, key("k"), nil)
		f.wantLedger(2, 1)
	})
}

func TestATicketIsHonouredIfTheCallUnderWayHasNoEffect(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		f.provider.Script(enginetest.Refuse)
		f.provider.OnCall = func(context.Context, engine.Attempt[payment]) { appSubmit(t, charge, key("k"), nil) }
		appPay(t, charge, key("k"), operation.ErrUnresolved)
		f.Advance(time.Minute)
		f.Drain()
		f.wantStatus(key("k"), operation.StatusCommitted)
		f.wantLedger(2, 1)
	})
}

func TestSubmitQueuesAgainOnlyWhatProvablyHadNoEffect(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{AbsentAfter: time.Minute})
		appPresumeAbsent(f, charge, key("presumed"))
		f.provider.Script(enginetest.Refuse, enginetest.LoseRequest)
		appPay(t, charge, key("proved"), operation.ErrNoEffect)
		appPay(t, charge, key("unknown"), operation.ErrUnresolved)

		appSubmit(t, charge, key("presumed"), operation.ErrNoEffect)
		appSubmit(t, charge, key("proved"), nil)
		appSubmit(t, charge, key("unknown"), nil)
		f.Drain()
		f.wantStatus(key("proved"), operation.StatusCommitted)
		f.wantLedger(4, 1)
	})
}

func TestDoTakesOverAQueuedOperation(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		appSubmit(t, charge, key("k"), nil)
		if res := appPay(t, charge, key("k"), nil); res.Replayed {
			t.Error("the caller that sent it was told of a replay")
		}
		f.Drain()
		f.wantLedger(1, 1)

		// An attempt that is taken over and has no effect goes back to the dispatcher.
		appSubmit(t, charge, key("refused"), nil)
		f.provider.Script(enginetest.Refuse)
		appPay(t, charge, key("refused"), operation.ErrUnresolved)
		f.Advance(time.Minute)
		f.Drain()
		f.wantLedger(3, 2)
	})
}

func TestSubmitManyStoresEachKeyOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const n = 100
		charge := f.register(chargeKind{})
		submissions := append(appSubmissions("shop", n), appSubmissions("shop", 10)...)
		for _, wantNew := range []int{n, 0} {
			tickets, err := charge.SubmitMany(t.Context(), submissions)
			wantErr(t, err, nil)
			for i, ticket := range tickets {
				if ticket.ID != f.Engine.ID(submissions[i].Key) {
					t.Fatalf("ticket %d is another key's", i)
				}
				if !ticket.Duplicate {
					wantNew--
				}
			}
			if wantNew != 0 {
				t.Errorf("%d too few tickets are new", wantNew)
			}
		}
		f.Drain()
		f.wantLedger(n, n)
	})
}

func TestSubmitManyStoresNothingIfOneIsBad(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{Provider: appPicky{f.provider, 1000}})
		for _, c := range []struct {
			last engine.Submission[payment]
			want error
		}{
			{engine.Submission[payment]{Key: key("")}, operation.ErrInvalid},
			{engine.Submission[payment]{Key: key("big"), Request: payment{Amount: 1001}}, operation.ErrInvalid},
			{engine.Submission[payment]{Key: key("k1"), Request: payment{Amount: 501}}, operation.ErrMismatch},
		} {
			_, err := charge.SubmitMany(t.Context(), append(appSubmissions("shop", 3), c.last))
			wantErr(t, err, c.want)
		}
		ended, end := context.WithCancel(t.Context())
		end()
		_, err := charge.SubmitMany(ended, appSubmissions("shop", 3))
		wantErr(t, err, context.Canceled)
		f.Drain()
		f.wantLedger(0, 0)
	})
}

func TestSubmitManyGoesOnPastKeysThatAreRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{AbsentAfter: time.Minute})
		appPresumeAbsent(f, charge, key("k0"))
		appCancel(t, charge, key("k1"), nil)
		_, err := charge.Submit(t.Context(), key("k2"), payment{Amount: 501})
		wantErr(t, err, nil)

		tickets, err := charge.SubmitMany(t.Context(), appSubmissions("shop", 1500))
		for _, want := range []error{operation.ErrNoEffect, operation.ErrCancelled, operation.ErrMismatch} {
			if !errors.Is(err, want) {
				t.Errorf("error = %v, want %v too", err, want)
			}
		}
		for i, ticket := range tickets {
			if refused := i < 3; refused != (ticket == engine.Ticket{}) {
				t.Fatalf("ticket %d = %+v", i, ticket)
			}
		}
		wantReasons(t, err, map[int]operation.Code{0: operation.CodeNoEffect, 1: operation.CodeCancelled, 2: operation.CodeMismatch})
	})
}

func wantReasons(t *testing.T, err error, want map[int]operation.Code) {
	t.Helper()
	refused, ok := errors.AsType[*engine.SubmitError](err)
	if !ok || !maps.EqualFunc(refused.Reasons, want, func(err error, code operation.Code) bool { return operation.CodeOf(err) == code }) {
		t.Fatalf("error = %v, want the reasons %v", err, want)
	}
}

func TestSubmitManyNamesEveryInvalidSubmissionAndPrintsTheFirstFew(t *testing.T) {
	t.Parallel()
	charge := newFixture(t, enginetest.Config{}).register(chargeKind{})
	submissions, want := appSubmissions("shop", 30), map[int]operation.Code{}
	for i := 1; i < len(submissions); i += 2 {
		submissions[i].Key.Name, want[i] = "", operation.CodeInvalid
	}
	_, err := charge.SubmitMany(t.Context(), submissions)
	wantReasons(t, err, want)
	if text := err.Error(); !strings.HasPrefix(text, "submission 1: ") || !strings.HasSuffix(text, "\nand 5 more") {
		t.Errorf("error = %s", text)
	}
}
