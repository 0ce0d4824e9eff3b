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
	}

	s.refunds++
	made := refund{id: s.refunds, key: cmp.Or(r.Key, uuid.NewString()), reason: r.Reason, amount: amount, created: s.cfg.Now()}
	if s.denyRefunds {
		answer := t.describeRefund(made)
		answer["status_code"], answer["status_message"] = "202", "Refund denied by the bank"
		return answer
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
		if !r.created.After(by) {
			list = append(list, object{
				"refund_chargeback_id": r.id, "refund_key": r.key, "refund_amount": rupiah(r.amount),
				"reason": r.reason, "created_at": stamp(r.created),
			})
		}
	}
	if len(list) == 0 {
		answer["transaction_status"] = "settlement"
		return
	}
	answer["refunds"], answer["refund_amount"] = list, rupiah(total(t.refunds[:len(list)]))
}
