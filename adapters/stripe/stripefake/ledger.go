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
	// DisputeLost undoes a Charged.
	DisputeLost      MovementKind = "dispute-lost"
	Transferred      MovementKind = "transferred"
	TransferReversed MovementKind = "transfer-reversed"
	// PaidOut is noted when the payout is paid, and PayoutReturned if it then fails.
	PaidOut        MovementKind = "paid-out"
	PayoutReturned MovementKind = "payout-returned"
)

// Movement is one movement of money.
type Movement struct {
	Kind MovementKind
	// ID is that of the intent, the refund, the transfer or the payout.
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

// Status returns the status of the object with that id, or "" if there is none. A
// transfer has no status.
func (s *Server) Status(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status(id)
}

func (s *Server) status(id string) string {
	s.expireSessions()
	switch {
	case s.intents[id] != nil:
		return s.intents[id].status
	case s.sessions[id] != nil:
		return s.sessions[id].status
	case s.refunds[id] != nil:
		return s.refunds[id].status
	case s.payouts[id] != nil:
		return s.payouts[id].status
	case s.approvals[id] != nil:
		return s.approvals[id].status
	}
	return ""
}

// Complete ends a wait well. The customer pays a session or authenticates, the bank
// pays, a hold is captured, a refund succeeds, a payout is paid, or a reviewer approves.
func (s *Server) Complete(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch status := s.status(id); {
	case status == "open":
		s.pay(s.sessions[id], Pays)
	case status == "requires_review":
		s.approve(s.approvals[id])
	case s.refunds[id] != nil && (status == "pending" || status == "requires_action"):
		s.payOut(s.refunds[id])
		s.announce("refund.updated", s.refunds[id].json())
	case status == "pending", status == "in_transit":
		s.movePayout(s.payouts[id], "paid", "paid")
	case status == "requires_action":
		s.authorize(s.intents[id])
	case status == "processing", status == "requires_capture":
		s.succeed(s.intents[id])
	default:
		return s.cannot("complete", id)
	}
	return nil
}

// Reject ends a wait badly. Authentication or the bank fails, a session or a hold
// expires, or a reviewer says no. It also fails a refund or a payout, even one that
// has succeeded.
func (s *Server) Reject(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch status := s.status(id); {
	case status == "failed", status == "canceled":
		return s.cannot("reject", id)
	case s.refunds[id] != nil:
		s.failRefund(s.refunds[id])
	case s.payouts[id] != nil:
		s.movePayout(s.payouts[id], "failed", "failed")
	case status == "open":
		s.expire(s.sessions[id])
	case status == "requires_review":
		s.endApproval(s.approvals[id], "rejected")
	case status == "requires_action":
		s.fail(s.intents[id], object{"type": "invalid_request_error", "code": "payment_intent_authentication_failure"})
	case status == "processing":
		s.fail(s.intents[id], object{"type": "card_error", "code": "insufficient_funds"})
	case status == "requires_capture":
		s.close(s.intents[id], "automatic")
	default:
		return s.cannot("reject", id)
	}
	return nil
}

// ReturnRefund plays a bank that sends a refund back. The refund goes from succeeded
// to requires_action, until [Server.Complete] or [Server.Reject].
func (s *Server) ReturnRefund(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refunds[id] == nil || s.status(id) != "succeeded" {
		return s.cannot("return", id)
	}
	s.moveRefund(s.refunds[id], "requires_action", "refund.updated")
	return nil
}

func (s *Server) cannot(verb, id string) error {
	return fmt.Errorf("stripefake: cannot %s %q, whose status is %q", verb, id, s.status(id))
}
