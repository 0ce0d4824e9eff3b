package stripe

import (
	"context"
	"errors"
	"net/url"
	"strconv"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// movement is an object whose creation moves the money: a refund, a transfer or a
// payout. Stripe has no way to bar one that is on its way.
type movement[Res any] interface {
	object
	outcome() engine.Outcome[Res]
}

// create sends the request that makes a movement. stub gives the result for one
// that Stripe has not made.
func create[Res movement[Res]](ctx context.Context, a api, r request, stub func(*Problem) Res) engine.Outcome[Res] {
	made, err := fetch[Res](ctx, a, r, "")
	if err == nil {
		o := made.outcome()
		if o.Returned { // It is new, so it never succeeded.
			o.Verdict, o.Returned = operation.Declined, false
		}
		return o
	}
	o := failedCall[Res](err)
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
	case refused.needsApproval():
		return awaitingApproval(refused, stub(&refused.Problem))
	case refused.mayPassLater():
		o.Verdict, o.KeepReference = operation.NoEffect, true
	case refused.invalid(), refused.cardError():
		// Stripe does not say that every 400 did nothing, so one that names no cause is looked up.
		o.Verdict, o.Value, o.StatusOnly = operation.Rejected, stub(&refused.Problem), refused.Code == "" && refused.Param == ""
	}
	return o
}

// lookUp reads every page of a list for the reference. Only a list that was read to
// its end can say absent.
func lookUp[Res movement[Res]](ctx context.Context, a api, path string, query url.Values, reference, knownID string) engine.Outcome[Res] {
	// The id still finds an object whose metadata someone has edited.
	ours := func(o Res) bool {
		return o.identity().metadata[ReferenceKey] == reference || o.identity().id == knownID
	}
	objects, err := list(ctx, a, path, query, ours)
	if err != nil && len(objects) == 0 {
		return unknown[Res](err)
	}
	found := make([]engine.Outcome[Res], len(objects))
	for i, o := range objects {
		found[i] = o.outcome()
	}
	return gravest(found, knownID)
}

// follow is lookUp for a list that can be long, and so retrieves an object whose id is known.
func follow[Res movement[Res]](ctx context.Context, a api, path string, query url.Values, reference, knownID string) engine.Outcome[Res] {
	if !isID(knownID, "") {
		return lookUp[Res](ctx, a, path, query, reference, "")
	}
	found, err := fetch[Res](ctx, a, get(path+"/"+knownID, nil), knownID)
	if err != nil {
		return unknown[Res](err)
	}
	return found.outcome()
}

// callKey returns the idempotency key of a call. Stripe replays a refusal under its
// key, so each one takes a new key. The reference stays, since a refusal leaves no
// trace that would lead a search on to the next.
func callKey[Req any](attempt engine.Attempt[Req], step string) string {
	if attempt.Refusals == 0 {
		return attempt.Reference + "-" + step
	}
	return attempt.Reference + "-" + step + "-" + strconv.Itoa(attempt.Refusals)
}
