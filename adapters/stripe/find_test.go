package stripe_test

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func find[Req, Res any](t *testing.T, finder engine.Finder[Req, Res], reference string, request Req) string {
	found, err := finder.FindByReference(t.Context(), engine.Attempt[Req]{Reference: reference, Request: request})
	return verdict(found, err) + " " + found.Handle
}

// bury pushes what there is off the first page of its list.
func bury[Req any](t *testing.T, p engine.Preparer[Req], request Req) {
	for range 100 {
		must(p.Prepare(t.Context(), engine.Attempt[Req]{Reference: fmt.Sprint("newer-", rand.Text()), Request: request}))
	}
}

func TestPaymentIsFoundByItsReferenceThoughTheSearchLags(t *testing.T) {
	s := newShop(t, shopConfig{})
	payments, request := stripe.Payments(s.client), pay(stripefake.Pays)
	id := s.paid("k", stripefake.Pays)
	ours := s.record("k").Reference()
	equal(t, "among the newest", find(t, payments, ours, request), "succeeded "+id)
	equal(t, "another reference", find(t, payments, reference, request), "absent ")

	s.pass(time.Hour)
	bury(t, payments, request)
	bury(t, payments, request)
	equal(t, "in the search", find(t, payments, ours, request), "succeeded "+id)
	for _, step := range []stripefake.Step{stripefake.ListIntents, stripefake.Search, stripefake.Retrieve} {
		s.fake.Fail(step, stripefake.ErrorBefore)
		equal(t, "a failed "+string(step), strings.Fields(find(t, payments, ours, request))[0], "unknown")
	}

	s.pass(24 * time.Hour) // Stripe forgets the idempotency key.
	again := engine.Attempt[stripe.PaymentRequest]{Reference: ours, Request: request}
	again.Handle = must(payments.Prepare(t.Context(), again))
	equal(t, "beside an unconfirmed one", find(t, payments, ours, request), "succeeded "+id)
	must(payments.Call(t.Context(), again))
	equal(t, "paid twice", find(t, payments, ours, request), "succeeded, conflict "+id)
}

func TestPaymentThatTheSearchLacksIsFoundBehindManyNewerOnes(t *testing.T) {
	for name, config := range map[string]stripe.Config{"search": {}, "no search": {NoSearch: true}} {
		s := newShop(t, shopConfig{client: config})
		payments, request := stripe.Payments(s.client), pay(stripefake.Pays)
		for range 3 {
			bury(t, payments, request) // These are too old to be read to their end.
		}
		s.pass(2 * time.Hour)
		id, ours := s.paid("k", stripefake.Pays), s.record("k").Reference()
		if config.NoSearch {
			s.pass(50 * time.Minute)
		}
		bury(t, payments, request)
		bury(t, payments, request)
		s.fake.Fail(stripefake.ListIntents, stripefake.None, stripefake.ErrorBefore)
		equal(t, name+": with a page that fails", strings.Fields(find(t, payments, ours, request))[0], "unknown")

		for _, pages := range []int{3, 1} { // Only the first page is read again.
			before := len(s.fake.Requests(stripefake.ListIntents))
			equal(t, name, find(t, payments, ours, request), "succeeded "+id)
			equal(t, name+": pages", len(s.fake.Requests(stripefake.ListIntents))-before, pages)
		}
		later := s.paid("later", stripefake.Pays)
		bury(t, payments, request)
		bury(t, payments, request)
		equal(t, name+": between the pages that are kept", find(t, payments, s.record("later").Reference(), request), "succeeded "+later)
		equal(t, name+": another reference", find(t, payments, reference, request), "absent ")
	}
}

func TestOldSessionThatWasJustPaidIsFoundByItsIntent(t *testing.T) {
	s := newShop(t, shopConfig{})
	checkouts, id := stripe.Checkouts(s.client), s.page("k", basket())
	bury(t, checkouts, basket())
	s.pass(10 * time.Minute)
	bury(t, checkouts, basket())
	noError(t, s.fake.Complete(id))
	equal(t, "verdict", find(t, checkouts, s.record("k").Reference(), basket()), "succeeded "+id)
}

func TestSearchThatListsOnlyOthersSaysNothing(t *testing.T) {
	client := script(t, list(false), list(false, intent("succeeded", `,"metadata":{"sekali_reference":"another"}`)))
	equal(t, "verdict", find(t, stripe.Payments(client), reference, pay(stripefake.Pays)), "unknown ")
}

func TestAccountWithNoSearchNeverSearches(t *testing.T) {
	s := newShop(t, shopConfig{client: stripe.Config{NoSearch: true}})
	id := s.paid("k", stripefake.Pays)
	equal(t, "verdict", find(t, stripe.Payments(s.client), s.record("k").Reference(), pay(stripefake.Pays)), "succeeded "+id)
	equal(t, "searches", len(s.fake.Requests(stripefake.Search)), 0)
}

func TestSessionIsFoundByItsReference(t *testing.T) {
	s := newShop(t, shopConfig{})
	checkouts, id := stripe.Checkouts(s.client), s.page("k", basket())
	ours := s.record("k").Reference()
	equal(t, "open", find(t, checkouts, ours, basket()), "pending "+id)
	noError(t, s.fake.Complete(id))
	s.pass(time.Minute)
	equal(t, "in the list and the search", find(t, checkouts, ours, basket()), "succeeded "+id)
	bury(t, checkouts, basket())
	equal(t, "in the search", find(t, checkouts, ours, basket()), "succeeded "+id)
	equal(t, "another reference", find(t, checkouts, reference, basket()), "absent ")
}

func TestCaptureIsFoundOnlyUnderItsOwnReference(t *testing.T) {
	s := newShop(t, shopConfig{})
	captures, request := stripe.Captures(s.client), s.held("hold", 2000)
	do(s, s.capture, "k", request, nil)
	equal(t, "its own", find(t, captures, s.record("k").Reference(), request), "succeeded ")
	equal(t, "another", find(t, captures, reference, request), "absent ")
	s.want("hold", string(operation.StatusPending))
}

// forget deletes every operation, as the restore of an early backup does, and starts a recovery.
func (s *shop) forget() {
	db := must(sql.Open("sqlite", s.Database))
	must(db.ExecContext(s.t.Context(), "DELETE FROM sekali_operations"))
	noError(s.t, db.Close())
	must(s.Engine.Recover(s.t.Context(), operation.Forever))
	s.pass(time.Hour)
}

func TestRetriesAfterARestorePayNothingTwice(t *testing.T) {
	s := newShop(t, shopConfig{})
	// The first reference of this payment is closed, so the second has the money.
	s.fake.Fail(stripefake.Confirm, stripefake.DropRequest)
	do(s, s.charge, "paid", pay(stripefake.Pays), operation.ErrUnresolved)
	s.pass(time.Minute)
	back, capture := stripe.RefundRequest{PaymentIntent: s.paid("paid", stripefake.Pays), Amount: new(int64(500))}, s.held("hold", 2000)
	noError(t, s.fake.Complete(s.page("page", basket())))
	noError(t, s.fake.Complete(do(s, s.payout, "payout", wages, operation.ErrPending).ID))
	retry := func() {
		do(s, s.charge, "paid", pay(stripefake.Pays), nil)
		do(s, s.checkout, "page", basket(), nil)
		do(s, s.capture, "capture", capture, nil)
		do(s, s.refund, "refund", back, nil)
		do(s, s.transfer, "transfer", share, nil)
		do(s, s.payout, "payout", wages, nil)
	}
	s.deliver()
	retry()

	s.pass(25 * time.Hour) // Stripe forgets its idempotency keys, so only a lookup can help.
	bury(t, stripe.Payments(s.client), pay(stripefake.Pays))
	bury(t, stripe.Checkouts(s.client), basket())
	s.forget()
	retry()
	equal(t, "the hold", do(s, s.charge, "hold", hold(stripefake.Pays), nil).AmountReceived, 2000)
	s.paid("new", stripefake.Pays)
	for r, err := range s.Engine.List(t.Context(), engine.Filter{}) {
		noError(t, err)
		s.want(r.Key.Name, "committed")
	}
	s.wantLedger("charged 2500", "charged 2500", "paid-out 900", "charged 2000", "refunded 500", "transferred 700", "charged 2500")
}

func TestATransferThatPassedAfterRefusalsIsFoundAfterARestore(t *testing.T) {
	s := newShop(t, shopConfig{})
	for range 3 {
		s.fake.Refuse(stripefake.CreateTransfer, 400, "balance_insufficient")
		do(s, s.transfer, "k", share, operation.ErrNoEffect)
	}
	id := do(s, s.transfer, "k", share, nil).ID
	s.pass(25 * time.Hour)
	s.forget()
	equal(t, "the transfer", do(s, s.transfer, "k", share, nil).ID, id)
}

func TestForgottenPageIsHandedOutAgainAndCanBeCancelled(t *testing.T) {
	s := newShop(t, shopConfig{})
	id := s.page("k", basket())
	s.forget()
	equal(t, "the session", s.page("k", basket()), id)
	equal(t, "creates", len(s.fake.Requests(stripefake.CreateSession)), 1)
	must(s.checkout.Cancel(t.Context(), key("k")))
	equal(t, "at Stripe", s.fake.Status(id), "expired")
}

func TestCancelOfAForgottenKeyFindsItsMoneyWithNoRequest(t *testing.T) {
	s := newShop(t, shopConfig{})
	grouped, ofSeller := share, wages
	grouped.TransferGroup, ofSeller.StripeAccount = "order 42", "acct_seller"
	do(s, s.refund, "refund", stripe.RefundRequest{PaymentIntent: s.paid("charge", stripefake.Pays)}, nil)
	do(s, s.capture, "capture", s.held("hold", 2000), nil)
	do(s, s.transfer, "transfer", grouped, nil)
	noError(t, s.fake.Complete(s.page("checkout", basket())))
	noError(t, s.fake.Complete(do(s, s.payout, "of a seller", ofSeller, operation.ErrPending).ID))
	open := s.page("open", basket())
	s.forget()

	cancel := func(kind, name string, want error) {
		t.Helper()
		if _, err := must(s.Engine.JSON(kind)).Cancel(t.Context(), key(name)); !errors.Is(err, want) {
			t.Errorf("%s: error = %v, want %v", name, err, want)
		}
	}
	for _, kind := range []string{"charge", "checkout", "capture", "refund", "transfer"} {
		cancel(kind, kind, operation.ErrCommitted)
		cancel(kind, "a new "+kind, nil)
	}
	cancel("payout", "of a seller", operation.ErrUnresolved)
	cancel("checkout", "open", nil)
	equal(t, "the forgotten page", s.fake.Status(open), "expired")
}

func TestDestinationChangesWithTheAddressTheKeyAndTheAccount(t *testing.T) {
	seen := map[string]bool{}
	for _, cfg := range []stripe.Config{
		{Secret: secret}, {Secret: secret, BaseURL: "https://api.stripe.com/v1/"}, // These two are the same.
		{Secret: secret + "2"}, {Secret: secret, Account: "acct_1"}, {Secret: secret, BaseURL: "https://stripe.example"},
	} {
		seen[stripe.Transfers(must(stripe.New(cfg))).Traits().Destination] = true
	}
	equal(t, "destinations", len(seen), 4)
}
