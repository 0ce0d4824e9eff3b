package midtransfake

import "encoding/json"

// Entry is what happened under one order_id or refund_key.
type Entry struct {
	// Requests counts the charges or refunds that arrived, acted on or not.
	Requests int
	// Movements counts the times that money moved, and Amount adds them up. A
	// payment that was voided or reversed does not count; one that was refunded or
	// charged back does.
	Movements int
	Amount    int64
	// Status is the transaction_status of an order's newest transaction.
	Status string
}

// Ledger returns the entries by order_id or refund_key.
func (s *Server) Ledger() map[string]Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	ledger := map[string]Entry{}
	for name, requests := range s.requests {
		ledger[name] = Entry{Requests: requests}
	}
	moved := func(name string, amount int64) {
		entry := ledger[name]
		entry.Movements++
		entry.Amount += amount
		ledger[name] = entry
	}
	for _, t := range s.transactions {
		entry := ledger[t.order]
		entry.Status = s.current(t).status
		ledger[t.order] = entry
		if t.paid() {
			moved(t.order, t.amount)
		}
		for _, r := range t.refunds {
			moved(r.key, r.amount)
		}
	}
	return ledger
}

// count notes the arrival of a charge or a refund.
func (s *Server) count(body []byte) {
	var named struct {
		Details struct {
			OrderID string `json:"order_id"`
		} `json:"transaction_details"`
		RefundKey string `json:"refund_key"`
	}
	_ = json.Unmarshal(body, &named) // A malformed request counts under whatever name it has.
	for _, name := range []string{named.Details.OrderID, named.RefundKey} {
		if name != "" {
			s.requests[name]++
		}
	}
}
