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
	"slices"
	"strconv"
	"strings"

	"github.com/sekali-go/sekali/engine/internal/codec"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// adapter is a provider with its types erased. Its methods do not panic.
type adapter interface {
	validate(request any) error
	prepare(ctx context.Context, r *operation.Record, request any) (string, error)
	// ask runs the provider's Call, Lookup or Cancel. It also returns the result's
	// value, if decoding the finding's Result is sure to give the same.
	ask(ctx context.Context, source operation.Source, r *operation.Record, target rules.Target, request any) (rules.Finding, any)
	matchesFilledIn(request any, called, found []byte) bool
}

type typedAdapter[Req, Res any] struct {
	kind     *kind
	provider Caller[Req, Res]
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
		reflect.TypeFor[Finder[Req, Res]](), reflect.TypeFor[Describer](), reflect.TypeFor[Provider[Req, Res]](),
	} {
		want := optional.Method(optional.NumMethod() - 1)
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

func newAttempt[Req any](r *operation.Record, target rules.Target, request any) Attempt[Req] {
	return Attempt[Req]{
		Key: r.Key, Subject: r.Subject, Request: as[Req](request),
		Reference: target.Reference, Handle: target.Handle, ProviderID: target.ProviderID, Closed: target.Closed,
		Refusals: r.Notes.Refusals,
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

// prepareError is the text of an error from Prepare, and the sentinels that it matched.
type prepareError struct {
	error
	marks []error
}

func (e prepareError) Unwrap() []error { return e.marks }

func (a typedAdapter[Req, Res]) prepare(ctx context.Context, r *operation.Record, request any) (handle string, err error) {
	ctx, watched := a.kind.watchStep(ctx, "prepare", r)
	err = a.kind.safely("Prepare", func() (err error) {
		if handle, err = as[Preparer[Req]](a.provider).Prepare(ctx, newAttempt[Req](r, rules.TargetOf(r), request)); err == nil {
			return nil
		}
		marks := []error{operation.ErrInvalid, operation.ErrNoEffect, ErrNotSent}
		return prepareError{flatten(err), slices.DeleteFunc(marks, func(mark error) bool { return !errors.Is(err, mark) })}
	})
	if err == nil {
		watched.end(a.kind, operation.Succeeded)
	} else {
		watched.end(a.kind, operation.NoEffect)
	}
	return handle, err
}

func (a typedAdapter[Req, Res]) ask(
	ctx context.Context, source operation.Source, r *operation.Record, target rules.Target, request any,
) (finding rules.Finding, value any) {
	var watched watchedStep
	if source == operation.FromCall { // The others are watched by kind.ask, which may not wait for them.
		ctx, watched = a.kind.watchStep(ctx, string(source), r)
	}
	err := a.kind.safely(string(source), func() error {
		attempt := newAttempt[Req](r, target, request)
		outcome, err := a.step(source, target)(ctx, attempt)
		finding = rules.Finding{ProviderID: outcome.ProviderID, RetryAfter: outcome.RetryAfter, HTTPStatus: outcome.HTTPStatus}
		if err != nil {
			return flatten(err)
		}
		if raw, ok := any(&outcome.Value).(*json.RawMessage); ok && len(*raw) == 0 {
			*raw = nil // An empty body is no JSON, and is stored as null.
		}
		v := outcome.Verdict
		took := rules.Took(v)
		if took || v == operation.Declined || v == operation.Rejected || outcome.Denied {
			var boxed any = outcome.Value
			if finding.Result, err = a.kind.codec.Encode("result", boxed); err != nil {
				return err
			}
			value = asDecoded(a.kind.flatResult, boxed, finding.Result)
		}
		if took && !r.Notes.Tombstone {
			finding.Mismatch = a.mismatch(source, attempt.Request, outcome.Value)
		}
		finding.Verdict, finding.Reason, finding.Conflict, finding.Handle = v, outcome.Reason, outcome.Conflict, outcome.Handle
		finding.StatusOnly, finding.Open, finding.Denied = outcome.StatusOnly, outcome.Open, outcome.Denied
		finding.Hold, finding.Returned, finding.KeepReference = outcome.Hold, outcome.Returned, outcome.KeepReference
		return nil
	})
	if err != nil {
		finding.Result, finding.Reason, finding.Failed = nil, reason(err), true
	}
	watched.end(a.kind, finding.Verdict)
	finding.Source, finding.Target = source, target
	return finding, value
}

// mismatch says how an answer differs from the request. A call's answer may lack
// the fields that are compared.
func (a typedAdapter[Req, Res]) mismatch(source operation.Source, request Req, value Res) string {
	matcher, ok := a.provider.(Matcher[Req, Res])
	if !ok {
		return ""
	}
	err := matcher.Match(request, value)
	if err == nil || source == operation.FromCall && (errors.Is(err, ErrFieldMissing) || reflect.ValueOf(&value).Elem().IsZero()) {
		return ""
	}
	return cmp.Or(reason(err), "no reason given")
}

// matchesFilledIn reports whether a call's answer fails Match only for fields that it
// leaves at zero, by taking those from what a lookup found. In a struct, nothing else
// tells a missing amount from a wrong one.
func (a typedAdapter[Req, Res]) matchesFilledIn(request any, called, found []byte) bool {
	value, ok := codec.Decode[Res](called, false)
	full, fullOK := codec.Decode[Res](found, false)
	to, from := reflect.Indirect(reflect.ValueOf(&value).Elem()), reflect.Indirect(reflect.ValueOf(full))
	if !ok || !fullOK || to.Kind() != reflect.Struct || from.Kind() != reflect.Struct {
		return false
	}
	for i := range to.NumField() {
		if field := to.Field(i); field.CanSet() && field.IsZero() {
			field.Set(from.Field(i))
		}
	}
	return a.kind.safely("Match", func() error { return as[Matcher[Req, Res]](a.provider).Match(as[Req](request), value) }) == nil
}

func (a typedAdapter[Req, Res]) step(source operation.Source, target rules.Target) func(context.Context, Attempt[Req]) (Outcome[Res], error) {
	if source == operation.FromCall {
		return a.provider.Call
	}
	if source == operation.FromCancel {
		return as[Canceler[Req, Res]](a.provider).Cancel
	}
	if finder, ok := a.provider.(Finder[Req, Res]); ok && target.Forgotten {
		return finder.FindByReference
	}
	return as[Provider[Req, Res]](a.provider).Lookup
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

// asDecoded returns value if its payload would decode to the same, and otherwise nil.
func asDecoded(flat bool, value any, payload []byte) any {
	if !flat || bytes.Contains(payload, []byte(`\ufffd`)) { // That stands for a byte that is not UTF-8.
		return nil
	}
	return value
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
