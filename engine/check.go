package engine

import (
	"context"
	"errors"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/rules"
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
func (k *kind) check(ctx context.Context, s snapshot, when urgency) (snapshot, *rules.Finding, error) {
	return k.checkWith(ctx, s, when, k.askWithinLimit)
}

type asker func(context.Context, operation.Source, snapshot, rules.Target, any) (rules.Finding, error)

func (k *kind) checkWith(ctx context.Context, s snapshot, when urgency, lookUp asker) (snapshot, *rules.Finding, error) {
	if err := rules.CanLookUp(s.Record); err != nil {
		return s, nil, err
	}
	target, step := k.checkStep(s, when)
	if step == onlyAdvance {
		s, err := k.update(s, shortRetry)
		return s, nil, err
	}
	request, ok := k.storedRequest(s.Record)
	if !ok {
		s, err := k.update(s, shortRetry, rules.Undecodable{})
		return s, nil, err
	}
	if step == searchFirst {
		search, err := k.search(ctx, s, request)
		if err == nil {
			s, err = k.update(s, shortRetry, search)
		}
		if err != nil || !rules.LookupFollowsSearch(s.Record, s.now(), k.policy()) {
			return s, nil, err
		}
		target = rules.TargetOf(s.Record)
	}
	found, err := lookUp(ctx, operation.FromLookup, s, target, request)
	if err != nil {
		return s, nil, err
	}
	if s, err = k.update(s, shortRetry, found); err != nil || !rules.CloseDue(s.Record, found, k.policy()) {
		return s, &found, err
	}
	closed, err := k.askWithinLimit(ctx, operation.FromCancel, s, rules.TargetOf(s.Record), request)
	if err == nil {
		s, err = k.update(s, k.engine.config.WriteRetry, closed)
	}
	return s, &found, err
}

// checkStep is what a check begins with.
type checkStep uint8

const (
	onlyAdvance checkStep = iota
	lookUpTarget
	searchFirst
)

// checkStep returns what a check would do now, and the call that it would look up.
func (k *kind) checkStep(s snapshot, when urgency) (rules.Target, checkStep) {
	now, policy := s.now(), k.policy()
	current, _ := rules.Apply(s.Record, now, policy) // With no events, nothing is refused.
	target, called := rules.LookupTarget(current, now)
	switch {
	case when == ifDue && !rules.LookupDue(current, now, policy):
	case rules.MustLookFirst(current, policy) && !current.InProgress(now):
		return target, searchFirst
	case called:
		return target, lookUpTarget
	}
	return target, onlyAdvance
}

// storedRequest returns the request that a lookup is given. A key that was cancelled
// before any came has an empty one.
func (k *kind) storedRequest(r *operation.Record) (any, bool) {
	if !r.Notes.Tombstone {
		return k.codec.DecodeRequest(r.Request, false)
	}
	if empty, ok := k.codec.DecodeRequest([]byte("{}"), false); ok {
		return empty, true
	}
	return k.codec.DecodeRequest([]byte("null"), false)
}

// search asks the provider for the calls that the database may have forgotten.
func (k *kind) search(ctx context.Context, s snapshot, request any) (*rules.Search, error) {
	search := rules.NewSearch(s.Record, s.now(), k.policy())
	for target, more := search.Next(); more; target, more = search.Next() {
		found, err := k.askWithinLimit(ctx, operation.FromLookup, s, target, request)
		if err != nil {
			return nil, err
		}
		search.Add(found)
	}
	return search, nil
}

// unanswered is the finding of a lookup that could not be made.
func unanswered(s snapshot, target rules.Target, why error) rules.Finding {
	return rules.Finding{Source: operation.FromLookup, Target: target, StartedAt: s.now(), Failed: true, Reason: why.Error()}
}

var errLookupsBusy = errors.New("the provider's lookups are at their limit")

// askWithinLimit is ask, after a bounded wait for the kind's limit on lookups.
func (k *kind) askWithinLimit(
	ctx context.Context, source operation.Source, s snapshot, target rules.Target, request any,
) (rules.Finding, error) {
	if k.lookups.PauseLeft() > k.lookupTimeout {
		return rules.Finding{}, errLookupsBusy
	}
	waitCtx, cancel := context.WithTimeoutCause(ctx, k.lookupTimeout, errLookupsBusy)
	defer cancel()
	if err := k.lookups.Wait(waitCtx, limit.Taker{Owner: k.owner(s.Key.Scope)}); err != nil {
		return rules.Finding{}, err
	}
	defer k.lookups.Release()
	return k.ask(ctx, source, s, target, request)
}

// ask runs the provider's Lookup or Cancel, and returns at their deadline even
// if they do not. It fails only if ctx ends, which says nothing of the provider.
func (k *kind) ask(
	ctx context.Context, source operation.Source, s snapshot, target rules.Target, request any,
) (rules.Finding, error) {
	if source == operation.FromLookup && !k.settings.Finds(target) {
		return rules.Finding{Source: source, Target: target, StartedAt: s.now(), Reason: "the provider has no lookup for this call"}, nil
	}
	watchedCtx, watched := k.watchStep(ctx, string(source), s.Record)
	askCtx, cancel := context.WithTimeout(watchedCtx, k.lookupTimeout)
	defer cancel()
	startedAt := s.now()
	answered := make(chan rules.Finding, 1)
	go func() {
		found, _ := k.adapter.ask(askCtx, source, s.Record, target, request)
		answered <- found
	}()

	found := rules.Finding{Source: source, Target: target, Failed: true, Reason: "no answer in time"}
	select {
	case found = <-answered:
	case <-askCtx.Done():
	}
	watched.end(k, found.Verdict)
	if found.Verdict == operation.Unknown && ctx.Err() != nil {
		return found, context.Cause(ctx)
	}
	found.StartedAt, found.DuringSend = startedAt, s.InProgress(startedAt)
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
		return k.update(s, shortRetry, rules.Hint{Reference: reference, Handle: handle})
	})
	return err
}
