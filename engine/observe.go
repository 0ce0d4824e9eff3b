package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Observer watches an engine, for metrics and traces; package telemetry has one.
// Its methods run on the path of a call, from many goroutines, so they have to be
// quick. A panic in one is logged and changes no outcome.
type Observer interface {
	// Trace names the span that ctx is in, in at most 255 bytes, or returns "". The
	// name is stored with a new operation, and comes back in its every [Step].
	Trace(ctx context.Context) string
	// Begin is told of a step at a provider. The step runs in the context that it
	// returns, which has to derive from ctx, and end then gets the verdict.
	Begin(ctx context.Context, step Step) (_ context.Context, end func(operation.Verdict))
	// Answered is told how a request for a key was answered.
	Answered(ctx context.Context, request Request)
}

// ReversalObserver is an [Observer] that also hears of each reversal that this
// process stores.
type ReversalObserver interface {
	Reversed(kind string)
}

// Step is one use of a provider.
type Step struct {
	// Name is "prepare", "call", "lookup" or "cancel". A preparation ends as
	// succeeded or with no effect.
	Name    string
	Kind    string
	ID      operation.ID
	Attempt int
	// Trace is what [Observer.Trace] gave when the operation began, in any process.
	Trace string
}

// Request is a caller's request for a key, once it has been answered.
type Request struct {
	// Method is "do", "submit" (in a transaction or among many too) or "local".
	Method string
	Kind   string
	// Recorded reports that the answer rests on a record, and Replayed that an
	// earlier request made it.
	Recorded, Replayed bool
	// Err is the answer. Its text can quote a provider.
	Err  error
	Took time.Duration
}

// Observe adds an observer, which sees the work that begins from now on.
func (e *Engine) Observe(o Observer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.observers.Store(new(append(slices.Clone(e.observers.all()), o)))
}

// observers holds whoever watches an engine. The zero value has nobody.
type observers struct{ atomic.Pointer[[]Observer] }

func (o *observers) all() []Observer {
	if all := o.Load(); all != nil {
		return *all
	}
	return nil
}

// tell keeps an observer's panic from the work that it watches.
func (k *kind) tell(call func()) {
	_ = k.safely("an observer", func() error { call(); return nil })
}

// reportChange logs a new flag or reversal that this process has stored.
func (k *kind) reportChange(old, next *operation.Record) {
	k.engine.logFlag(old, next)
	if next.ReversedAt.IsZero() || !old.ReversedAt.IsZero() {
		return
	}
	k.engine.log.Warn("operation reversed", "id", next.ID, "kind", k.name, "reason", next.Notes.ReversalReason)
	for _, o := range k.engine.observers.all() {
		if o, ok := o.(ReversalObserver); ok {
			k.tell(func() { o.Reversed(k.name) })
		}
	}
}

// watchedRequest is a request that observers wait for. The zero value has none.
type watchedRequest struct {
	observers []Observer
	began     time.Time
	trace     string
}

func (k *kind) watchRequest(ctx context.Context) (w watchedRequest) {
	if w.observers = k.engine.observers.all(); w.observers == nil {
		return w
	}
	w.began = time.Now()
	for _, o := range w.observers {
		k.tell(func() {
			// A name that cannot be stored would fail the operation.
			if trace := o.Trace(ctx); trace != "" && operation.ValidateName("trace", trace) == nil {
				w.trace = trace
			}
		})
	}
	return w
}

func (w *watchedRequest) end(ctx context.Context, k *kind, method string, a *answer) {
	for _, o := range w.observers {
		k.tell(func() {
			o.Answered(ctx, Request{
				Method: method, Kind: k.name, Recorded: a.Record != nil, Replayed: a.Record != nil && !a.madeHere,
				Err: a.err, Took: time.Since(w.began),
			})
		})
	}
}

// watchedStep is a step that observers wait for. The zero value has none.
type watchedStep []func(operation.Verdict)

func (k *kind) watchStep(ctx context.Context, name string, r *operation.Record) (_ context.Context, w watchedStep) {
	for _, o := range k.engine.observers.all() {
		k.tell(func() {
			inner, end := o.Begin(ctx, Step{Name: name, Kind: k.name, ID: r.ID, Attempt: r.Attempt, Trace: r.Notes.Trace})
			if inner != nil {
				ctx = inner
			}
			if end != nil {
				w = append(w, end)
			}
		})
	}
	return ctx, w
}

func (w watchedStep) end(k *kind, verdict operation.Verdict) {
	for _, end := range slices.Backward(w) {
		k.tell(func() { end(verdict) })
	}
}
