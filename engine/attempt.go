package engine

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// attempt takes an attempt that this process has won to its end. It is the only
// place that calls a provider. Once the call has begun, ctx no longer ends it.
func (k *kind) attempt(ctx context.Context, s snapshot, request any, permit *permit) answer {
	var value any
	s, called, health := k.call(ctx, s, request, &value)
	permit.end(health)

	events := []operation.Event{called}
	if called.Verdict == operation.Unknown {
		k.engine.log.Info("call ended without a clear answer", "id", s.ID, "kind", k.name, "reason", operation.Printable(called.Reason))
		target := called.Target
		if operation.ValidateName("provider id", called.ProviderID) == nil {
			target.ProviderID = called.ProviderID
		}
		if found, err := k.askInTurn(context.WithoutCancel(ctx), operation.FromLookup, s, target, request); err == nil {
			events = append(events, found)
		}
	}

	s, err := k.update(s, k.engine.config.WriteRetry, events...) // Commit 2.
	if err != nil {
		k.engine.log.Error("could not record a call; a reconciler will look it up",
			"id", s.ID, "kind", k.name, "verdict", called.Verdict.String(), "error", err)
		return answer{snapshot: s, fresh: true, err: unresolved(err)}
	}
	if s.Notes.HeldDecline != "" {
		s, _, err = k.check(context.WithoutCancel(ctx), s, always)
	}
	a := k.conclude(ctx, s, err)
	if errors.Is(health, errBadRequest) && errors.Is(a.err, operation.ErrNoEffect) {
		a.err = refusedRequest{a.err}
	}
	if bytes.Equal(a.Result, called.Result) {
		a.value = value
	}
	a.fresh = s.Owner == called.Target.Owner // Another caller may have taken over.
	return a
}

// call prepares and sends the call, unless it is too late or the caller has left.
// It also returns what the breaker should learn, and sets value as the adapter does.
func (k *kind) call(ctx context.Context, s snapshot, request any, value *any) (_ snapshot, _ operation.Finding, health error) {
	own := s.Record
	if s.Status == operation.StatusPreparing {
		prepareCtx, cancel := context.WithDeadline(ctx, s.localDeadline())
		handle, err := k.adapter.prepare(prepareCtx, own, request)
		cancel()
		if ctx.Err() != nil {
			return s, notSent(own, "the caller left"), errNoCall
		}
		if _, refused := errors.AsType[refusedRequest](err); refused {
			// One client's bad requests must not open the breaker for all.
			return s, notSent(own, reason(err)), errBadRequest
		} else if err != nil {
			return s, notSent(own, "preparing failed: "+reason(err)), errUnhealthy
		}
		s, err = k.update(s, k.engine.config.WriteRetry, operation.Prepared{Owner: own.Owner, Handle: handle})
		switch {
		case errors.Is(err, operation.ErrRefused):
			return s, notSent(own, "the attempt ended while it was prepared"), errNoCall
		case errors.Is(err, operation.ErrInvalid):
			return s, notSent(own, "preparing failed: "+reason(err)), errUnhealthy
		case err != nil:
			return s, notSent(own, "the handle could not be stored"), errNoCall
		}
	}

	deadline := s.localDeadline()
	// The monotonic clock stands still while a machine is suspended, so the wall
	// clock gets a say too.
	if now := time.Now(); !now.Before(deadline) || !now.Round(0).Before(deadline.Round(0)) {
		return s, notSent(own, "the deadline passed"), errNoCall
	}
	if ctx.Err() != nil {
		return s, notSent(own, "the caller left"), errNoCall
	}
	callCtx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	called, decoded := k.adapter.ask(callCtx, operation.FromCall, s.Record, s.Target(), request)
	*value = decoded
	switch called.Verdict {
	case operation.Succeeded, operation.Declined, operation.Pending:
		return s, called, nil
	case operation.NoEffect:
	default:
		called.Verdict = operation.Unknown
	}
	return s, called, errUnhealthy
}
