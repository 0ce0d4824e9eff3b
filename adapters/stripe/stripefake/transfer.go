package stripefake

import (
	"cmp"
	"net/http"
	"strings"
)

type transfer struct {
	call              // The request that created it.
	id, group         string
	created, reversed int64
}

func (t *transfer) json() object {
	return object{
		"id": t.id, "object": "transfer", "amount": t.number("amount"), "currency": t.currency(), "destination": t.Form.Get("destination"),
		"amount_reversed": t.reversed, "reversed": t.reversed == t.number("amount"), "created": t.created, "metadata": t.metadata(),
		"transfer_group": orNull(t.group), "source_transaction": orNull(t.Form.Get("source_transaction")),
	}
}

// createTransfer takes any destination that starts with acct_, but for acct_missing.
func (s *Server) createTransfer(c call) reply {
	if to := c.Form.Get("destination"); !strings.HasPrefix(to, "acct_") || to == "acct_missing" {
		return invalid(http.StatusBadRequest, "resource_missing", "destination", "No such destination: "+to)
	}
	t := &transfer{call: c, group: c.Form.Get("transfer_group"), created: s.cfg.Now().Unix()}
	if charge := c.Form.Get("source_transaction"); charge != "" {
		source := s.intentOfCharge(c.account, charge)
		if source == nil {
			return invalid(http.StatusBadRequest, "resource_missing", "source_transaction", "No such charge: "+charge)
		}
		t.group = cmp.Or(source.Form.Get("transfer_group"), "group_"+source.id)
	}
	t.id = s.newID("tr")
	s.transfers[t.id] = t
	s.movements = append(s.movements, Movement{Transferred, t.id, "", c.number("amount"), c.currency(), c.metadata()})
	s.announce("transfer.created", t.json())
	return ok(t.json())
}

func (s *Server) intentOfCharge(account, charge string) *intent {
	for _, in := range s.intents {
		if in.account == account && in.charge == charge {
			return in
		}
	}
	return nil
}

// ReverseTransfer takes some or all of a transfer back, as from Stripe's dashboard.
func (s *Server) ReverseTransfer(id string, amount int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.transfers[id]
	if t == nil || amount < 1 || amount > t.number("amount")-t.reversed {
		return s.cannot("reverse that much of", id)
	}
	t.reversed += amount
	s.movements = append(s.movements, Movement{TransferReversed, id, "", amount, t.currency(), t.metadata()})
	s.announce("transfer.reversed", t.json())
	return nil
}
