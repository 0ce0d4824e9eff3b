package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// The command line overrides these flags.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.steps": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

func TestRecordsHooksAndLedgerAgreeAfterAnySequence(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		envs, runs := []*enginetest.Env{a.Env, a.Another()}, 0
		rapid.Check(t, func(t *rapid.T) {
			runs++
			w := newWalk(t, a, envs, fmt.Sprint("run-", runs))
			t.Repeat(map[string]func(*rapid.T){"step": func(*rapid.T) { w.draw(true)() }, "": func(*rapid.T) { w.checkLedger() }})
			w.stopFaults()
			w.checkLedger()
			w.checkRecords()
		})
	})
}

const (
	walkTimeout     = 10 * time.Minute
	walkAbsentAfter = time.Hour
)

// The first two keys compete for a subject.
var walkKeys = []string{"card", "other-card", "a", "b"}

// walk is a random sequence, on a kind and a scope of its own.
type walk struct {
	t                *rapid.T
	app              *app
	name             string
	closes, presumes bool
	provider         *enginetest.Provider[payment, receipt]
	processes        []walkProcess

	hooksFail   atomic.Bool
	duringCall  atomic.Pointer[func()]
	undelivered time.Duration // The time since late calls last arrived.

	// What callers were told, by key.
	answers map[string]string
	unpaid  map[string]bool
	tickets map[string]bool
}

type walkProcess struct {
	*enginetest.Env
	charge *chargeHandle
}

func walkPick[T any](w *walk, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(w.t, label)
}

func newWalk(t *rapid.T, a *app, envs []*enginetest.Env, name string) *walk {
	w := &walk{
		t: t, app: a, name: name, closes: rapid.Bool().Draw(t, "closes"), presumes: rapid.Bool().Draw(t, "presumes"),
		answers: map[string]string{}, unpaid: map[string]bool{}, tickets: map[string]bool{},
	}
	w.provider = &enginetest.Provider[payment, receipt]{Respond: a.provider.Respond, OnCall: func(context.Context, engine.Attempt[payment]) {
		if step := w.duringCall.Swap(nil); step != nil {
			(*step)()
		}
	}}
	kind := chargeKind{
		Name: name, Provider: w.provider, Retention: operation.Forever, Timeout: walkTimeout, MaxAttempts: 3,
		Backoff: engine.Backoff{Min: time.Minute}, Breaker: engine.Breaker{Failures: 1_000_000},
		OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
			err := tx.add(ctx, fmt.Sprint(name, " ", s.Record.Key.Name, " ", s.Record.Status))
			if err == nil && w.hooksFail.Load() {
				return errApp
			}
			return err
		}),
	}
	if w.closes {
		kind.Provider = w.provider.WithCancel()
	}
	if w.presumes {
		kind.AbsentAfter = walkAbsentAfter
	}
	for _, shared := range envs {
		env := *shared
		var err error
		env.Engine, err = engine.New(env.Store, engine.Config{Logger: slog.New(slog.DiscardHandler)})
		w.allow(err)
		t.Cleanup(func() { w.allow(env.Engine.Close(context.Background())) })
		charge, err := engine.Register(env.Engine, kind)
		w.allow(err)
		w.processes = append(w.processes, walkProcess{&env, charge})
	}
	return w
}

// allow fails unless err is nil or one of these.
func (w *walk) allow(err error, allowed ...error) {
	w.t.Helper()
	if err != nil && !slices.ContainsFunc(allowed, func(target error) bool { return errors.Is(err, target) }) {
		w.t.Fatalf("unexpected error: %v", err)
	}
}

// draw returns a step. An outer Do can have another step run during its call.
func (w *walk) draw(outer bool) func() {
	ctx, p := context.Background(), w.processes[walkPick(w, "process", 0, 1)]
	key := operation.Key{Scope: w.name, Name: walkPick(w, "key", walkKeys...)}
	var opts []engine.Option
	if slices.Contains(walkKeys[:2], key.Name) {
		opts = append(opts, engine.Exclusive("order"))
	}
	switch walkPick(w, "step", "do", "advance", "do", "submit", "dispatch", "advance", "check", "hint", "cancel", "fault", "provider") {
	case "do":
		request, call := payment{Amount: walkPick[int64](w, "amount", 500, 500, 500, 501)}, w.drawCall()
		var during *func()
		if outer && rapid.Bool().Draw(w.t, "overlap") {
			during = new(w.draw(false))
		}
		return func() {
			w.provider.Script(call)
			w.duringCall.Store(during)
			res, err := p.charge.Do(ctx, key, request, opts...)
			w.duringCall.Store(nil)
			if w.told(key, res, err); err == nil && res.Value.Amount != request.Amount {
				w.t.Fatalf("a request for %d got the answer for %d", request.Amount, res.Value.Amount)
			}
		}
	case "submit":
		return func() {
			ticket, err := p.charge.Submit(ctx, key, payment{Amount: 500}, opts...)
			w.allow(err, operation.ErrMismatch, operation.ErrSubjectTaken, operation.ErrCancelled, operation.ErrNoEffect, operation.ErrUnresolved)
			// A duplicate may be of a call that Do made, which stays that caller's to retry.
			w.tickets[key.Name] = w.tickets[key.Name] || err == nil && !ticket.Duplicate
		}
	case "dispatch":
		call := w.drawCall()
		return func() {
			w.provider.Script(call)
			_, err := p.Engine.DispatchOnce(ctx)
			w.allow(err)
		}
	case "cancel":
		return func() {
			_, err := p.charge.Cancel(ctx, key)
			w.allow(err, operation.ErrCommitted, operation.ErrUnresolved)
			w.unpaid[key.Name] = w.unpaid[key.Name] || err == nil
		}
	case "check":
		return func() {
			if res, err := p.charge.Check(ctx, key); !errors.Is(err, operation.ErrNotFound) {
				w.told(key, res, err)
			}
		}
	case "hint":
		return func() { w.allow(p.Engine.Hint(ctx, p.Engine.ID(key)), operation.ErrNotFound) }
	case "advance":
		by := walkPick(w, "by", 2*time.Hour, walkTimeout+time.Minute, 0, 2*time.Minute, 25*time.Hour)
		reconcile := walkPick(w, "reconcile", true, true, false)
		return func() {
			if w.advance(by); reconcile {
				p.Reconcile()
			}
		}
	case "fault":
		lookups, hooks := walkPick(w, "lookups", nil, errApp), rapid.Bool().Draw(w.t, "hooks fail")
		return func() { w.provider.FailLookups(lookups); w.hooksFail.Store(hooks) }
	}
	verdict := walkPick(w, "pending ends as", operation.Succeeded, operation.Declined)
	return func() { w.deliver(); w.finish(key.Name, verdict) }
}

// drawCall favours the calls that leave an operation open.
func (w *walk) drawCall() enginetest.Step {
	return walkPick(w, "call", enginetest.Delay, enginetest.LoseRequest, enginetest.Refuse, enginetest.LoseAnswer,
		enginetest.Pend, enginetest.Succeed, enginetest.Decline)
}

// advance keeps AbsentAfter true: a late call arrives before that has passed.
func (w *walk) advance(by time.Duration) {
	if w.undelivered += by; w.presumes && w.undelivered >= walkAbsentAfter {
		w.deliver()
	}
	w.app.Advance(by)
}

func (w *walk) deliver() {
	w.provider.Deliver()
	w.undelivered = 0
}

func (w *walk) finish(name string, verdict operation.Verdict) {
	if w.count(name, operation.Pending) > 0 {
		w.provider.Finish(operation.Key{Scope: w.name, Name: name}, verdict)
	}
}

// count counts a key's calls that have one of the verdicts in the ledger.
func (w *walk) count(name string, verdicts ...operation.Verdict) (n int) {
	for _, call := range w.provider.Ledger() {
		if call.Key.Name == name && slices.Contains(verdicts, call.Verdict) {
			n++
		}
	}
	return n
}

// told checks an answer against the ledger, and against the final answer before it.
func (w *walk) told(key operation.Key, res engine.Result[receipt], err error) {
	failed := errors.Is(err, operation.ErrDeclined) || errors.Is(err, operation.ErrCancelled)
	if err != nil && !failed {
		w.allow(err, operation.ErrUnresolved, operation.ErrNoEffect, operation.ErrMismatch, operation.ErrSubjectTaken)
	}
	switch paid := w.count(key.Name, operation.Succeeded) > 0; {
	case errors.Is(err, operation.ErrMismatch):
		return
	case err == nil && !paid, errors.Is(err, operation.ErrNoEffect) && paid:
		w.t.Fatalf("%s: the answer is %v, and paid is %t", key.Name, err, paid)
	}
	answer := fmt.Sprint(res.Value, err)
	if final, ok := w.answers[key.Name]; ok && answer != final {
		w.t.Fatalf("%s: the final answer was %q, and now is %q", key.Name, final, answer)
	}
	if err == nil || failed {
		w.answers[key.Name], w.unpaid[key.Name] = answer, w.unpaid[key.Name] || failed
	}
}

func (w *walk) checkLedger() {
	took := func(name string) int { return w.count(name, operation.Succeeded, operation.Pending) }
	for _, name := range walkKeys {
		if took(name) > 1 || took(name) > 0 && w.unpaid[name] {
			w.t.Fatalf("%s: %d calls took effect, and told that none did is %t", name, took(name), w.unpaid[name])
		}
	}
	if took(walkKeys[0])+took(walkKeys[1]) > 1 {
		w.t.Fatalf("two exclusive operations took effect on one subject")
	}
}

// stopFaults lets the script run out, and then outlasts every recheck.
func (w *walk) stopFaults() {
	w.provider.FailLookups(nil)
	w.hooksFail.Store(false)
	for quiet := 0; quiet < 3; quiet++ {
		w.deliver()
		for _, name := range walkKeys {
			w.finish(name, operation.Succeeded)
		}
		calls := len(w.provider.Ledger())
		w.advance(25 * time.Hour)
		if w.processes[quiet%2].Drain(); len(w.provider.Ledger()) > calls {
			quiet = -1
		}
	}
}

func (w *walk) checkRecords() {
	for _, name := range walkKeys {
		e := w.processes[0].Engine
		r, err := e.Get(context.Background(), e.ID(operation.Key{Scope: w.name, Name: name}))
		arrived := w.count(name, operation.Succeeded, operation.Declined, operation.Pending) > 0
		if errors.Is(err, operation.ErrNotFound) && !arrived && !w.tickets[name] {
			continue
		}
		w.allow(err)
		require := func(holds bool, broken string) {
			if !holds {
				w.t.Fatalf("%s: %s: %+v", name, broken, r)
			}
		}
		require((r.Status == operation.StatusCommitted) == (w.count(name, operation.Succeeded) > 0), "the record and the ledger disagree")
		require(r.Review != operation.Conflict, "an honest provider caused a conflict")
		require(r.Review == "" || !r.Status.Settled(), "it is settled and still flagged")
		require(!r.Status.Unresolved() || !arrived && !w.closes && !w.presumes, "it could be resolved, and is not")
		require(!r.Status.Unresolved() && !w.tickets[name] || r.Status.Settled() || r.Review != "", "it is neither settled nor flagged")
		require(len(r.Notes.Rechecks) == 0 && r.Notes.HooksOwed == 0, "work is still owed")

		var runs, right, want int
		prefix := w.name + " " + name + " "
		w.allow(w.app.db.QueryRowContext(context.Background(),
			"SELECT count(*), count(*) FILTER (WHERE entry = $1) FROM entries WHERE entry LIKE $2", prefix+string(r.Status), prefix+"%",
		).Scan(&runs, &right))
		if r.Status.Settled() && !r.Notes.Tombstone {
			want = 1
		}
		require(runs == want && right == want, fmt.Sprintf("its hook ran %d times, %d of them for this status", runs, right))
	}
}
