package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/inprocess"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Handle runs the operations of one kind. It is safe for concurrent use.
type Handle[Req, Res any] struct {
	kind *kind
}

// Result is an operation's answer.
type Result[Res any] struct {
	// Value is the stored result. It is also filled in beside
	// [operation.ErrDeclined] and [operation.ErrPending].
	Value Res
	// Replayed reports that the answer came from the record, with no call.
	Replayed bool
	// Hooked reports that OnSettled has run for this settlement. If it has not,
	// it is still owed, and a reconciler runs it.
	Hooked bool
	// Reversed reports that the call took effect, and that its money has come back
	// since. The record's ReversedAt and Notes.ReversalReason say when and why.
	Reversed bool
	// Record is the operation as stored, or nil if none was read. Do not change it.
	Record *operation.Record
}

// Option changes one Do or Submit.
type Option func(*options)

type options struct {
	subject   string
	exclusive bool
	wait      bool
	with      []Statements
	metadata  map[string]string
}

// Subject ties the operation to others for search, as in "order:42". It is fixed
// when the operation is first stored.
func Subject(subject string) Option {
	return func(o *options) { o.subject = subject }
}

// Exclusive is [Subject], and makes the operation compete for it with the other
// exclusive operations of its scope. While one is unresolved or committed, the
// rest get [operation.ErrSubjectTaken]. The kind must retain [operation.Forever].
//
// Other scopes do not compete, so give every payment of an order the same scope: the
// shop or the order's owner, and never whoever happens to pay.
func Exclusive(subject string) Option {
	return func(o *options) { o.subject, o.exclusive = subject, true }
}

// WaitIfInProgress makes Do wait for another caller of the same key, for as long
// as its context allows, instead of returning [operation.ErrInProgress].
func WaitIfInProgress() Option {
	return func(o *options) { o.wait = true }
}

// Do makes the call, unless the key has been used: then it answers from the
// record, after a lookup if one is due. It calls again only after an attempt
// that had no effect.
//
// A nil error means that the call took effect, and that this is durably stored.
// [operation.ErrDeclined] is final. Once the call may have left, every error that
// is not a verdict matches [operation.ErrUnresolved]. So does any failure to reach
// the record, since an earlier Do may have sent it; the result then has no Record.
// When [operation.Retryable] says so, call Do again with the same key, never with
// a new one.
//
// A key that [Engine.Redact] has erased gives [operation.ErrRedacted] to any request.
// If that error also matches [operation.ErrCommitted], the key's call took effect.
//
// If ctx ends, Do returns, but a call that has begun goes on and is recorded. It
// still reads request, so do not change or reuse what request points to. With a
// ctx that cannot end, the call runs on the caller's goroutine.
func (h *Handle[Req, Res]) Do(ctx context.Context, key operation.Key, request Req, opts ...Option) (Result[Res], error) {
	k := h.kind
	a := k.claimStep(ctx, "do", key, request, opts, func(ctx context.Context, c *claim) answer {
		do := func() answer { return k.engine.write(ctx, func() answer { return k.do(ctx, c) }) }
		if c.wait {
			return k.engine.poll(ctx, operation.ErrInProgress, do)
		}
		return do()
	})
	return result[Res](k, key, a)
}

// storeUnreachable reports whether the work failed without learning what the store holds.
func (a answer) storeUnreachable() bool {
	return a.Record == nil && operation.Retryable(a.err) && !errors.Is(a.err, operation.ErrUnavailable)
}

// orUnresolved says of a failing store that the outcome is open, since this request
// or an earlier one may have stored the key.
func (a answer) orUnresolved() answer {
	if a.storeUnreachable() && !a.madeHere {
		a.err = unresolved(a.err)
	}
	return a
}

// Validate reports, as [operation.ErrInvalid], what Do would refuse about its
// arguments. It touches neither the store nor the provider. Two requests are the
// same if their fingerprints are equal.
func (h *Handle[Req, Res]) Validate(key operation.Key, request Req, opts ...Option) (operation.Fingerprint, error) {
	c, err := h.kind.newClaim(key, request, opts)
	if err != nil {
		return operation.Fingerprint{}, err
	}
	return c.Fingerprint, h.kind.adapter.validate(c.value)
}

// Retention returns how long the kind keeps a settled answer.
func (h *Handle[Req, Res]) Retention() time.Duration { return h.kind.retention }

// Get answers as Do would, from the record alone. For a key that has none, the
// error matches [operation.ErrNotFound].
func (h *Handle[Req, Res]) Get(ctx context.Context, key operation.Key) (Result[Res], error) {
	k := h.kind
	get := k.onRecord(key, k.engine.detach, func(_ context.Context, s snapshot) answer {
		return answer{snapshot: s, err: s.answer()}
	})
	return result[Res](k, key, k.step(ctx, key, get))
}

// Peek is Get for a key and its request. It also gives Do's [operation.ErrMismatch]
// if the key is stored with another request. It stores and sends nothing.
func (h *Handle[Req, Res]) Peek(ctx context.Context, key operation.Key, request Req, opts ...Option) (Result[Res], error) {
	k := h.kind
	peek := k.onRecord(key, k.engine.detach, func(_ context.Context, s snapshot) answer {
		c, err := k.newClaim(key, request, opts)
		if err == nil {
			err = rules.Admits(s.Record, &c.Claim, k.refingerprint)
		}
		if err != nil {
			return answer{err: err}
		}
		return answer{snapshot: s, err: s.answer()}
	})
	return result[Res](k, key, k.step(ctx, key, peek))
}

// Check asks the provider about the operation now, stores what it learns, and
// answers as Get does. It never sends the call, so it is safe at any time and
// from any number of processes.
func (h *Handle[Req, Res]) Check(ctx context.Context, key operation.Key) (Result[Res], error) {
	k := h.kind
	check := k.onRecord(key, k.engine.write, func(ctx context.Context, s snapshot) answer {
		s, _, err := k.check(ctx, s, always)
		return k.conclude(ctx, s, err)
	})
	return result[Res](k, key, k.step(ctx, key, check))
}

// Wait answers as Get does, once the operation is no longer unresolved. It makes
// the lookups that fall due meanwhile, outlasts a failing store, and never sends the
// call. If ctx ends first, the error matches both ctx's error and the latest answer.
func (h *Handle[Req, Res]) Wait(ctx context.Context, key operation.Key) (Result[Res], error) {
	k := h.kind
	look := k.onRecord(key, k.engine.write, func(ctx context.Context, s snapshot) answer {
		var err error
		now := s.now()
		if s.Status.Unresolved() && (rules.LookupDue(s.Record, now, k.policy()) || !s.CheckAt.IsZero() && !now.Before(s.CheckAt)) {
			s, _, err = k.check(ctx, s, ifDue)
		}
		return k.conclude(ctx, s, err)
	})
	return result[Res](k, key, k.step(ctx, key, func(ctx context.Context) answer {
		return k.engine.poll(ctx, operation.ErrUnresolved, func() answer { return look(ctx).orUnresolved() })
	}))
}

// poll repeats ask for as long as its error matches while.
func (e *Engine) poll(ctx context.Context, while error, ask func() answer) answer {
	a := ask()
	if !errors.Is(a.err, while) {
		return a
	}
	ctx, stop := e.untilClosed(ctx)
	defer stop()
	for pause := pause(0); errors.Is(a.err, while); {
		if limit.Sleep(ctx, pause.next()) != nil {
			break
		}
		next := ask()
		if next.Record == nil && (ctx.Err() != nil || errors.Is(next.err, ErrClosed)) {
			<-ctx.Done()
			break
		}
		if next.storeUnreachable() {
			continue // A store that fails for a moment does not end the wait.
		}
		a = next
	}
	if errors.Is(a.err, while) && !errors.Is(a.err, context.Cause(ctx)) {
		a.err = fmt.Errorf("%w: %w", a.err, context.Cause(ctx))
	}
	return a
}

// find reads the record of a key, which has to be of this kind.
func (k *kind) find(key operation.Key) (snapshot, error) {
	if err := key.Validate(); err != nil {
		return snapshot{}, err
	}
	s, err := find(k.engine.records, k.engine.ID(key))
	if err == nil {
		err = k.owns(s.Record)
	}
	return s, err
}

func (k *kind) owns(r *operation.Record) error {
	if r.Notes.Tombstone || slices.Contains(k.names, r.Kind) {
		return nil
	}
	return fmt.Errorf("%w, of kind %q", operation.ErrMismatch, r.Kind)
}

// result gives an answer its type. The value is always that of the stored bytes,
// so the first caller and every later one get the same.
func result[Res any](k *kind, key operation.Key, a answer) (Result[Res], error) {
	res := Result[Res]{Record: a.Record}
	if r := a.Record; r != nil {
		res.Replayed, res.Reversed = !a.madeHere, !r.ReversedAt.IsZero()
		res.Hooked = r.Status.Settled() && (r.Notes.Hooks&^r.Notes.HooksOwed)&operation.HookSettled != 0
		if len(r.Result) == 0 && errors.Is(a.err, operation.ErrCommitted) && !errors.Is(a.err, operation.ErrRedacted) {
			a.err = fmt.Errorf("%w: %w", a.err, cmp.Or(r.Unreadable(), operation.ErrRedacted)) // Cancel owes its result.
		}
		if r.Status == operation.StatusUnknown && a.err != nil {
			if why := rules.NotRepeated(r, a.now(), k.policy()); why != nil {
				a.err = fmt.Errorf("%w; %w", a.err, why)
			}
		}
		if len(r.VisibleResult()) > 0 {
			var ok bool
			if res.Value, ok = decodeOnce[Res](a.value, r.Result); !ok && a.err == nil {
				a.err = unresolved(errors.New("it is committed, but its stored result does not fit the kind's result type"))
			}
		}
	}
	return res, k.named(key, a.err)
}

// named says which operation an error is about.
func (k *kind) named(key operation.Key, err error) error {
	switch {
	case err == nil:
		return nil
	case key.Validate() != nil:
		return fmt.Errorf("%s: %w", k.name, err)
	}
	return fmt.Errorf("%s %s: %w", k.name, k.engine.ID(key), err)
}

// step runs a caller's work on a key. If the caller is a resumable handler, it
// tells the middleware whether the answer is final.
func (k *kind) step(ctx context.Context, key operation.Key, work func(context.Context) answer) answer {
	ctx, steps := inprocess.TakeSteps(ctx)
	if steps != nil && k.retention != operation.Forever {
		// A corrected program has to be able to finish the request.
		steps.Report(key, operation.ErrUnresolved)
		return answer{err: fmt.Errorf("%w: a step of a resumable handler must retain Forever, or a late retry would run it again",
			operation.ErrInvalid)}
	}
	a := work(ctx).orUnresolved()
	steps.Report(key, a.err)
	return a
}

// claimStep is step for work that brings a request.
func (k *kind) claimStep(
	ctx context.Context, method string, key operation.Key, request any, opts []Option, work func(context.Context, *claim) answer,
) answer {
	watched := k.watchRequest(ctx)
	a := k.step(ctx, key, func(ctx context.Context) answer {
		c, err := k.newClaim(key, request, opts)
		if err != nil {
			return answer{err: err}
		}
		c.Trace = watched.trace
		return work(ctx, c)
	})
	watched.end(ctx, k, method, &a)
	return a
}

// onRecord returns work that reads a key's record through run, and goes on from it.
func (k *kind) onRecord(
	key operation.Key, run func(context.Context, func() answer) answer, work func(context.Context, snapshot) answer,
) func(context.Context) answer {
	return func(ctx context.Context) answer {
		return run(ctx, func() answer {
			s, err := k.find(key)
			if err != nil {
				return answer{err: err}
			}
			return work(ctx, s)
		})
	}
}

// JSON returns a handle that takes and gives a registered kind's requests and
// results as JSON, whatever its types. It refuses a request with a member that the
// kind's type would drop. Its operations are the same as the typed handle's.
func (e *Engine) JSON(kindName string) (*Handle[json.RawMessage, json.RawMessage], error) {
	k, err := e.kindOf(kindName)
	if err != nil {
		return nil, err
	}
	if k.runsHandler {
		return nil, fmt.Errorf("%w: kind %q is a middleware's, and runs only for its own requests", operation.ErrRefused, kindName)
	}
	return &Handle[json.RawMessage, json.RawMessage]{kind: k}, nil
}

// LooksFirst reports whether the kind's provider can find a call by its reference
// alone, which is what keeps a key from being paid again after a restore.
func (h *Handle[Req, Res]) LooksFirst() bool { return h.kind.settings.LooksFirst }
