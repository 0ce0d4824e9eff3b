package stripe

import (
	"errors"
	"net/http"
	"slices"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const unknownStatus = "a status that the adapter does not know"

// answered begins the outcome of an object that Stripe has shown. It has no verdict yet.
func answered[Res object](value Res, reason string) engine.Outcome[Res] {
	return engine.Outcome[Res]{Value: value, ProviderID: value.identity().id, Reason: code(reason), HTTPStatus: http.StatusOK}
}

func absent[Res any](reason string) engine.Outcome[Res] {
	return engine.Outcome[Res]{Verdict: operation.Absent, Reason: reason, HTTPStatus: http.StatusOK}
}

// unknown is the outcome of a request that failed.
func unknown[Res any](err error) engine.Outcome[Res] {
	o := engine.Outcome[Res]{Reason: err.Error()}
	if r, ok := errors.AsType[*refusal](err); ok {
		if o.HTTPStatus = r.status; r.Code != "lock_timeout" {
			o.RetryAfter = r.retryAfter
		}
	}
	if u, ok := errors.AsType[*unreadable](err); ok {
		o.HTTPStatus, o.RetryAfter = u.status, u.retryAfter
	}
	return o
}

// notSent is the outcome of a call whose request does not pass its own checks.
func notSent[Res any](err error) engine.Outcome[Res] {
	return engine.Outcome[Res]{Verdict: operation.NoEffect, KeepReference: true, Reason: err.Error()}
}

// failedCall is unknown, unless Stripe never began on the call.
func failedCall[Res any](err error) engine.Outcome[Res] {
	o := unknown[Res](err)
	r, refused := errors.AsType[*refusal](err)
	switch {
	case errors.Is(err, sendonce.ErrNotSent):
		o.Verdict, o.KeepReference = operation.NoEffect, true
	case refused && r.beforeAnyWork():
		o.Verdict = operation.NoEffect
	}
	return o
}

// live reports whether the call has moved money or still may.
func live[Res any](o engine.Outcome[Res]) bool {
	return o.Verdict == operation.Succeeded || o.Verdict == operation.Pending || o.Verdict == operation.Reversed && !o.Returned
}

// gravest picks, of the objects that carry one reference, the one that says the most
// about money. Two live ones are a conflict, and the one that is not known is named.
func gravest[Res any](found []engine.Outcome[Res], knownID string) engine.Outcome[Res] {
	weight := func(o engine.Outcome[Res]) int {
		switch {
		case live(o) && o.ProviderID != knownID:
			return 4
		case live(o):
			return 3
		case o.Verdict == operation.Unknown:
			return 2
		case o.Verdict != operation.Absent:
			return 1
		}
		return 0
	}
	if len(found) == 0 {
		return absent[Res]("Stripe has nothing with the reference")
	}
	best := slices.MaxFunc(found, func(a, b engine.Outcome[Res]) int { return weight(a) - weight(b) })
	for _, other := range found {
		if live(other) && other.ProviderID != best.ProviderID {
			best.Conflict = best.ProviderID + " and " + other.ProviderID + " both carry the reference"
		}
	}
	return best
}

// closed turns what Stripe shows after a cancel into the cancel's verdict.
func closed[Res any](o engine.Outcome[Res]) engine.Outcome[Res] {
	switch {
	case o.Verdict == operation.Declined && !o.Open, o.Verdict == operation.Reversed && o.Returned:
		o.Verdict, o.Returned = operation.Closed, false
	case o.Verdict != operation.Succeeded:
		return engine.Outcome[Res]{Reason: "not cancelled: " + o.Reason, RetryAfter: o.RetryAfter, HTTPStatus: o.HTTPStatus}
	}
	return o
}

// isInvalid reports whether Stripe found fault with the request itself. Of a cancel,
// that means that the object has ended already, one way or the other.
func isInvalid(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.invalid()
}
