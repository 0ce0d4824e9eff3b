package engine

import (
	"context"
	"errors"

	"github.com/sekali-go/sekali/operation"
)

// urgency says whether a check asks the provider when no lookup is due.
type urgency bool

const (
	ifDue  urgency = false
	always urgency = true
)

// check brings a record up to date with the time and with the provider. It never
// sends the call. It also returns the lookup, if it made one.
func (k *kind) check(ctx context.Context, s snapshot, when urgency) (snapshot, *operation.Finding, error) {
	return k.checkWith(ctx, s, when, k.askWithinLimit)
}

type asker func(context.Context, operation.Source, snapshot, operation.Target, any) (operation.Finding, error)

func (k *kind) checkWith(ctx context.Context, s snapshot, when urgency, lookUp asker) (snapshot, *operation.Finding, error) {
	if err := s.CanLookUp(); err != nil {
		return s, nil, err
	}
	target, ok := k.lookupTarget(s, when)
	if !ok {
		s, err := k.update(s, shortRetry)
		return s, nil, err
	}
	request, ok := k.codec.DecodeRequest(s.Request, false)
	if !ok {
		s, err := k.update(s, shortRetry, operation.Undecodable{})
		return s, nil, err
	}
	found, err := lookUp(ctx, operation.FromLookup, s, target, request)
	if err != nil {
		return s, nil, err
	}
	if s, err = k.update(s, shortRetry, found); err != nil || !s.CloseDue(found, k.policy) {
		return s, &found, err
	}
	closed, err := k.askWithinLimit(ctx, operation.FromCancel, s, s.Target(), request)
	if err == nil {
		s, err = k.update(s, k.engine.config.WriteRetry, closed)
	}
	return s, &found, err
}

// lookupTarget returns the call that a check would look up now, if any.
func (k *kind) lookupTarget(s snapshot, when urgency) (operation.Target, bool) {
	now := s.now()
	current, _ := operation.Apply(s.Record, now, k.policy) // With no events, nothing is refused.
	target, ok := current.LookupTarget(now)
	return target, ok && (when == always || current.LookupDue(now, k.policy))
}

var errLookupsBusy = errors.New("the provider's lookups are at their limit")

// askWithinLimit is ask, after a bounded wait for the kind's limit on lookups.
func (k *kind) askWithinLimit(
	ctx context.Context, source operation.Source, s snapshot, target operation.Target, request any,
) (operation.Finding, error) {
	if k.lookups.PauseLeft() > k.lookupTimeout {
		return operation.Finding{}, errLookupsBusy
	}
	waitCtx, cancel := context.WithTimeoutCause(ctx, k.lookupTimeout, errLookupsBusy)
	defer cancel()
	if err := k.lookups.Wait(waitCtx); err != nil {
		return operation.Finding{}, err
	}
	defer k.lookups.Release()
	return k.ask(ctx, source, s, target, request)
}

// ask runs the provider's Lookup or Cancel, and returns at their deadline even
// if they do not. It fails only if ctx ends, which says nothing of the provider.
func (k *kind) ask(
	ctx context.Context, source operation.Source, s snapshot, target operation.Target, request any,
) (operation.Finding, error) {
	watchedCtx, watched := k.watchStep(ctx, string(source), s.Record)
	askCtx, cancel := context.WithTimeout(watchedCtx, k.lookupTimeout)
	defer cancel()
	startedAt := s.now()
	answered := make(chan operation.Finding, 1)
	go func() {
		found, _ := k.adapter.ask(askCtx, source, s.Record, target, request)
		answered <- found
	}()

	found := operation.Finding{Source: source, Target: target, Reason: "no answer in time"}
	select {
	case found = <-answered:
	case <-askCtx.Done():
	}
	watched.end(k, found.Verdict)
	if found.Verdict == operation.Unknown && ctx.Err() != nil {
		return found, context.Cause(ctx)
	}
	found.StartedAt = startedAt
	k.lookups.Pause(found.RetryAfter)
	return found, nil
}

// HintEffect is [Engine.Hint] for a webhook which says that the call under a
// reference took effect. If an earlier attempt made that call, it is the one that
// is looked up, with the handle that the webhook names, if any.
func (e *Engine) HintEffect(ctx context.Context, reference, handle string) error {
	id, err := e.Locate(ctx, reference)
	if err != nil {
		return err
	}
	_, err = e.change(ctx, id, func(k *kind, s snapshot) (snapshot, error) {
		return k.update(s, shortRetry, operation.Hint{Reference: reference, Handle: handle})
	})
	return err
}
