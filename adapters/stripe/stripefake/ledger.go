package stripefake

import (
	"fmt"
	"slices"
)

// MovementKind says which way money moved.
type MovementKind string

// The kinds of movement.
const (
	Charged  MovementKind = "charged"
	Refunded MovementKind = "refunded"
	// RefundReturned undoes the Refunded of a refund that failed after it succeeded.
	RefundReturned MovementKind = "refund-returned"
)

// Movement is one movement of money.
type Movement struct {
	Kind MovementKind
	// ID is that of the intent or the refund.
	ID            string
	PaymentIntent string
	Amount        int64
	Currency      string
	Metadata      map[string]string
}

// Movements returns the ledger of all accounts, oldest first.
func (s *Server) Movements() []Movement {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.movements)
}

// Status returns the status of an intent or a refund, or "" if there is none.
func (s *Server) Status(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status(id)
}

func (s *Server) status(id string) string {
	if in := s.intents[id]; in != nil {
		return in.status
	}
	if r := s.refunds[id]; r != nil {
		return r.status
	}
	return ""
}

// Complete ends a wait well: the customer authenticates, the bank pays, a hold is
// captured, or a pending refund succeeds.
func (s *Server) Complete(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.status(id) {
	case "requires_action":
		s.authorize(s.intents[id])
	case "processing", "requires_capture":
		s.succeed(s.intents[id])
	case "pending":
		s.payOut(s.refunds[id])
		s.announce("refund.updated", s.refunds[id].json())
	default:
		return s.cannot("complete", id)
	}
	return nil
}

// Reject ends a wait badly: authentication or the bank fails, or a hold expires.
// It also fails a refund, even one that has succeeded.
func (s *Server) Reject(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch status := s.status(id); {
	case status == "requires_action":
		s.fail(s.intents[id], object{"type": "invalid_request_error", "code": "payment_intent_authentication_failure"})
	case status == "processing":
		s.fail(s.intents[id], object{"type": "card_error", "code": "insufficient_funds"})
	case status == "requires_capture":
		s.close(s.intents[id], "automatic")
	case s.refunds[id] != nil && status != "failed":
		s.failRefund(s.refunds[id])
	default:
		return s.cannot("reject", id)
	}
	return nil
}

// Dispute opens a dispute on a paid intent, which stays succeeded and can no
// longer be refunded.
func (s *Server) Dispute(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.intents[id]
	if in == nil || in.status != "succeeded" {
		return s.cannot("dispute", id)
	}
	in.disputed = true
	s.announce("charge.dispute.created", object{
		"id": s.newID("dp"), "object": "dispute", "status": "needs_response", "charge": in.charge, "payment_intent": id, "metadata": object{},
	})
	return nil
}

func (s *Server) cannot(verb, id string) error {
	return fmt.Errorf("stripefake: cannot %s %q, whose status is %q", verb, id, s.status(id))
}
