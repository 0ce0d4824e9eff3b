package stripe_test

import (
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
	for i := range 100 {
		must(p.Prepare(t.Context(), engine.Attempt[Req]{Reference: fmt.Sprint("newer-", i), Request: request}))
	}
}

func TestPaymentIsFoundByItsReferenceThoughTheSearchLags(t *testing.T) {
	s := newShop(t, shopConfig{})
	payments, request := stripe.Payments(s.client), pay(stripefake.Pays)
	id := s.paid("k", stripefake.Pays)
	ours := s.record("k").Reference()
	equal(t, "among the newest", find(t, payments, ours, request), "succeeded "+id)
	equal(t, "another reference", find(t, payments, reference, request), "absent ")

	bury(t, payments, request)
	s.pass(time.Minute)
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

func TestSearchThatListsOnlyOthersSaysNothing(t *testing.T) {
	client := script(t, list(false), list(false, intent("succeeded", `,"metadata":{"sekali_reference":"another"}`)))
	equal(t, "verdict", find(t, stripe.Payments(client), reference, pay(stripefake.Pays)), "unknown ")
}

func TestAccountWithNoSearchLooksOnlyAmongTheNewest(t *testing.T) {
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
