package stripe

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	// approvalPrefix marks a provider id that names an approval request. That is how
	// a lookup knows that Stripe holds a call of which it shows nothing.
	approvalPrefix = "approval:"
	// approvalVersion is the first API version that can read an approval request.
	approvalVersion = "2026-08-26.preview"
)

// awaitingApproval is the outcome of a call that Stripe has parked for a reviewer.
func awaitingApproval[Res any](r *refusal, value Res) engine.Outcome[Res] {
	var answer struct {
		Error struct {
			ID string `json:"approval_request_id"`
		} `json:"error"`
	}
	if json.Unmarshal(r.body, &answer) != nil || !isID(answer.Error.ID, "") {
		answer.Error.ID = ""
	}
	return engine.Outcome[Res]{
		Verdict: operation.Pending, Value: value, ProviderID: approvalPrefix + answer.Error.ID, Reason: r.Code, HTTPStatus: r.status,
	}
}

// pastApproval runs a lookup, which gets the id of the call's object if that is known.
// A call that awaits approval is never absent: it is pending until its object shows,
// or Stripe says that the approval request has ended without one.
func pastApproval[Res any](
	ctx context.Context, a api, providerID string, stub func(*Problem) Res, lookUp func(knownID string) engine.Outcome[Res],
) engine.Outcome[Res] {
	id, parked := strings.CutPrefix(providerID, approvalPrefix)
	if !parked {
		return lookUp(providerID)
	}
	status, madeID := a.approval(ctx, id)
	if found := lookUp(madeID); found.Verdict != operation.Absent {
		return found
	}
	o := engine.Outcome[Res]{Verdict: operation.Pending, ProviderID: providerID, Reason: "approval_required", HTTPStatus: http.StatusOK}
	if slices.Contains([]string{"rejected", "canceled", "expired", "failed"}, status) {
		o.Verdict, o.Denied, o.Reason = operation.Declined, true, "approval_"+status
	}
	o.Value = stub(&Problem{Code: o.Reason})
	return o
}

// approval returns an approval request's status, and the id of the object that it
// has made. Both are empty if it cannot be read, as with another key than its own.
func (a api) approval(ctx context.Context, id string) (status, madeID string) {
	var approval struct {
		ID      string `json:"id"`
		Status  string `json:"status"`
		Details struct {
			Succeeded struct {
				Result struct {
					ID string `json:"id"`
				} `json:"result"`
			} `json:"succeeded"`
		} `json:"status_details"`
	}
	r := get("/v2/core/approval_requests/"+id, nil)
	r.version = approvalVersion
	if !isID(id, "") || a.send(ctx, r, &approval) != nil || approval.ID != id {
		return "", ""
	}
	return approval.Status, approval.Details.Succeeded.Result.ID
}
