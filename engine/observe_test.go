package engine_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// witness is an observer that writes down what it is told.
type witness struct {
	trace string
	mu    sync.Mutex
	told  []string
}

func (w *witness) note(words ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.told = append(w.told, strings.TrimSpace(fmt.Sprintln(words...)))
}

func (w *witness) Trace(context.Context) string { return w.trace }

func (w *witness) Begin(ctx context.Context, s engine.Step) (context.Context, func(operation.Verdict)) {
	return ctx, func(v operation.Verdict) { w.note(s.Name, v, s.Trace) }
}

func (w *witness) Answered(_ context.Context, r engine.Request) { w.note(r.Method, r.Replayed, r.Err) }

// panicky is an observer that panics wherever it can: in a call's Begin, and at a lookup's end.
type panicky struct{}

func (panicky) Trace(context.Context) string             { panic("trace") }
func (panicky) Answered(context.Context, engine.Request) { panic("answered") }

func (panicky) Begin(_ context.Context, s engine.Step) (context.Context, func(operation.Verdict)) {
	if s.Name == "call" {
		panic("begin")
	}
	return nil, func(operation.Verdict) { panic("end") }
}

func TestABrokenObserverChangesNoOutcomeAndHindersNoOther(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		w := &witness{trace: "t1"}
		f.Engine.Observe(panicky{})
		f.Engine.Observe(w)
		f.Engine.Observe(&witness{trace: "not UTF-8: \xff"})
		f.Engine.Observe(panicky{})
		charge := f.register(chargeKind{})
		f.provider.Script(enginetest.LoseAnswer)
		for range 2 {
			_, err := charge.Do(t.Context(), key("a"), payment{Amount: 5})
			wantErr(t, err, nil)
		}
		f.wantLedger(1, 1)
		wantSame(t, "told", strings.Join(w.told, "; "), "call unknown t1; lookup succeeded t1; do false <nil>; do true <nil>")
	})
}

// deaf is a provider whose lookups ignore their deadline.
type deaf struct {
	engine.Provider[payment, receipt]
	released chan struct{}
}

func (d deaf) Lookup(context.Context, engine.Attempt[payment]) (engine.Outcome[receipt], error) {
	<-d.released
	return engine.Outcome[receipt]{Verdict: operation.Succeeded}, nil
}

func TestALookupThatIsGivenUpIsObservedAsUnknown(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		w, provider := &witness{}, deaf{f.provider, make(chan struct{})}
		defer close(provider.released)
		f.Engine.Observe(w)
		charge := f.register(chargeKind{Provider: provider, Lookups: engine.Lookups{Timeout: 200 * time.Millisecond}})
		f.provider.Script(enginetest.Pend)
		_, err := charge.Do(t.Context(), key("a"), payment{Amount: 5})
		wantErr(t, err, operation.ErrPending)
		_, err = charge.Check(t.Context(), key("a"))
		wantErr(t, err, operation.ErrPending)
		wantSame(t, "told last", w.told[len(w.told)-1], "lookup unknown")
	})
}
