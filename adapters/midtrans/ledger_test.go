package midtrans_test

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Each of the two HTTP styles takes half.
const charges, refunds = 1000, 1000

func TestAThousandChargesAndRefundsAgreeWithTheLedger(t *testing.T) {
	for seed, inHTTP := range []bool{false, true} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			faults := map[midtransfake.Fault]float64{}
			for _, fault := range midtransfake.Faults() {
				faults[fault] = 0.03
			}
			// A rate limit slows the rest down in real time, so few calls meet one, and one lookup.
			faults[midtransfake.RateLimit] = 0.003
			lookupFaults := maps.Clone(faults)
			delete(lookupFaults, midtransfake.RateLimit)
			f := newFixture(t, midtransfake.Config{
				Seed: uint64(seed), CodesInHTTP: inHTTP, RefuseRepeatedRefundKey: inHTTP, StatusLag: 20 * time.Second,
				CallFaults: faults, LookupFaults: lookupFaults, UnreliableNotifications: true,
			})
			f.fake.FailLookups(midtransfake.RateLimit)

			amounts := map[string]int64{}
			paid := f.chargeMany(charges/2, amounts)
			f.refundMany(refunds/2, paid, amounts)
			f.fake.Heal()
			f.pass(25 * time.Hour) // The last rechecks.
			f.audit(amounts)
		})
	}
}

// chargeMany charges by every method, and pays, cancels or leaves those that
// pend. It returns the orders that can be refunded.
func (f *fixture) chargeMany(n int, amounts map[string]int64) (refundable []string) {
	methods := []midtrans.ChargeRequest{
		card(midtransfake.CardAccepted), card(midtransfake.CardDenied), card(midtransfake.CardChallenged),
		threeDSecure(), transfer(), method("qris", `{}`), method("gopay", `{}`),
	}
	name := func(i int) string { return fmt.Sprint("charge ", i) }
	for i := range n {
		amounts[name(i)] = int64(100_000 + i)
	}
	f.untilSettled(n, func(i int) error {
		request := methods[i%len(methods)]
		request.TransactionDetails.GrossAmount = amounts[name(i)]
		res, err := f.charges.Do(f.t.Context(), key(name(i)), request)
		switch pends := errors.Is(err, operation.ErrPending); {
		case pends && i%5 == 0:
			_, _ = f.charges.Cancel(f.t.Context(), key(name(i)))
		case pends && i%5 > 1:
			_ = f.fake.Pay(res.Value.OrderID) // It may be paid already, or have expired.
		}
		return err
	})
	for i := range n {
		if r := f.record(name(i)); r.Status == operation.StatusCommitted && methods[i%len(methods)].BankTransfer == nil {
			_ = f.fake.Settle(r.Reference()) // Only a capture needs it.
			refundable = append(refundable, r.Reference())
		}
	}
	return refundable
}

// refundMany makes several refunds of each order, and some that are too large.
func (f *fixture) refundMany(n int, orders []string, amounts map[string]int64) {
	name := func(i int) string { return fmt.Sprint("refund ", i) }
	for i := range n {
		amounts[name(i)] = int64(40_000 + i)
	}
	f.untilSettled(n, func(i int) error {
		request := midtrans.RefundRequest{OrderID: orders[i%len(orders)], Amount: new(amounts[name(i)])}
		_, err := f.refunds.Do(f.t.Context(), key(name(i)), request)
		return err
	})
}

// untilSettled retries each key as a client would, while time passes, held
// requests land and notifications arrive.
func (f *fixture) untilSettled(n int, do func(i int) error) {
	var done sync.Map
	for round := range 40 {
		var group errgroup.Group
		group.SetLimit(32)
		left := 0
		for i := range n {
			if _, ok := done.Load(i); ok {
				continue
			}
			left++
			group.Go(func() error {
				if !operation.Retryable(do(i)) {
					done.Store(i, true)
				}
				return nil
			})
		}
		_ = group.Wait()
		if left == 0 {
			return
		}
		// A held request lands after a lookup and an expire have missed it, but within AbsentAfter.
		f.pass(time.Minute)
		f.fake.Release()
		f.notify()
		if round > 0 {
			f.pass(25 * time.Hour)
		}
	}
	f.t.Fatal("some operations never settled")
}

// audit requires that money moved once for each committed operation, and for nothing else.
func (f *fixture) audit(amounts map[string]int64) {
	ledger := f.fake.Ledger()
	moved, requests := map[operation.ID]midtransfake.Entry{}, 0
	for reference, entry := range ledger {
		id, err := operation.ParseID(reference)
		must(f.t, err)
		sum := moved[id]
		moved[id] = midtransfake.Entry{
			Requests: sum.Requests + entry.Requests, Movements: sum.Movements + entry.Movements, Amount: sum.Amount + entry.Amount,
		}
		requests += entry.Requests
		if entry.Status == "pending" {
			f.t.Errorf("order %s can still be paid", reference)
		}
	}
	counts := map[string]int{}
	for r, err := range f.env.Engine.List(f.t.Context(), engine.Filter{}) {
		must(f.t, err)
		got := moved[r.ID]
		want := midtransfake.Entry{Requests: min(got.Requests, r.Attempt)} // An attempt sends once at most.
		if r.Status == operation.StatusCommitted {
			want.Movements, want.Amount = 1, amounts[r.Key.Name]
		}
		if got != want || !r.Status.Settled() || r.Review != "" {
			f.t.Errorf("%s is %s with review %q; the ledger has %+v, want %+v\n%+v", r.Key.Name, r.Status, r.Review, got, want, r.Notes.History)
		}
		counts[r.Kind+" "+string(r.Status)]++
	}
	f.t.Log(requests, "requests;", counts)
	if len(moved) != len(amounts) || len(counts) != 5 || requests == len(amounts) {
		f.t.Errorf("%d of %d operations reached the fake, in %d requests: %v", len(moved), len(amounts), requests, counts)
	}
}
