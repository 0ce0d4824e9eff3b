package stripefake

import (
	"cmp"
	"fmt"
	"net/http"
)

type refund struct {
	call    // The request that created it.
	id      string
	of      *intent
	created int64
	amount  int64
	status  string
}

func (r *refund) json() object {
	value := object{
		"id": r.id, "object": "refund", "status": r.status, "amount": r.amount, "currency": r.of.currency(), "created": r.created,
		"payment_intent": r.of.id, "charge": r.of.charge, "metadata": r.metadata(), "reason": orNull(r.Form.Get("reason")),
	}
	switch r.status {
	case "pending":
		value["pending_reason"] = "processing"
	case "failed":
		value["failure_reason"] = "expired_or_canceled_card"
	}
	return value
}

func (s *Server) namedIntent(c call) (*intent, *reply) {
	id := c.Form.Get("payment_intent")
	if in := s.intents[id]; in != nil && in.account == c.account {
		return in, nil
	}
	return nil, new(invalid(http.StatusBadRequest, "resource_missing", "payment_intent", "No such payment_intent: "+id))
}

func (s *Server) createRefund(c call) reply {
	in, refusal := s.namedIntent(c)
	if refusal != nil {
		return *refusal
	}
	left := in.received
	for _, r := range in.refunds {
		if r.status != "failed" {
			left -= r.amount
		}
	}
	amount := cmp.Or(c.number("amount"), left)
	switch {
	case in.status != "succeeded":
		return invalid(http.StatusBadRequest, "", "", "This PaymentIntent has no successful charge to refund.")
	case in.disputed():
		return invalid(http.StatusBadRequest, "charge_disputed", "", "Charge "+in.charge+" is disputed.")
	case left == 0:
		return invalid(http.StatusBadRequest, "charge_already_refunded", "", "Charge "+in.charge+" is refunded already.")
	case amount > left:
		return invalid(http.StatusBadRequest, "", "amount", fmt.Sprintf("The amount (%d) is more than is left (%d).", amount, left))
	}

	r := &refund{call: c, id: s.newID("re"), of: in, created: s.cfg.Now().Unix(), amount: amount, status: "pending"}
	s.refunds[r.id], in.refunds = r, append(in.refunds, r)
	if in.method != RefundPends {
		s.payOut(r)
	}
	if in.method == RefundFails {
		s.late = append(s.late, func() { s.failRefund(r) })
	}
	s.announce("refund.created", r.json())
	s.announce("charge.refunded", in.chargeJSON())
	return ok(r.json())
}

// chargeJSON has the intent's metadata, which Stripe copies to its charges.
func (in *intent) chargeJSON() object {
	return object{
		"id": in.charge, "object": "charge", "status": "succeeded", "amount": in.amount, "currency": in.currency(),
		"payment_intent": in.id, "metadata": in.metadata(), "disputed": len(in.disputes) > 0,
	}
}

func (s *Server) payOut(r *refund) {
	r.status = "succeeded"
	s.movements = append(s.movements, r.movement(Refunded))
}

func (s *Server) failRefund(r *refund) {
	s.moveRefund(r, "failed", "refund.failed")
}

// moveRefund takes back the money of a refund that had succeeded.
func (s *Server) moveRefund(r *refund, status, event string) {
	if r.status == "succeeded" {
		s.movements = append(s.movements, r.movement(RefundReturned))
	}
	r.status = status
	s.announce(event, r.json())
}

func (r *refund) movement(kind MovementKind) Movement {
	return Movement{kind, r.id, r.of.id, r.amount, r.of.currency(), r.metadata()}
}

func (s *Server) listRefunds(c call) reply {
	if !c.Form.Has("payment_intent") {
		return list(refunds)(s, c)
	}
	in, refusal := s.namedIntent(c)
	if refusal != nil {
		return *refusal
	}
	return page(c, "list", in.refunds)
}
