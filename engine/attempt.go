package engine

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// attempt takes a send that this process has won to its end. It is the only
// place that calls a provider. Once the call has begun, ctx no longer ends it.
func (k *kind) attempt(ctx context.Context, s snapshot, send *send, permit *limit.Permit) answer {
	var value any
	s, called, health := k.call(ctx, s, send, &value)
	permit.End(health)

	events := []rules.Event{called}
	if called.NeedsLookup() || called.Mismatch != "" {
		events = k.lookUpAnswer(context.WithoutCancel(ctx), s, called, send.value)
	}
	s, err := k.recordCall(ctx, s, events, func(settled *operation.Record) shown {
		r := shown{Record: settled}
		if bytes.Equal(r.Request, send.request) {
			r.request = asDecoded(k.flatRequest, send.value, r.Request)
		}
		if bytes.Equal(r.Result, called.Result) {
			r.result = value
		}
		return r
	})
	if err != nil {
		k.engine.log.Error("could not record a call; a reconciler will look it up",
			"id", s.ID, "kind", k.name, "verdict", called.Verdict.String(), "error", err)
		return answer{snapshot: s, madeHere: true, err: unresolved(err)}
	}
	if held := s.Notes.HeldDecline; held == operation.FromCancel || held != "" && len(events) == 1 {
		s, _, err = k.check(context.WithoutCancel(ctx), s, always)
	}
	a := k.conclude(ctx, s, err)
	if bytes.Equal(a.Result, called.Result) {
		a.value = value
	}
	a.madeHere = s.Owner == send.owner // Another caller may have taken over.
	return a
}

// lookUpAnswer follows a call's answer that settles nothing by itself with one
// lookup, and returns what to record of the two.
func (k *kind) lookUpAnswer(ctx context.Context, s snapshot, called rules.Finding, request any) []rules.Event {
	if called.Verdict == operation.Unknown {
		k.engine.log.Info("call ended without a clear answer", "id", s.ID, "kind", k.name, "reason", operation.Printable(called.Reason))
	}
	target := called.Target
	if operation.ValidateName("provider id", called.ProviderID) == nil {
		target.ProviderID = called.ProviderID
	}
	if !k.settings.Finds(target) {
		return []rules.Event{called}
	}
	found, err := k.askWithinLimit(ctx, operation.FromLookup, s, target, request)
	switch {
	case called.Mismatch != "":
		if err == nil && found.Mismatch == "" && k.adapter.matchesFilledIn(request, called.Result, found.Result) {
			called.Mismatch = ""
		}
		return []rules.Event{called}
	case err != nil && !called.StatusOnly:
		return []rules.Event{called}
	case err != nil:
		found = unanswered(s, target, err)
	}
	found.DuringSend, found.RetryAfter = false, max(found.RetryAfter, called.RetryAfter)
	return []rules.Event{called, found}
}

// call prepares and sends the call, unless it is too late or the caller has left.
// It also returns what the breaker should learn, and sets value as the adapter does.
func (k *kind) call(ctx context.Context, s snapshot, send *send, value *any) (_ snapshot, _ rules.Finding, health error) {
	own := s.Record
	if s.Status == operation.StatusPreparing {
		var failure *rules.Finding
		if s, failure, health = k.prepare(ctx, s, send); failure != nil {
			return s, *failure, health
		}
	}

	deadline := s.localDeadline()
	// The monotonic clock stands still while a machine is suspended, so the wall
	// clock gets a say too.
	if now := time.Now(); !now.Before(deadline) || !now.Round(0).Before(deadline.Round(0)) {
		return s, send.notSent(own, "the deadline passed"), limit.ErrNoCall
	}
	if ctx.Err() != nil {
		return s, send.notSent(own, "the caller left"), limit.ErrNoCall
	}
	callCtx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	called, decoded := k.adapter.ask(callCtx, operation.FromCall, s.Record, rules.TargetOf(s.Record), send.value)
	*value, called.Repeat = decoded, send.repeat
	return s, called, breakerNews[called.Health()]
}

var breakerNews = [...]error{
	rules.Healthy: nil, rules.BadRequest: limit.ErrNoCall, rules.TooFast: limit.ErrTooFast, rules.Unhealthy: limit.ErrUnhealthy,
}

// prepare runs the provider's Prepare and stores the handle. If that fails, it
// returns the finding that ends the attempt, and what the breaker should learn.
func (k *kind) prepare(ctx context.Context, s snapshot, send *send) (_ snapshot, _ *rules.Finding, health error) {
	own := s.Record
	fail := func(why string, health error) (snapshot, *rules.Finding, error) {
		failure := send.notSent(own, why)
		return s, &failure, health
	}
	prepareCtx, cancel := context.WithDeadline(ctx, s.localDeadline())
	handle, err := k.adapter.prepare(prepareCtx, own, send.value)
	cancel()
	switch {
	case ctx.Err() != nil:
		return fail("the caller left", limit.ErrNoCall)
	case errors.Is(err, operation.ErrInvalid):
		failure := send.notSent(own, "")
		failure.Verdict, failure.Reason = operation.Rejected, err.Error()+"; a changed request needs a new key"
		return s, &failure, limit.ErrNoCall
	case err != nil:
		failure, health := send.notSent(own, "preparing failed: "+err.Error()), limit.ErrUnhealthy
		failure.KeepReference = errors.Is(err, ErrNotSent)
		if errors.Is(err, operation.ErrNoEffect) {
			failure.Reason, health = "not sent: "+err.Error(), limit.ErrNoCall
		}
		return s, &failure, health
	}
	s, err = k.update(s, k.engine.config.WriteRetry, rules.Prepared{Owner: own.Owner, Handle: handle})
	switch {
	case errors.Is(err, operation.ErrRefused):
		return fail("the attempt ended while it was prepared", limit.ErrNoCall)
	case errors.Is(err, operation.ErrInvalid):
		return fail("preparing failed: "+reason(err), limit.ErrUnhealthy)
	case err != nil:
		return fail("the handle could not be stored", limit.ErrNoCall)
	}
	return s, nil, nil
}
