package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/engine/internal/group"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Ticket says that an operation is stored. It says nothing of the outcome, for
// which there are Wait, Get and OnSettled.
type Ticket struct {
	ID operation.ID
	// Duplicate reports that the same request was stored before.
	Duplicate bool
}

// Submit stores the operation for [Engine.Dispatch] to run, and sends nothing.
// Do with the same key takes it over. An attempt with no effect is tried again,
// with backoff, up to the kind's MaxAttempts.
//
// The same request again gets a duplicate ticket, and is queued anew only if it
// provably had no effect. A key that was cancelled before any request came gives
// [operation.ErrCancelled], and a redacted one [operation.ErrRedacted], as in Do.
// If the store fails, the error matches [operation.ErrUnresolved]: the operation may
// be queued, so submit it again under the same key.
func (h *Handle[Req, Res]) Submit(ctx context.Context, key operation.Key, request Req, opts ...Option) (Ticket, error) {
	k := h.kind
	return k.ticket(key, k.claimStep(ctx, "submit", key, request, opts, func(ctx context.Context, c *claim) answer {
		return k.engine.write(ctx, func() answer { return k.submitAndWake(c) })
	}))
}

// SubmitTx is Submit inside the caller's transaction, so that the operation
// exists if and only if that commits. After an error the transaction is as it
// was. A key that another open transaction holds gives [operation.ErrInProgress].
func (h *Handle[Req, Res]) SubmitTx(ctx context.Context, tx Tx, key operation.Key, request Req, opts ...Option) (Ticket, error) {
	k := h.kind
	return k.ticket(key, k.claimStep(ctx, "submit", key, request, opts, func(ctx context.Context, c *claim) answer {
		return k.engine.inTx(ctx, tx, false, func(via recordIO) answer { return k.submit(via, c) })
	}))
}

// Submission is one operation of a SubmitMany.
type Submission[Req any] struct {
	Key     operation.Key
	Request Req
	Options []Option
}

// SubmitError is what a SubmitMany's error holds if it is about some of the submissions.
type SubmitError struct {
	// Reasons has, by a submission's index, the error that Submit would have given it.
	// One that has neither a reason nor a ticket was not tried.
	Reasons map[int]error
}

// Error tells the first few reasons.
func (e *SubmitError) Error() string {
	const shown = 10
	reasons := e.Unwrap()
	if more := len(reasons) - shown; more > 0 {
		reasons = append(reasons[:shown], fmt.Errorf("and %d more", more))
	}
	return fmt.Sprint(errors.Join(reasons...))
}

// Unwrap returns the reasons, in the order of their submissions.
func (e *SubmitError) Unwrap() (reasons []error) {
	for _, i := range slices.Sorted(maps.Keys(e.Reasons)) {
		reasons = append(reasons, fmt.Errorf("submission %d: %w", i, e.Reasons[i]))
	}
	return reasons
}

// submitError returns nil if errs, which has a place for each submission, holds no error.
func submitError(errs []error) error {
	reasons := map[int]error{}
	for i, err := range errs {
		if err != nil {
			reasons[i] = err
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return &SubmitError{reasons}
}

// SubmitMany is Submit for many operations, which share commits. It checks all
// of them before it stores any. They are stored independently: after an error,
// those that have a zero ticket may be missing, and the whole can be submitted again.
// A [*SubmitError] says why each was refused.
func (h *Handle[Req, Res]) SubmitMany(ctx context.Context, submissions []Submission[Req]) ([]Ticket, error) {
	k := h.kind
	if err := k.engine.store.CanWrite(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", k.name, err)
	}
	claims, errs := make([]*claim, len(submissions)), make([]error, len(submissions))
	seen := make(map[operation.ID]int, len(submissions))
	for i, s := range submissions {
		c, err := k.newClaim(s.Key, s.Request, s.Options)
		if err == nil {
			err = k.adapter.validate(c.value)
			if first, twice := seen[c.ID]; twice && claims[first].Fingerprint != c.Fingerprint {
				err = fmt.Errorf("%w, in submission %d", operation.ErrMismatch, first)
			}
		}
		if err != nil {
			errs[i] = k.named(s.Key, err)
			continue
		}
		claims[i], seen[c.ID] = c, i
	}
	if err := submitError(errs); err != nil {
		return nil, err
	}

	tickets := make([]Ticket, len(claims))
	tasks, tasksCtx := errgroup.WithContext(ctx)
	tasks.SetLimit(group.MaxRows)
	for i, c := range claims {
		if tasksCtx.Err() != nil {
			break
		}
		tasks.Go(func() (err error) {
			watched := k.watchRequest(ctx)
			c.Trace = watched.trace
			a := k.step(ctx, c.Key, func(ctx context.Context) answer {
				return k.engine.detach(ctx, func() answer { return k.submitAndWake(c) })
			})
			watched.end(ctx, k, "submit", &a)
			tickets[i], err = k.ticket(c.Key, a)
			errs[i] = err
			if a.Record == nil && operation.Retryable(err) && !errors.Is(err, operation.ErrInProgress) && !aboutOneRecord(err) {
				return err // The store has failed, and would fail the rest.
			}
			return nil
		})
	}
	_ = tasks.Wait() // Its error is among errs.
	return tickets, errors.Join(ctx.Err(), submitError(errs))
}

func (k *kind) ticket(key operation.Key, a answer) (Ticket, error) {
	if a.err != nil {
		return Ticket{}, k.named(key, a.err)
	}
	k.engine.warnIfUnattended(a.snapshot)
	return Ticket{ID: a.ID, Duplicate: !a.madeHere}, nil
}

func (k *kind) submitAndWake(c *claim) answer {
	a := k.submit(waitOnLock{k.engine.records}, c)
	k.wakeDispatcher()
	return a
}

func (k *kind) wakeDispatcher() {
	select {
	case k.submitted <- struct{}{}:
	default:
	}
}

func (k *kind) submit(via recordIO, c *claim) answer {
	event := rules.Submit{Request: c.Request}
	queued, err := rules.Apply(c.Record(), operation.Origin(), k.policy(), event)
	if err != nil {
		return answer{err: err}
	}
	queued.Owner = newToken() // Versions restart when a key expires, so only this tells its uses apart.
	invalid := k.adapter.validate(c.value)
	for range maxRounds {
		var (
			s    snapshot
			made bool
		)
		if invalid == nil {
			s, made, err = insert(via, Write{New: queued, Statements: c.statements(), Last: true})
		} else if s, err = find(via, c.ID); errors.Is(err, operation.ErrNotFound) {
			err = invalid
		}
		if err == nil && !made {
			err = rules.Admits(s.Record, &c.Claim, k.refingerprint)
		}
		if err != nil || made {
			return answer{snapshot: s, madeHere: made, err: err}
		}

		requeued, err := rules.Apply(s.Record, s.now(), k.policy(), event)
		switch {
		case errors.Is(err, rules.ErrDuplicate):
			return answer{snapshot: s}
		case errors.Is(err, operation.ErrRefused):
			return answer{snapshot: s, err: fmt.Errorf("not queued: %w", s.answer())}
		case err != nil || invalid != nil:
			return answer{snapshot: s, err: cmp.Or(err, invalid)}
		}
		if s, made, err = replace(via, s.Record, requeued); err != nil || made {
			return answer{snapshot: s, err: err}
		}
	}
	return answer{err: operation.ErrInProgress}
}
