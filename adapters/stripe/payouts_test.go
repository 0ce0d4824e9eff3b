package stripe_test

import (
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/operation"
)

func TestPayoutEndsAsTheBankLeavesIt(t *testing.T) {
	s := newShop(t, shopConfig{})
	ids := map[string]string{}
	for _, name := range []string{"paid", "fails", "returned", "returned unseen"} {
		s.fake.Fail(stripefake.CreatePayout, stripefake.DropAnswer)
		ids[name] = do(s, s.payout, name, wages, operation.ErrPending).ID
		if name != "fails" {
			noError(t, s.fake.Complete(ids[name]))
		}
	}
	noError(t, s.fake.Reject(ids["fails"]))
	noError(t, s.fake.Reject(ids["returned unseen"]))
	s.deliver()
	s.want("returned", "committed")
	s.pass(72 * time.Hour)
	noError(t, s.fake.Reject(ids["returned"]))
	s.deliver()

	s.want("paid", "committed")
	s.want("returned", reversed)
	s.want("returned unseen", "declined")
	equal(t, "why", do(s, s.payout, "fails", wages, operation.ErrDeclined).FailureCode, "account_closed")
	s.wantLedger("paid-out 900", "paid-out 900", "paid-out 900", "payout-returned 900", "payout-returned 900")
}

func TestOnlyAPayoutThatHasNotLeftIsCancelled(t *testing.T) {
	s := newShop(t, shopConfig{})
	instant := wages
	instant.Method = "instant"
	waiting := do(s, s.payout, "waiting", wages, operation.ErrPending).ID
	do(s, s.payout, "in transit", instant, operation.ErrPending)
	s.fake.Fail(stripefake.CreatePayout, stripefake.Hold)
	do(s, s.payout, "lost", wages, operation.ErrUnresolved)
	s.pass(10 * time.Minute)
	for name, want := range map[string]error{"waiting": nil, "in transit": operation.ErrPending, "lost": operation.ErrUnresolved} {
		_, err := s.payout.Cancel(t.Context(), key(name))
		wantError(t, err, want)
	}
	equal(t, "the payout", s.fake.Status(waiting), "canceled")

	s.fake.Release()
	s.deliver()
	s.want("lost", "cancelled")
	s.wantLedger()
}

func TestPayoutNamesItsAccountOnlyIfTheCredentialsDoNot(t *testing.T) {
	request := wages
	request.StripeAccount = "acct_seller"
	s := newShop(t, shopConfig{})
	s.fake.Fail(stripefake.CreatePayout, stripefake.DropAnswer)
	do(s, s.payout, "k", request, operation.ErrPending)
	equal(t, "account", s.fake.Requests(stripefake.CreatePayout)[0].Header.Get("Stripe-Account"), "acct_seller")

	bound := newShop(t, shopConfig{client: stripe.Config{Account: "acct_own"}})
	do(bound, bound.payout, "k", request, operation.ErrNoEffect)
	equal(t, "payouts sent", len(bound.fake.Requests(stripefake.CreatePayout)), 0)
}

func TestEachAnswerToAPayoutHasItsVerdict(t *testing.T) {
	payout := func(status, more string) answer {
		return answer{status: 200, body: `{"id":"po_1","object":"payout","status":"` + status + `"` + more + `}`}
	}
	statuses := rows{
		"paid":       {payout("paid", `,"reversed_by":null`), "succeeded"},
		"pending":    {payout("pending", ""), "pending"},
		"in_transit": {payout("in_transit", ""), "pending"},
		"canceled":   {payout("canceled", ""), "declined"},
		"odd":        {payout("odd", ""), "unknown"},
	}
	run(t, func(t *testing.T, c *stripe.Client) string {
		return verdict(stripe.Payouts(c).Call(t.Context(), attemptOf(wages)))
	}, statuses, failures, refusals, rows{"failed": {payout("failed", ""), "declined"}})

	known := attemptOf(wages)
	known.ProviderID = "po_1"
	run(t, func(t *testing.T, c *stripe.Client) string {
		return verdict(stripe.Payouts(c).Lookup(t.Context(), known))
	}, statuses, allUnknown(refusals), rows{
		"failed":   {payout("failed", ""), "reversed, returned"},
		"reversed": {payout("paid", `,"reversed_by":"po_2"`), "reversed"},
	})
}
