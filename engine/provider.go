package engine

import (
	"context"
	"errors"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Caller performs one kind of call. Most are a [Provider] too. It may also
// implement [Preparer], [Canceler], [Finder], [Validator], [Matcher],
// [LookupLimiter] and [Describer]. Its methods run concurrently.
//
// A returned error and a panic both mean [operation.Unknown]. The text of an
// error is stored and logged, so keep secrets and payloads out of it.
type Caller[Req, Res any] interface {
	// Call sends the request once, under the attempt's reference. It must not
	// retry, and neither may any client or transport below it.
	Call(context.Context, Attempt[Req]) (Outcome[Res], error)
}

// Provider is a [Caller] that can say afterwards what became of a call.
type Provider[Req, Res any] interface {
	Caller[Req, Res]
	// Lookup asks what became of the attempt. It must have no effect.
	Lookup(context.Context, Attempt[Req]) (Outcome[Res], error)
}

// Preparer is a provider that sets a call up in a step that moves no money.
type Preparer[Req any] interface {
	// Prepare returns a handle, which is stored before Call runs and comes with
	// every later step of the attempt. It is at most 4096 bytes of UTF-8 without
	// control characters.
	//
	// An error means no effect, and counts against the breaker, except for two. One
	// that matches [operation.ErrInvalid] rejects the request for good, so the
	// operation is declined. One that matches [operation.ErrNoEffect] says "not yet".
	// Wrap [ErrNotSent] if nothing left the process.
	Prepare(context.Context, Attempt[Req]) (handle string, err error)
}

// ErrNotSent marks an error of Prepare before which nothing left the process.
// The next attempt then keeps the reference.
var ErrNotSent = errors.New("not sent")

// Canceler is a provider that can close an attempt, so that a call which
// arrives late cannot take effect.
type Canceler[Req, Res any] interface {
	// Cancel says [operation.Closed] or [operation.Succeeded]; all else, its own
	// "not found" too, is unknown. It must never undo a success.
	Cancel(context.Context, Attempt[Req]) (Outcome[Res], error)
}

// Finder is a provider whose Lookup needs a handle, and which has another way to
// find a call that the database has forgotten. A [Preparer] needs it to survive a restore.
type Finder[Req, Res any] interface {
	// FindByReference is Lookup with no Handle and no ProviderID. It sets the
	// outcome's Handle to what Prepare returned for the call that it finds. For an
	// attempt that is Closed, the engine still has that.
	FindByReference(context.Context, Attempt[Req]) (Outcome[Res], error)
}

// Validator is a provider that can refuse a request before anything is stored.
type Validator[Req any] interface {
	Validate(Req) error
}

// Matcher is a provider that can tell whether an answer is about the payment
// that was asked for.
type Matcher[Req, Res any] interface {
	// Match returns an error that names the field that differs. The call's answer
	// or the lookup then settles nothing, and the operation is flagged as a
	// conflict. Wrap [ErrFieldMissing] if the answer lacks the field.
	Match(Req, Res) error
}

// ErrFieldMissing marks an error of Match about a field that the answer lacks.
// A call's answer may lack it, and a lookup's may not.
var ErrFieldMissing = errors.New("the answer lacks a field")

// LookupLimiter is a provider that knows how often it may be asked.
type LookupLimiter interface {
	LookupsPerSecond() float64
}

// Describer is a provider that differs from the usual one. Traits is called once,
// when the kind is registered.
type Describer interface {
	Traits() Traits
}

// Traits say what a provider can do and what it needs. The zero value suits most.
type Traits struct {
	// Lookup says what Lookup needs. A provider without the method has [LookupNever].
	Lookup LookupBy
	// NoAbsent says that Lookup cannot tell a call that the provider lacks from a
	// lookup that failed, and so never says [operation.Absent].
	NoAbsent bool
	// RetiresUnseen says that a call can have no effect, use up its reference and leave
	// nothing for Lookup to find, under an HTTP status other than 401, 403, 429 and 503.
	// A recovery then looks up [Kind.MaxAttempts] references of each key, and not two.
	RetiresUnseen bool
	// Recheck, if set, is a time after a success at which the call is looked up again,
	// beside those of [Kind.Recheck]. It is for a success that a race can undo.
	Recheck time.Duration
	// Destination names the endpoint and the credential. A call is not repeated
	// once it has changed. Only a salted hash of it is stored.
	Destination string
	// Reference is the form of reference that the provider accepts.
	Reference operation.ReferenceForm
}

// LookupBy says what a provider finds a call by.
type LookupBy uint8

// The ways to find a call. With the last two, a kind needs ResendWithin or AtMostOnce.
const (
	// LookupByReference finds a call whose answer was lost.
	LookupByReference LookupBy = iota
	// LookupByProviderID runs only once an outcome has named the provider's id.
	LookupByProviderID
	// LookupNever does not run.
	LookupNever
)

// Attempt is what a provider needs to make a call or to look one up.
type Attempt[Req any] struct {
	Key     operation.Key
	Subject string
	// Reference names the attempt at the provider. Send it with the call, and
	// search by it in a lookup. It is 39 characters, hex digits and one dash,
	// unless [Traits] ask for another form.
	Reference string
	Request   Req
	// Handle is what Prepare returned.
	Handle string
	// ProviderID is the provider's own id, once an outcome has named it.
	ProviderID string
	// Refusals counts the earlier calls under this reference that were answered with
	// an HTTP status and [Outcome.KeepReference]. Add it to the idempotency key of a
	// provider that replays its refusals.
	Refusals int
	// Closed says that the attempt is known to have ended unpaid. It helps a Lookup
	// that cannot ask whether a payment page is still open.
	Closed bool
}

// Outcome is what a provider reports. The zero value means unknown.
type Outcome[Res any] struct {
	Verdict operation.Verdict
	// Value is stored as JSON with a succeeded, declined, rejected or pending
	// verdict, and with a reversed one if the success was never seen.
	Value Res
	// ProviderID is the provider's own id for the payment.
	ProviderID string
	// Handle is set by FindByReference.
	Handle string
	// Reason explains the verdict in a few words. It is stored and logged, so
	// keep secrets and payloads out of it.
	Reason string
	// Conflict, if set, says how the answer contradicts itself, as when two live
	// payments carry the reference. It settles nothing, and flags the operation.
	Conflict string

	// HTTPStatus is the status of the provider's answer, if one came. Set it beside
	// an error too: a 401, a 429 and a 500 each have rules of their own.
	HTTPStatus int
	// StatusOnly marks a call's refusal that rests on its status code alone. The
	// code could mean "duplicate reference", so a lookup decides first.
	StatusOnly bool
	// RetryAfter is set when the provider asks to be left alone, as with a 429.
	// After a lookup, it holds back all of the kind's lookups, for a minute at most.
	RetryAfter time.Duration

	// Open marks a decline that someone could still turn into a success, as with
	// a payment that can be confirmed again. It is final only once the provider's
	// Cancel has closed the attempt.
	Open bool
	// Denied marks a lookup's decline that no Cancel could have caused. Any other,
	// once a Cancel has been tried, is taken for its work, and the key may try again.
	// With a Cancel's Closed, it says that the call had been declined first.
	Denied bool
	// Hold marks a pending call that waits for you, such as an authorization that
	// you will capture. The kind's CancelAfter leaves it alone.
	Hold bool
	// Returned marks a reversal in which all the money came back because the call
	// failed after all. It is a decline if the success was never seen.
	Returned bool
	// KeepReference marks a no-effect whose retry uses the same reference, because
	// nothing left the process or because the provider asks for that.
	KeepReference bool
}
