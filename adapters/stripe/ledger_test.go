package stripe_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	operations = 1000 // Of each kind.
	seed       = 1
)

// faultyShop's steps each meet every fault, and then a seeded share of them.
func faultyShop(t *testing.T, steps ...stripefake.Step) *shop {
	faults := map[stripefake.Step]map[stripefake.Fault]float64{}
	for _, step := range steps {
		faults[step] = map[stripefake.Fault]float64{}
		for _, fault := range stripefake.Faults() {
			// A rate limit slows the kind down in real time, so each step meets only the one
			// that is queued below.
			if fault != stripefake.RateLimit {
				faults[step][fault] = 0.025
			}
		}
	}
	s := newShop(t, shopConfig{fake: stripefake.Config{Seed: seed, Faults: faults, SlowBy: 10 * time.Millisecond}, absentAfter: time.Hour})
	for step := range faults {
		s.fake.Fail(step, stripefake.Faults()...)
	}
	return s
}

// settle does what callers and their customers would, until every operation is
// settled: it asks again under the same key, and ends what is pending.
func settle[Req, Res any](s *shop, kind *engine.Handle[Req, Res], requests map[string]Req) {
	for round := 0; len(requests) > 0; round++ {
		if round == 30 {
			s.t.Fatalf("seed %d: %d operations never settled", seed, len(requests))
		}
		var group errgroup.Group
		group.SetLimit(16)
		for name, request := range requests {
			group.Go(func() error {
				if res, err := kind.Do(s.t.Context(), key(name), request); res.Record == nil {
					return err
				}
				return nil
			})
		}
		noError(s.t, group.Wait())

		s.pass(time.Minute) // Lookups say absent, and then what was held arrives.
		s.fake.Release()
		for name := range requests {
			switch r := s.record(name); {
			case r.Status.Settled():
				delete(requests, name)
			case r.Status != operation.StatusPending:
			case strings.HasSuffix(name, "1"):
				_ = s.fake.Reject(r.ProviderID) // It may have ended in an earlier round.
			default:
				_ = s.fake.Complete(r.ProviderID)
			}
		}
		noError(s.t, s.fake.Deliver(s.webhook, s.fake.Scramble(s.fake.TakeEvents())...))
		s.pass(13 * time.Hour) // Every other round, Stripe forgets its keys.
	}
}

func TestThousandPaymentsAndRefundsUnderFaultsAgreeWithTheLedger(t *testing.T) {
	t.Parallel()
	s := faultyShop(t, stripefake.Create, stripefake.Confirm, stripefake.CreateRefund, stripefake.Retrieve, stripefake.Cancel, stripefake.ListRefunds)
	methods := []string{
		stripefake.Pays, stripefake.Pays, stripefake.Declines, stripefake.Authenticates, stripefake.Processes,
		stripefake.RefundPends, stripefake.RefundFails,
	}
	payments := map[string]stripe.PaymentRequest{}
	for i := range operations {
		payments[fmt.Sprint("pay-", i)] = stripe.PaymentRequest{Amount: int64(1000 + i), Currency: "usd", PaymentMethod: methods[i%len(methods)]}
	}
	settle(s, s.charge, payments)

	// Half as many payments as refunds, so that some refunds find too little left.
	paid := s.fake.Movements()[:operations/2]
	refunds := map[string]stripe.RefundRequest{}
	for i := range operations {
		refunds[fmt.Sprint("refund-", i)] = stripe.RefundRequest{
			PaymentIntent: paid[i/2].ID, Amount: []*int64{new(int64(300)), nil, new(int64(900))}[i%3],
		}
	}
	settle(s, s.refund, refunds)
	s.fake.Heal()
	s.fake.Release()
	s.pass(25 * time.Hour)

	moved, returned := map[operation.ID][]stripefake.Movement{}, map[operation.ID]bool{}
	for _, m := range s.fake.Movements() {
		if id := must(operation.ParseID(m.Metadata[stripe.ReferenceKey])); m.Kind == stripefake.RefundReturned {
			returned[id] = true
			must(s.Engine.Check(t.Context(), id)) // Its event may be one that was lost.
		} else {
			moved[id] = append(moved[id], m)
		}
	}
	counts := map[string]int{}
	for r, err := range s.Engine.List(t.Context(), engine.Filter{}) {
		noError(t, err)
		committed := r.Status == operation.StatusCommitted
		counts[r.Kind+" "+string(r.Status)]++
		counts["all"]++
		switch m := moved[r.ID]; {
		case len(m) > 1:
			t.Errorf("seed %d: %s moved money %d times", seed, r.Key.Name, len(m))
		case committed && (len(m) == 0 || m[0].ID != r.ProviderID || !strings.Contains(string(r.Result), fmt.Sprintf(`"amount":%d,`, m[0].Amount))),
			!committed && len(m) == 1 && !returned[r.ID]:
			t.Errorf("seed %d: %s is %s as %s, but the ledger has %v", seed, r.Key.Name, r.Status, r.Result, m)
		case (r.Review == operation.Conflict) != (committed && returned[r.ID]), r.ReversedAt.IsZero() == (committed && returned[r.ID]):
			t.Errorf("seed %d: %s has review %q (%s), and returned is %t", seed, r.Key.Name, r.Review, r.Notes.ReviewReason, returned[r.ID])
		case r.Kind == "charge" && !committed && s.fake.Status(r.ProviderID) != "canceled":
			t.Errorf("seed %d: %s is declined, but could be confirmed again", seed, r.Key.Name)
		}
	}
	t.Log(counts, "returned", len(returned))
	equal(t, "operations", counts["all"], 2*operations)
	equal(t, "kinds of ending", len(counts)-1, 4)

	confirmed := map[string]bool{}
	for _, r := range s.fake.Requests(stripefake.Confirm) {
		equal(t, "a second confirm of "+r.ID, confirmed[r.ID], false)
		confirmed[r.ID] = r.Fault != stripefake.RateLimit && r.Fault != stripefake.LockTimeout // A 429 may be tried again under its reference.
	}
	equal(t, "a secret in the log", strings.Contains(s.log.String(), "_secret_") || strings.Contains(s.log.String(), secret), false)
}

func TestPagesCapturesTransfersAndPayoutsUnderFaultsAgreeWithTheLedger(t *testing.T) {
	t.Parallel()
	const each = 40
	s := faultyShop(t, stripefake.CreateSession, stripefake.Capture, stripefake.CreateTransfer, stripefake.CreatePayout,
		stripefake.RetrieveSession, stripefake.Retrieve, stripefake.ListTransfers, stripefake.ListPayouts)
	pages, captures := map[string]stripe.CheckoutRequest{}, map[string]stripe.CaptureRequest{}
	transfers, payouts := map[string]stripe.TransferRequest{}, map[string]stripe.PayoutRequest{}
	for i := range each {
		pages[fmt.Sprint("page-", i)], transfers[fmt.Sprint("transfer-", i)], payouts[fmt.Sprint("payout-", i)] = basket(), share, wages
		if i%2 == 0 { // Two captures compete for each hold.
			request := stripe.CaptureRequest{PaymentIntent: confirmed(t, s.client, hold(stripefake.Pays)), AmountToCapture: new(int64(2000))}
			captures[fmt.Sprint("capture-", i)], captures[fmt.Sprint("capture-", i+1)] = request, request
		}
	}
	settle(s, s.checkout, pages)
	settle(s, s.capture, captures)
	settle(s, s.transfer, transfers)
	settle(s, s.payout, payouts)
	s.fake.Heal()
	s.fake.Release()
	s.pass(25 * time.Hour)

	moved := map[operation.ID]int{}
	for _, m := range s.fake.Movements() {
		moved[must(operation.ParseID(cmp.Or(m.Metadata[stripe.CaptureKey], m.Metadata[stripe.ReferenceKey])))]++
	}
	counts := map[string]int{}
	for r, err := range s.Engine.List(t.Context(), engine.Filter{}) {
		noError(t, err)
		counts[r.Kind+" "+string(r.Status)]++
		if n := moved[r.ID]; n > 1 || (n == 1) != (r.Status == operation.StatusCommitted) || r.Review != "" {
			t.Errorf("seed %d: %s is %s, flagged %q (%s), and moved money %d times", seed, r.Key.Name, r.Status, r.Review, r.Notes.ReviewReason, n)
		}
	}
	t.Log(counts)
	equal(t, "captures", counts["capture committed"], each/2)
	equal(t, "transfers", counts["transfer committed"], each)
	equal(t, "kinds of ending", len(counts), 7) // Only a transfer is never declined.
}
