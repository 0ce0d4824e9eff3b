package midtransfake

import "encoding/json"

// Entry is what happened under one order_id, refund_key or capture's
// Idempotency-Key. Captured money counts under both the order and the capture.
type Entry struct {
	// Requests counts the charges, captures or refunds that arrived, acted on or not.
	// Making a Snap page is none of these.
	Requests int
	// Movements counts the times that money moved, and Amount adds them up. A
	// payment that was voided or reversed does not count; one that was refunded or
	// charged back does.
	Movements int
	Amount    int64
	// Status is the transaction_status of an order's newest transaction.
	Status string
	// PageOpen says that the order has a Snap page on which a customer can still choose.
	PageOpen bool
}

// Ledger returns the entries by name.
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
		if t.paid() && t.captureKey != "" {
			moved(t.captureKey, t.amount)
		}
		for _, r := range t.refunds {
			moved(r.key, r.amount)
		}
	}
	for _, p := range s.pages {
		entry := ledger[p.order]
		entry.PageOpen = entry.PageOpen || s.isOpen(p)
		ledger[p.order] = entry
	}
	return ledger
}

// count notes the arrival of a charge, a capture or a refund.
func (s *Server) count(req request) {
	if req.snap {
		return
	}
	var named struct {
		Details struct {
			OrderID string `json:"order_id"`
		} `json:"transaction_details"`
		RefundKey string `json:"refund_key"`
		Hold      string `json:"transaction_id"`
	}
	_ = json.Unmarshal(req.body, &named) // A malformed request counts under whatever name it has.
	if named.Hold != "" && req.key != "" {
		s.requests[req.key]++
	}
	for _, name := range []string{named.Details.OrderID, named.RefundKey} {
		if name != "" {
			s.requests[name]++
		}
	}
}
