package midtransfake

import (
	"crypto/sha512"
	"encoding/hex"
	"fmt"
)

// Notifications returns the signed bodies that Midtrans would have posted since
// the last call, one for each change of a transaction. Post them to your handler.
func (s *Server) Notifications() [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.transactions {
		s.current(t)
	}
	due := s.outbox
	s.outbox = nil
	if !s.cfg.UnreliableNotifications {
		return due
	}
	var sent [][]byte
	for _, body := range due {
		for range []int{0, 1, 1, 2}[s.random.IntN(4)] {
			sent = append(sent, body)
		}
	}
	s.random.Shuffle(len(sent), func(i, j int) { sent[i], sent[j] = sent[j], sent[i] })
	return sent
}

func (s *Server) notify(t *transaction) {
	body := t.describe()
	body["status_message"] = "midtrans payment notification"
	if t.is("expire", "cancel") {
		body["status_code"] = "202"
	}
	t.addSavedCard(body)
	t.listRefunds(body, s.cfg.Now())
	s.outbox = append(s.outbox, s.sign(body).bytes())
}

func (s *Server) sign(body object) object {
	sum := sha512.Sum512(fmt.Appendf(nil, "%s%s%s%s", body["order_id"], body["status_code"], body["gross_amount"], s.cfg.ServerKey))
	body["signature_key"] = hex.EncodeToString(sum[:])
	return body
}
