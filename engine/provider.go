package engine

import (
	"context"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Provider performs one kind of call, and can say afterwards what became of it.
// It may also implement [Preparer], [Canceler], [Validator], [Matcher] and
// [LookupLimiter]. Its methods run concurrently.
//
// A returned error and a panic both mean [operation.Unknown]. The text of an
// error is stored and logged, so keep secrets and payloads out of it.
type Provider[Req, Res any] interface {
	// Call sends the request once, under the attempt's reference. It must not
	// retry, and neither may any client or transport below it.
	Call(context.Context, Attempt[Req]) (Outcome[Res], error)
	// Lookup asks what became of the attempt. It must have no effect.
	Lookup(context.Context, Attempt[Req]) (Outcome[Res], error)
}

// Preparer is a provider that sets a call up in a step that moves no money.
type Preparer[Req any] interface {
	// Prepare returns a handle, which is stored before Call runs and comes with
	// every later step of the attempt. It is at most 4096 bytes of UTF-8 without
	// control characters. An error means no effect. One that matches
	// [operation.ErrInvalid] blames the request: Do's error then matches it too,
	// and the breaker ignores it.
	Prepare(context.Context, Attempt[Req]) (handle string, err error)
}

// Canceler is a provider that can close an attempt, so that a call which
// arrives late cannot take effect.
type Canceler[Req, Res any] interface {
	// Cancel says [operation.Closed] or [operation.Succeeded]; all else, its own
	// "not found" too, is unknown. It must never undo a success.
	Cancel(context.Context, Attempt[Req]) (Outcome[Res], error)
}

// Validator is a provider that can refuse a request before anything is stored.
type Validator[Req any] interface {
	Validate(Req) error
}

// Matcher is a provider that can tell whether what a lookup found is the
// payment that was asked for.
type Matcher[Req, Res any] interface {
	// Match returns an error that names the field that differs. The lookup then
	// settles nothing, and the operation is flagged as a conflict.
	Match(Req, Res) error
}

// LookupLimiter is a provider that knows how often it may be asked.
type LookupLimiter interface {
	LookupsPerSecond() float64
}

// Attempt is what a provider needs to make a call or to look one up.
type Attempt[Req any] struct {
	Key     operation.Key
	Subject string
	// Reference names the attempt at the provider. Send it with the call, and
	// search by it in a lookup. It is 39 characters: hex digits and one dash.
	Reference string
	Request   Req
	// Handle is what Prepare returned.
	Handle string
	// ProviderID is the provider's own id, once an outcome has named it.
	ProviderID string
}

// Outcome is what a provider reports. The zero value means unknown.
type Outcome[Res any] struct {
	Verdict operation.Verdict
	// Value is stored as JSON with a succeeded, declined or pending verdict.
	Value Res
	// ProviderID is the provider's own id for the payment.
	ProviderID string
	// Reason explains the verdict in a few words. It is stored and logged, so
	// keep secrets and payloads out of it.
	Reason string
	// Open marks a decline that someone could still turn into a success, as with
	// a payment that can be confirmed again. It is final only once the provider's
	// Cancel has closed the attempt.
	Open bool
	// Denied marks a lookup's decline that no Cancel could have caused. Any other,
	// once a Cancel has been tried, is taken for its work, and the key may try again.
	// With a Cancel's Closed, it says that the call had been declined first.
	Denied bool
	// RetryAfter is set when the provider asks to be left alone, as with a 429.
	// After a lookup, it holds back all of the kind's lookups, for a minute at most.
	RetryAfter time.Duration
}
