package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/operation"
)

// errBadRequest tells a breaker that the request was at fault, and not the provider.
var errBadRequest = fmt.Errorf("%w: the request was refused", limit.ErrNoCall)

// attempt takes an attempt that this process has won to its end. It is the only
// place that calls a provider. Once the call has begun, ctx no longer ends it.
func (k *kind) attempt(ctx context.Context, s snapshot, request any, permit *limit.Permit) answer {
	var value any
	s, called, health := k.call(ctx, s, request, &value)
	permit.End(health)

	events := []operation.Event{called}
	if called.Verdict == operation.Unknown {
		k.engine.log.Info("call ended without a clear answer", "id", s.ID, "kind", k.name, "reason", operation.Printable(called.Reason))
		target := called.Target
		if operation.ValidateName("provider id", called.ProviderID) == nil {
			target.ProviderID = called.ProviderID
		}
		if found, err := k.askWithinLimit(context.WithoutCancel(ctx), operation.FromLookup, s, target, request); err == nil {
			events = append(events, found)
		}
	}

	s, err := k.update(s, k.engine.config.WriteRetry, events...) // Commit 2.
	if err != nil {
		k.engine.log.Error("could not record a call; a reconciler will look it up",
			"id", s.ID, "kind", k.name, "verdict", called.Verdict.String(), "error", err)
		return answer{snapshot: s, madeHere: true, err: unresolved(err)}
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
	a.madeHere = s.Owner == called.Target.Owner // Another caller may have taken over.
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
			return s, notSent(own, "the caller left"), limit.ErrNoCall
		}
		if _, refused := errors.AsType[refusedRequest](err); refused {
			// One client's bad requests must not open the breaker for all.
			return s, notSent(own, reason(err)), errBadRequest
		} else if err != nil {
			return s, notSent(own, "preparing failed: "+reason(err)), limit.ErrUnhealthy
		}
		s, err = k.update(s, k.engine.config.WriteRetry, operation.Prepared{Owner: own.Owner, Handle: handle})
		switch {
		case errors.Is(err, operation.ErrRefused):
			return s, notSent(own, "the attempt ended while it was prepared"), limit.ErrNoCall
		case errors.Is(err, operation.ErrInvalid):
			return s, notSent(own, "preparing failed: "+reason(err)), limit.ErrUnhealthy
		case err != nil:
			return s, notSent(own, "the handle could not be stored"), limit.ErrNoCall
		}
	}

	deadline := s.localDeadline()
	// The monotonic clock stands still while a machine is suspended, so the wall
	// clock gets a say too.
	if now := time.Now(); !now.Before(deadline) || !now.Round(0).Before(deadline.Round(0)) {
		return s, notSent(own, "the deadline passed"), limit.ErrNoCall
	}
	if ctx.Err() != nil {
		return s, notSent(own, "the caller left"), limit.ErrNoCall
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
	return s, called, limit.ErrUnhealthy
}

// adapter is a provider with its types erased. Its methods do not panic.
type adapter interface {
	validate(request any) error
	prepare(ctx context.Context, r *operation.Record, request any) (string, error)
	// ask runs the provider's Call, Lookup or Cancel. It also returns the result's
	// value, if decoding the finding's Result is sure to give the same.
	ask(ctx context.Context, source operation.Source, r *operation.Record, target operation.Target, request any) (operation.Finding, any)
}

type typedAdapter[Req, Res any] struct {
	kind     *kind
	provider Caller[Req, Res]
	flat     bool // Whether Res survives JSON.
}

// checkProvider refuses an optional method that would be ignored.
func checkProvider[Req, Res any](provider Caller[Req, Res]) error {
	if provider == nil {
		return errors.New("it needs a Provider")
	}
	t := reflect.TypeOf(provider)
	named := t
	if t.Kind() != reflect.Pointer {
		named = reflect.PointerTo(t)
	}
	for _, optional := range []reflect.Type{
		reflect.TypeFor[Preparer[Req]](), reflect.TypeFor[Canceler[Req, Res]](), reflect.TypeFor[Validator[Req]](),
		reflect.TypeFor[Matcher[Req, Res]](), reflect.TypeFor[LookupLimiter](),
	} {
		want := optional.Method(0)
		if _, has := named.MethodByName(want.Name); !has || t.Implements(optional) {
			continue
		}
		if named.Implements(optional) {
			return fmt.Errorf("the provider's %s has a pointer receiver, so pass a %s", want.Name, named)
		}
		return fmt.Errorf("the provider's %s would be ignored: it has to be a %s", want.Name, want.Type)
	}
	return nil
}

// as is a type assertion that also takes the nil that a nil interface becomes.
func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

func newAttempt[Req any](r *operation.Record, target operation.Target, request any) Attempt[Req] {
	return Attempt[Req]{
		Key: r.Key, Subject: r.Subject, Request: as[Req](request),
		Reference: target.Reference, Handle: target.Handle, ProviderID: target.ProviderID,
	}
}

func (a typedAdapter[Req, Res]) validate(request any) error {
	validator, ok := a.provider.(Validator[Req])
	if !ok {
		return nil
	}
	if err := a.kind.safely("Validate", func() error { return validator.Validate(as[Req](request)) }); err != nil {
		return fmt.Errorf("%w request: %w", operation.ErrInvalid, err)
	}
	return nil
}

// refusedRequest is a preparation that failed over its request, with the provider well.
type refusedRequest struct{ error }

func (e refusedRequest) Unwrap() []error { return []error{e.error, operation.ErrInvalid} }

func (a typedAdapter[Req, Res]) prepare(ctx context.Context, r *operation.Record, request any) (handle string, err error) {
	ctx, watched := a.kind.watchStep(ctx, "prepare", r)
	err = a.kind.safely("Prepare", func() (err error) {
		handle, err = as[Preparer[Req]](a.provider).Prepare(ctx, newAttempt[Req](r, r.Target(), request))
		if errors.Is(err, operation.ErrInvalid) {
			return refusedRequest{flatten(err)}
		}
		return flatten(err)
	})
	if err == nil {
		watched.end(a.kind, operation.Succeeded)
	} else {
		watched.end(a.kind, operation.NoEffect)
	}
	return handle, err
}

func (a typedAdapter[Req, Res]) ask(
	ctx context.Context, source operation.Source, r *operation.Record, target operation.Target, request any,
) (finding operation.Finding, value any) {
	var watched watchedStep
	if source == operation.FromCall { // The others are watched by kind.ask, which may not wait for them.
		ctx, watched = a.kind.watchStep(ctx, string(source), r)
	}
	err := a.kind.safely(string(source), func() error {
		attempt := newAttempt[Req](r, target, request)
		outcome, err := a.step(source)(ctx, attempt)
		finding = operation.Finding{ProviderID: outcome.ProviderID, RetryAfter: outcome.RetryAfter}
		if err != nil {
			return flatten(err)
		}
		if raw, ok := any(&outcome.Value).(*json.RawMessage); ok && len(*raw) == 0 {
			*raw = nil // An empty body is no JSON, and is stored as null.
		}
		took := outcome.Verdict == operation.Succeeded || outcome.Verdict == operation.Pending
		if took || outcome.Verdict == operation.Declined || outcome.Denied {
			var boxed any = outcome.Value
			if finding.Result, err = a.kind.codec.Encode("result", boxed); err != nil {
				return err
			}
			if a.flat && !bytes.Contains(finding.Result, []byte(`\ufffd`)) { // That stands for a byte that is not UTF-8.
				value = boxed
			}
		}
		if matcher, ok := a.provider.(Matcher[Req, Res]); ok && took && source != operation.FromCall {
			if err := matcher.Match(attempt.Request, outcome.Value); err != nil {
				finding.Mismatch = cmp.Or(reason(err), "no reason given")
			}
		}
		finding.Verdict, finding.Reason = outcome.Verdict, outcome.Reason
		finding.Open, finding.Denied = outcome.Open, outcome.Denied
		return nil
	})
	if err != nil {
		finding.Result, finding.Reason = nil, reason(err)
	}
	watched.end(a.kind, finding.Verdict)
	finding.Source, finding.Target = source, target
	return finding, value
}

func (a typedAdapter[Req, Res]) step(source operation.Source) func(context.Context, Attempt[Req]) (Outcome[Res], error) {
	switch source {
	case operation.FromCall:
		return a.provider.Call
	case operation.FromCancel:
		return as[Canceler[Req, Res]](a.provider).Cancel
	default:
		return as[Provider[Req, Res]](a.provider).Lookup
	}
}

// reason returns an error's text, less any URL that net/http put there, which
// may hold a secret.
func reason(err error) string {
	text := err.Error()
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		text = strings.ReplaceAll(text, " "+strconv.Quote(urlErr.URL), "")
	}
	return operation.Printable(text)
}

// flatten keeps only the reason of a provider's error. Call it inside safely: an
// error's own methods can panic, as those of a nil pointer do.
func flatten(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(reason(err))
}

// safely turns a panic in a user's code into an error. A panic's value may hold
// a payload, so only the runtime's own are quoted.
func (k *kind) safely(step string, run func() error) (err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		err = fmt.Errorf("%s panicked with a %T", step, value)
		if fault, ok := value.(runtime.Error); ok {
			err = fmt.Errorf("%s panicked: %w", step, fault)
		}
		k.engine.log.Error("panic", "kind", k.name, "error", err, "stack", string(debug.Stack()))
	}()
	return run()
}

// survivesJSON reports whether every value of a type comes back from JSON as it
// went in, if its text is UTF-8. The first caller can then have the provider's own
// value, which spares a tenth of a Do and is what a replay will decode.
func survivesJSON(t reflect.Type) bool {
	if reflect.PointerTo(t).NumMethod() > 0 { // It may encode itself.
		return false
	}
	switch t.Kind() {
	case reflect.Bool, reflect.String,
		reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return true
	case reflect.Struct:
		seen := map[string]bool{}
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" {
				name = field.Name
			}
			if name = strings.ToLower(name); !field.IsExported() || field.Anonymous || name == "-" || seen[name] || !survivesJSON(field.Type) {
				return false
			}
			seen[name] = true
		}
		return true
	default:
		return false
	}
}
