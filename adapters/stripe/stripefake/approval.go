package stripefake

import (
	"encoding/json"
	"net/http"
	"strings"
)

type approval struct {
	call       // The request that waits.
	id, status string
	result     object
}

func (a *approval) json() object {
	value := object{"id": a.id, "object": "v2.core.approval_request", "status": a.status}
	if a.status == "succeeded" {
		value["status_details"] = object{"succeeded": object{"result": a.result}}
	}
	return value
}

// RequireApproval puts a step under an approval rule. Each of its requests then gets
// 403 approval_required, and waits for [Server.Complete] or [Server.Reject] with the
// id of its approval request.
func (s *Server) RequireApproval(step Step) {
	mustExist(step)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guarded[step] = true
}

// Approvals returns the ids of the approval requests, oldest first.
func (s *Server) Approvals() (ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range oldestFirst(s.approvals) {
		ids = append(ids, a.id)
	}
	return ids
}

// park ignores the idempotency key, since Stripe does not say that it covers this.
func (s *Server) park(c call) reply {
	a := &approval{call: c, id: s.newID("apreq"), status: "requires_review"}
	s.approvals[a.id] = a
	return failure(http.StatusForbidden, object{
		"type": "invalid_request_error", "code": "approval_required", "approval_request_id": a.id, "message": "This needs an approval.",
	})
}

func (s *Server) approve(a *approval) {
	answer := s.work(a.call)
	var made struct{ ID, Object string }
	if answer.status != http.StatusOK || json.Unmarshal(answer.body, &made) != nil {
		s.endApproval(a, "failed")
		return
	}
	a.result = object{"id": made.ID, "object": made.Object}
	s.endApproval(a, "succeeded")
}

// endApproval announces the end with a thin event, which names its object and no more.
func (s *Server) endApproval(a *approval, status string) {
	a.status = status
	kind := "v2.core.approval_request." + status
	s.events = append(s.events, Event{Type: kind, Body: encode(object{
		"id": s.newID("evt"), "object": "v2.core.event", "type": kind, "related_object": object{"id": a.id, "type": "v2.core.approval_request"},
	})})
}

func (s *Server) retrieveApproval(a *approval, c call) reply {
	if !strings.HasSuffix(c.Header.Get("Stripe-Version"), ".preview") {
		return invalid(http.StatusNotFound, "not_found", "", "This endpoint needs a preview version.")
	}
	return ok(a.json())
}
