package stripefake

import "slices"

type dispute struct {
	id, status string
	of         *intent
}

func (d *dispute) owner() string { return d.of.account }

// json has no metadata of the payment's, as at Stripe.
func (d *dispute) json() object {
	return object{
		"id": d.id, "object": "dispute", "status": d.status, "reason": "fraudulent", "amount": d.of.received, "currency": d.of.currency(),
		"charge": d.of.charge, "payment_intent": d.of.id, "metadata": object{},
	}
}

func (in *intent) disputed() bool {
	return slices.ContainsFunc(in.disputes, func(d *dispute) bool { return d.status != "won" })
}

func (s *Server) listDisputes(c call) reply {
	in, refusal := s.namedIntent(c)
	if refusal != nil {
		return *refusal
	}
	return page(c, "list", in.disputes)
}

// Dispute opens a dispute on a paid intent, which stays succeeded and cannot be
// refunded unless the dispute is won.
func (s *Server) Dispute(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.intents[id]
	if in == nil || in.status != "succeeded" || in.disputed() {
		return s.cannot("dispute", id)
	}
	d := &dispute{id: s.newID("dp"), status: "needs_response", of: in}
	in.disputes = append(in.disputes, d)
	s.announce("charge.dispute.created", d.json())
	return nil
}

// WinDispute closes an intent's open dispute for the shop.
func (s *Server) WinDispute(id string) error { return s.closeDispute(id, "won") }

// LoseDispute closes an intent's open dispute for the customer, who keeps the money.
func (s *Server) LoseDispute(id string) error { return s.closeDispute(id, "lost") }

func (s *Server) closeDispute(id, status string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.intents[id]
	if in == nil || len(in.disputes) == 0 || in.disputes[len(in.disputes)-1].status != "needs_response" {
		return s.cannot("close a dispute of", id)
	}
	d := in.disputes[len(in.disputes)-1]
	if d.status = status; status == "lost" {
		s.movements = append(s.movements, Movement{DisputeLost, id, id, in.received, in.currency(), in.metadata()})
	}
	s.announce("charge.dispute.closed", d.json())
	return nil
}
