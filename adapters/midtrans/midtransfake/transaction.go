package midtransfake

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

const (
	day          = 24 * time.Hour
	holdLifetime = 8 * day
)

var jakarta = time.FixedZone("WIB", 7*60*60)

func stamp(t time.Time) string { return t.In(jakarta).Format(time.DateTime) }

func rupiah(amount int64) string { return strconv.FormatInt(amount, 10) + ".00" }

type transaction struct {
	id, order, method string
	amount            int64
	status, fraud     string
	created, settled  time.Time
	lifetime          time.Duration
	details           object
	refunds           []refund
	// holds says that the card is to be authorized and not captured.
	holds                 bool
	savedCard, captureKey string
}

func (t *transaction) is(statuses ...string) bool { return slices.Contains(statuses, t.status) }

// ended reports whether the transaction is over and unpaid, which frees its order_id.
func (t *transaction) ended() bool { return t.is("deny", "cancel", "expire") }

func (t *transaction) paid() bool {
	return !t.ended() && !t.is("", "pending", "authorize") && t.fraud != "challenge"
}

func (t *transaction) describe() object {
	code := 200
	switch {
	case t.is("deny"):
		code = 202
	case t.is("expire"):
		code = 407
	case t.is("pending"), t.is("capture") && t.fraud == "challenge":
		code = 201
	}
	answer := object{
		"status_code": strconv.Itoa(code), "status_message": "The transaction's status is " + t.status + ".",
		"transaction_id": t.id, "order_id": t.order, "merchant_id": "G000000001", "payment_type": t.method,
		"gross_amount": rupiah(t.amount), "currency": "IDR", "transaction_status": t.status,
		"transaction_time": stamp(t.created), "expiry_time": stamp(t.created.Add(t.lifetime)),
	}
	if t.fraud != "" {
		answer["fraud_status"] = t.fraud
	}
	if !t.settled.IsZero() {
		answer["settlement_time"] = stamp(t.settled)
	}
	maps.Copy(answer, t.details)
	return answer
}

// move gives a transaction a status, and queues the notification.
func (s *Server) move(t *transaction, status string) {
	t.status = status
	if status == "settlement" {
		t.settled = s.cfg.Now()
	}
	s.notify(t)
}

// current returns t after the changes that time has made.
func (s *Server) current(t *transaction) *transaction {
	if t == nil {
		return nil
	}
	switch age := s.cfg.Now().Sub(t.created); {
	case t.is("pending", "authorize") && age >= t.lifetime:
		s.move(t, "expire")
	case t.is("capture") && age >= day && t.fraud == "challenge":
		s.move(t, "cancel")
	case t.is("capture") && age >= day:
		s.move(t, "settlement")
	}
	s.confirmRefunds(t)
	return t
}

// find takes a transaction_id or an order_id, which names its newest transaction.
func (s *Server) find(id string) *transaction {
	if t := s.byOrder[id]; t != nil && t.method != "dana" {
		return s.current(t)
	}
	return s.current(s.byID[id])
}

func notFound() object   { return failure(404, "Transaction doesn't exist.") }
func wrongState() object { return failure(412, "The transaction's status cannot be changed.") }

func (s *Server) status(req request) object {
	visible := s.cfg.Now().Add(-s.cfg.StatusLag)
	t := s.find(req.id)
	if t == nil || t.created.After(visible) {
		return notFound()
	}
	answer := t.describe()
	t.listRefunds(answer, visible)
	return s.sign(answer)
}

// expire reserves nothing for an order that it does not know.
func (s *Server) expire(req request) object { return s.end(req.id, "expire", "pending") }

// cancel also voids a card payment that has succeeded.
func (s *Server) cancel(req request) object {
	return s.end(req.id, "cancel", "pending", "authorize", "capture")
}

func (s *Server) end(id, status string, from ...string) object {
	t := s.find(id)
	if t == nil {
		return notFound()
	}
	if !t.is(from...) {
		return wrongState()
	}
	s.move(t, status)
	return t.describe()
}

// Pay does what the customer or the merchant still owes a transaction: the
// transfer, the scan, 3-D Secure, the capture or the answer to a challenge. As in
// the methods below, id is an order_id, a transaction_id or a Snap page's token. On
// a page with no transaction in progress, the customer first chooses GoPay.
func (s *Server) Pay(id string) error {
	s.mu.Lock()
	if p := s.pages[id]; p != nil && s.isOpen(p) && s.active(p.order) == nil {
		s.start(p.charge("gopay"))
	}
	s.mu.Unlock()
	return s.change(id, func(t *transaction) string {
		switch {
		case t.paid() || t.ended():
			return ""
		case t.holds && t.is("pending"):
			t.lifetime = holdLifetime
			return "authorize"
		case t.method == "credit_card":
			t.fraud = "accept"
			return "capture"
		}
		return "settlement"
	})
}

// Settle settles a captured card payment now, and not after a day.
func (s *Server) Settle(id string) error { return s.changeFrom(id, "settlement", "capture") }

// Deny refuses an unpaid transaction, or reverses a settled one.
func (s *Server) Deny(id string) error {
	return s.changeFrom(id, "deny", "pending", "authorize", "settlement")
}

// Chargeback marks a settled transaction as disputed.
func (s *Server) Chargeback(id string) error {
	return s.changeFrom(id, "chargeback", "settlement", "partial_refund")
}

func (s *Server) changeFrom(id, status string, from ...string) error {
	return s.change(id, func(t *transaction) string {
		if !t.is(from...) || t.fraud == "challenge" {
			return ""
		}
		return status
	})
}

func (s *Server) change(id string, next func(*transaction) string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.pages[id]; p != nil {
		id = p.order
	}
	t := s.find(id)
	if t == nil {
		return fmt.Errorf("midtransfake: there is no transaction %q", id)
	}
	status := next(t)
	if status == "" {
		return fmt.Errorf("midtransfake: transaction %q cannot do that from %s", id, t.status)
	}
	s.move(t, status)
	return nil
}
