package stripefake

import (
	"cmp"
	"net/http"
	"strings"
)

type payout struct {
	call       // The request that created it.
	id, status string
	created    int64
}

func (p *payout) json() object {
	value := object{
		"id": p.id, "object": "payout", "status": p.status, "amount": p.number("amount"), "currency": p.currency(), "created": p.created,
		"destination": cmp.Or(p.Form.Get("destination"), "ba_default"), "method": cmp.Or(p.Form.Get("method"), "standard"),
		"metadata": p.metadata(), "failure_code": nil, "reversed_by": nil,
	}
	if p.status == "failed" {
		value["failure_code"] = "account_closed"
	}
	return value
}

// createPayout makes a standard payout pending. An instant one is in transit at once,
// and so cannot be cancelled.
func (s *Server) createPayout(c call) reply {
	if to := c.Form.Get("destination"); to != "" && !strings.HasPrefix(to, "ba_") && !strings.HasPrefix(to, "card_") {
		return invalid(http.StatusBadRequest, "resource_missing", "destination", "No such external account: "+to)
	}
	p := &payout{call: c, id: s.newID("po"), created: s.cfg.Now().Unix()}
	s.payouts[p.id] = p
	if c.Form.Get("method") == "instant" {
		s.movePayout(p, "in_transit", "created")
	} else {
		s.movePayout(p, "pending", "created")
	}
	return ok(p.json())
}

func (s *Server) cancelPayout(p *payout, _ call) reply {
	if p.status != "pending" {
		return invalid(http.StatusBadRequest, "", "", "Only a pending payout can be cancelled, and this one is "+p.status+".")
	}
	s.movePayout(p, "canceled", "canceled")
	return ok(p.json())
}

func (s *Server) movePayout(p *payout, status, event string) {
	if status == "paid" || p.status == "paid" {
		kind := PaidOut
		if p.status == "paid" {
			kind = PayoutReturned
		}
		s.movements = append(s.movements, Movement{kind, p.id, "", p.number("amount"), p.currency(), p.metadata()})
	}
	p.status = status
	s.announce("payout."+event, p.json())
}
