package midtransfake

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

var (
	refundKey  = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)
	refundable = []string{"credit_card", "gopay", "shopeepay", "dana", "qris"}
)

type refund struct {
	id          int
	key, reason string
	amount      int64
	created     time.Time
	confirmed   time.Time
}

// RefundRefusal is a reason to refuse refunds for a while.
type RefundRefusal int

// The refusals, which are also their codes.
const (
	// LowBalance is a merchant's balance that cannot cover a refund.
	LowBalance RefundRefusal = 414
	// ClosedHours is a time at which the payment's provider takes no refund.
	ClosedHours RefundRefusal = 418
)

// RefuseRefunds refuses every new refund for a reason, until it is given 0.
func (s *Server) RefuseRefunds(why RefundRefusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refundRefusal = why
}

// confirmRefunds has the bank confirm the refunds that are old enough. Each is then
// notified for the second time.
func (s *Server) confirmRefunds(t *transaction) {
	for i, r := range t.refunds {
		if due := r.created.Add(s.cfg.RefundLag); r.confirmed.IsZero() && !due.After(s.cfg.Now()) {
			t.refunds[i].confirmed = due
			s.notify(t)
		}
	}
}

// DenyRefunds sets whether the bank denies refunds, with code 202.
func (s *Server) DenyRefunds(deny bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denyRefunds = deny
}

func (s *Server) refund(req request) object {
	var r struct {
		Key    string `json:"refund_key"`
		Amount int64
		Reason string
	}
	if len(req.body) > 0 && json.Unmarshal(req.body, &r) != nil {
		return failure(413, "The request's body is malformed.")
	}
	if !refundKey.MatchString(r.Key) || utf8.RuneCountInString(r.Reason) > 255 {
		return invalid("refund_key %q or reason %q is not valid", r.Key, r.Reason)
	}
	t := s.find(req.id)
	if t == nil {
		return notFound()
	}
	if i := slices.IndexFunc(t.refunds, func(made refund) bool { return made.key == r.Key }); i >= 0 {
		if s.cfg.RefuseRepeatedRefundKey {
			return failure(406, "Duplicate refund ID")
		}
		return t.describeRefund(t.refunds[i])
	}
	// Midtrans does not say what an amount of 0 does, so this takes the worst case.
	amount := cmp.Or(r.Amount, t.amount)
	switch {
	case !t.is("settlement", "partial_refund") || !slices.Contains(refundable, t.method):
		return wrongState()
	case amount < 0 || amount > t.amount-total(t.refunds):
		return failure(414, "The refund's amount is not valid.")
	case s.refundRefusal == LowBalance:
		return failure(414, "The merchant's funds are insufficient.")
	case s.refundRefusal == ClosedHours:
		return failure(418, "The payment provider allows no refund at this time.")
	}

	s.refunds++
	made := refund{id: s.refunds, key: cmp.Or(r.Key, uuid.NewString()), reason: r.Reason, amount: amount, created: s.cfg.Now()}
	if s.denyRefunds {
		answer := t.describeRefund(made)
		answer["status_code"], answer["status_message"] = "202", "Refund denied by the bank"
		return answer
	}
	if s.cfg.RefundLag == 0 {
		made.confirmed = made.created
	}
	t.refunds = append(t.refunds, made)
	if total(t.refunds) == t.amount {
		s.move(t, "refund")
	} else {
		s.move(t, "partial_refund")
	}
	return t.describeRefund(made)
}

func total(refunds []refund) (sum int64) {
	for _, r := range refunds {
		sum += r.amount
	}
	return sum
}

// describeRefund answers a refund. Its refund_amount is cumulative.
func (t *transaction) describeRefund(r refund) object {
	answer := t.describe()
	answer["refund_chargeback_id"], answer["refund_key"], answer["refund_amount"] = r.id, r.key, rupiah(total(t.refunds))
	return answer
}

// listRefunds adds the refunds made by the given time. Only the two refund
// statuses have the list.
func (t *transaction) listRefunds(answer object, by time.Time) {
	if !t.is("refund", "partial_refund") {
		return
	}
	var list []object
	for _, r := range t.refunds {
		if r.created.After(by) {
			continue
		}
		entry := object{
			"refund_chargeback_id": r.id, "refund_key": r.key, "refund_amount": rupiah(r.amount),
			"reason": r.reason, "created_at": stamp(r.created),
		}
		if !r.confirmed.IsZero() {
			entry["bank_confirmed_at"] = stamp(r.confirmed)
		}
		list = append(list, entry)
	}
	if len(list) == 0 {
		answer["transaction_status"] = "settlement"
		return
	}
	answer["refunds"], answer["refund_amount"] = list, rupiah(total(t.refunds[:len(list)]))
}
