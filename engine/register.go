package engine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine/internal/codec"
	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/fingerprint"
	"github.com/sekali-go/sekali/internal/inprocess"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Register adds a kind to the engine and returns the handle that runs it.
// Register every kind in each process that reconciles it.
func Register[Req, Res any](e *Engine, config Kind[Req, Res]) (*Handle[Req, Res], error) {
	k, err := newKind(e, config)
	if err == nil {
		err = connect(k, config)
	}
	if err == nil {
		err = e.add(k)
	}
	if err != nil {
		return nil, fmt.Errorf("kind %q: %w", config.Name, err)
	}
	return &Handle[Req, Res]{kind: k}, nil
}

// Validate reports what [Register] would refuse about the kind, with no engine or
// store. It cannot tell whether a name is taken, or whether a hook fits the store.
func (c Kind[Req, Res]) Validate() error {
	c.OnSettled, c.OnPending, c.OnReversed, c.OnReview = nil, nil, nil, nil
	k, err := newKind(new(Engine), c)
	if err != nil {
		return err
	}
	return connect(k, c)
}

// newKind checks and takes what a kind has even without a provider.
func newKind[Req, Res any](e *Engine, c Kind[Req, Res]) (*kind, error) {
	k := &kind{
		engine: e, name: c.Name, names: append([]string{c.Name}, c.Aliases...),
		retention: c.Retention, ignore: slices.Clone(c.Ignore),
		codec:       codec.New[Req, Res](e.config.MaxPayloadBytes),
		flatRequest: survivesJSON(reflect.TypeFor[Req]()), flatResult: survivesJSON(reflect.TypeFor[Res]()),
		settings: rules.Policy{
			ResendWithin: c.ResendWithin, Recheck: slices.Clone(c.Recheck),
			Timeout: c.Timeout, AbsentAfter: c.AbsentAfter, CancelAfter: c.CancelAfter,
			ReviewAfter: e.config.ReviewAfter, ReviewPendingAfter: e.config.ReviewPendingAfter,
			MinBackoff: c.Backoff.Min, MaxBackoff: c.Backoff.Max, MaxAttempts: c.MaxAttempts,
		},
	}
	p := &k.settings
	errs := []error{
		setDefault("Timeout", &p.Timeout, 30*time.Second),
		setDefault("AbsentAfter", &p.AbsentAfter, 0),
		setDefault("CancelAfter", &p.CancelAfter, 0),
		setDefault("MaxAttempts", &p.MaxAttempts, 20),
		setDefault("Backoff.Max", &p.MaxBackoff, max(time.Hour, p.MinBackoff)),
		setDefault("Backoff.Min", &p.MinBackoff, min(time.Second, p.MaxBackoff.Abs())),
		codec.CheckStorable[Req](),
		fingerprint.ValidateIgnore(c.Ignore),
	}
	if p.MinBackoff > p.MaxBackoff {
		errs = append(errs, errors.New("Backoff.Min is over Backoff.Max"))
	}
	if c.Retention <= 0 {
		errs = append(errs, errors.New("it needs a Retention: how long answers are replayed, or operation.Forever"))
	}
	if c.Retention != operation.Forever && c.Retention > longest || max(p.Timeout, p.AbsentAfter, p.CancelAfter, p.MaxBackoff) > longest {
		errs = append(errs, errors.New("a duration is over 100 years"))
	}
	for _, name := range k.names {
		errs = append(errs, operation.ValidateName("name", name))
	}
	return k, errors.Join(errs...)
}

// longest keeps sums of times and durations far from overflow.
const longest = 100 * 365 * 24 * time.Hour

// connect gives a kind its provider, the guards around it, and its hooks.
func connect[Req, Res any](k *kind, c Kind[Req, Res]) error {
	if err := checkProvider(c.Provider); err != nil {
		return err
	}
	describe(&k.settings, c.Provider)
	k.settings.Hooks = k.hooksFor
	_, k.runsHandler = c.Provider.(inprocess.Handler)
	var lookupRate float64
	if limiter, ok := c.Provider.(LookupLimiter); ok {
		lookupRate = limiter.LookupsPerSecond()
	}
	k.limitSettings = limitSettings{c.LimitGroup, c.Limit, c.Breaker}
	err := errors.Join(
		checkLostAnswers(&k.settings, c.AtMostOnce),
		c.Breaker.complete(),
		setDefault("Limit.PerSecond", &c.Limit.PerSecond, 0),
		setDefault("Limit.InFlight", &c.Limit.InFlight, 0),
		setDefault("Lookups.InFlight", &c.Lookups.InFlight, 32),
		setDefault("Lookups.PerSecond", &c.Lookups.PerSecond, lookupRate),
		setDefault("Lookups.Timeout", &c.Lookups.Timeout, min(10*time.Second, k.settings.Timeout)),
		addHook(k, "OnSettled", operation.HookSettled, c.OnSettled),
		addHook(k, "OnPending", operation.HookPending, c.OnPending),
		addHook(k, "OnReversed", operation.HookReversed, c.OnReversed),
		addHook(k, "OnReview", operation.HookReview, c.OnReview),
	)
	if err != nil {
		return err
	}
	if c.Lookups.Timeout > longest {
		return errors.New("Lookups.Timeout is over 100 years")
	}
	k.addNotifier()
	k.adapter = typedAdapter[Req, Res]{kind: k, provider: c.Provider}
	k.limits = limit.New(limit.Rate(c.Limit), limit.Breaker(c.Breaker), func(state string) {
		k.engine.log.Warn("breaker changed", "kind", k.name, "state", state)
	})
	k.lookups = limit.NewLimiter(c.Lookups.PerSecond, c.Lookups.InFlight)
	k.lookupTimeout = c.Lookups.Timeout
	k.submitted = make(chan struct{}, 1)
	return nil
}

// describe tells the rules what the provider can do.
func describe[Req, Res any](p *rules.Policy, provider Caller[Req, Res]) {
	var traits Traits
	if describer, ok := provider.(Describer); ok {
		traits = describer.Traits()
	}
	if _, ok := provider.(Provider[Req, Res]); !ok {
		traits.Lookup = LookupNever
	}
	_, finds := provider.(Finder[Req, Res])
	_, p.Prepares = provider.(Preparer[Req])
	_, p.Closes = provider.(Canceler[Req, Res])
	if handler, ok := provider.(inprocess.Handler); ok {
		p.Resumable = handler.Resumable()
	}
	p.NoLookup, p.Follows, p.NoAbsent = traits.Lookup != LookupByReference, traits.Lookup == LookupByProviderID, traits.NoAbsent
	p.LooksFirst = !p.NoLookup && (finds || !p.Prepares)
	p.Destination, p.ReferenceForm, p.RetiresUnseen = traits.Destination, traits.Reference, traits.RetiresUnseen
	if traits.Recheck > 0 {
		p.Recheck = append(p.Recheck, traits.Recheck)
	}
}

// maxRechecks bounds [Kind.Recheck], which every committed record carries.
const maxRechecks = 16

// checkLostAnswers refuses a kind that does not say what becomes of a call with no
// answer, or whose settings do not fit its provider.
func checkLostAnswers(p *rules.Policy, atMostOnce bool) error {
	switch form := p.ReferenceForm; {
	case p.NoLookup && p.ResendWithin == 0 && !atMostOnce:
		return errors.New("its provider cannot look a call up by its reference, so it needs ResendWithin " +
			"(if the provider de-duplicates by key) or AtMostOnce (to leave a lost call to a person)")
	case p.ResendWithin != 0 && atMostOnce:
		return errors.New("ResendWithin and AtMostOnce contradict each other")
	case p.AbsentAfter > 0 && (p.NoLookup || atMostOnce):
		return errors.New("AbsentAfter needs a lookup by reference, and contradicts AtMostOnce")
	case p.ResendWithin != 0 && p.ResendWithin/2 <= p.Timeout:
		return fmt.Errorf("ResendWithin has to be over twice the Timeout of %s, since a repeat ends in the window's first half", p.Timeout)
	case len(p.Recheck) > 0 && p.NoLookup && !p.Follows:
		return errors.New("its Recheck needs a provider with a lookup")
	case len(p.Recheck) > maxRechecks || slices.ContainsFunc(p.Recheck, func(d time.Duration) bool { return d <= 0 || d > longest }):
		return fmt.Errorf("its Recheck takes up to %d times, each above zero and under 100 years", maxRechecks)
	case form != "" && form != operation.ReferenceUUID && form != operation.ReferenceShort:
		return fmt.Errorf("its provider asks for the unknown form of reference %q", form)
	}
	return nil
}

func (e *Engine) add(k *kind) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range k.names {
		if e.kinds[name] != nil {
			return fmt.Errorf("the name %q is registered already", name)
		}
	}
	if err := k.joinLimitGroup(); err != nil {
		return err
	}
	for _, name := range k.names {
		e.kinds[name] = k
	}
	return nil
}
