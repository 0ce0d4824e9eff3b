package midtransfake

import (
	"cmp"
	"encoding/json"
)

// DenyCaptures sets whether the bank denies captures, with code 202. The hold stays.
func (s *Server) DenyCaptures(deny bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denyCaptures = deny
}

func (s *Server) capture(req request) object {
	var c struct {
		ID     string `json:"transaction_id"`
		Amount int64  `json:"gross_amount"`
	}
	if json.Unmarshal(req.body, &c) != nil {
		return failure(413, "The request's body is malformed.")
	}
	t := s.current(s.byID[c.ID])
	switch {
	case t == nil:
		return notFound()
	case !t.is("authorize"):
		return wrongState()
	case c.Amount < 0 || c.Amount > t.amount:
		return invalid("gross_amount %d is not within the authorized amount", c.Amount)
	case s.denyCaptures:
		answer := t.describe()
		answer["status_code"], answer["transaction_status"] = "202", "deny"
		return answer
	}
	t.amount, t.captureKey = cmp.Or(c.Amount, t.amount), req.key
	s.move(t, "capture")
	return t.describe()
}
