package stripe_test

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestSandboxBehavesAsTheAdapterAssumes(t *testing.T) {
	key := os.Getenv("SEKALI_TEST_STRIPE_KEY")
	if key == "" {
		t.Skip("set SEKALI_TEST_STRIPE_KEY to a sandbox's secret key")
	}
	if !strings.HasPrefix(key, "sk_test_") && !strings.HasPrefix(key, "rk_test_") {
		t.Fatal("SEKALI_TEST_STRIPE_KEY must be a test key: sk_test_ or rk_test_")
	}
	checkAssumptions(t, must(stripe.New(stripe.Config{Secret: key})))
}

func TestFakeBehavesAsTheAdapterAssumes(t *testing.T) {
	checkAssumptions(t, clientOf(t, stripefake.New(stripefake.Config{})))
}

func checkAssumptions(t *testing.T, client *stripe.Client) {
	s := &shop{t: t, Env: enginetest.New(t, enginetest.Config{})}
	ctx, payments := t.Context(), stripe.Payments(client)
	charge, refund := register(s, "charge", payments, 0, 0), register(s, "refund", stripe.Refunds(client), 0, 0)
	checkout, capture := register(s, "checkout", stripe.Checkouts(client), 0, 0), register(s, "capture", stripe.Captures(client), 0, 0)

	paid, err := charge.Do(ctx, key("paid"), pay(stripefake.Pays))
	noError(t, err)
	attempt := engine.Attempt[stripe.PaymentRequest]{Reference: rand.Text(), Handle: paid.Value.ID, Request: pay(stripefake.Pays)}
	equal(t, "cancelling a success", verdict(payments.Cancel(ctx, attempt)), "succeeded")

	attempt.Handle = must(payments.Prepare(ctx, attempt))
	equal(t, "before a confirm", verdict(payments.Lookup(ctx, attempt)), "absent")
	equal(t, "a cancel", verdict(payments.Cancel(ctx, attempt)), "closed")
	equal(t, "a second cancel", verdict(payments.Cancel(ctx, attempt)), "closed")
	equal(t, "a late confirm", verdict(payments.Call(ctx, attempt)), "unknown")
	equal(t, "after it", verdict(payments.Lookup(ctx, attempt)), "declined")

	_, err = charge.Do(ctx, key("declined"), pay(stripefake.Declines))
	wantError(t, err, operation.ErrDeclined)

	waiting, err := charge.Do(ctx, key("3DS"), pay(stripefake.Authenticates))
	wantError(t, err, operation.ErrPending)
	equal(t, "an action is needed", must(client.Action(ctx, "shop", waiting.Value.ID)).Needed(), true)
	_, err = charge.Cancel(ctx, key("3DS"))
	noError(t, err)

	part, err := refund.Do(ctx, key("part"), stripe.RefundRequest{PaymentIntent: paid.Value.ID, Amount: new(int64(500))})
	noError(t, err)
	equal(t, "the refund's lookup", verdict(stripe.Refunds(client).Lookup(ctx, engine.Attempt[stripe.RefundRequest]{
		Reference: part.Record.Reference(), Request: stripe.RefundRequest{PaymentIntent: paid.Value.ID},
	})), "succeeded")
	_, err = refund.Do(ctx, key("too much"), stripe.RefundRequest{PaymentIntent: paid.Value.ID, Amount: new(int64(2001))})
	wantError(t, err, operation.ErrDeclined)

	equal(t, "by its reference", find(t, payments, paid.Record.Reference(), pay(stripefake.Pays)), "succeeded "+paid.Value.ID)
	do(s, charge, "no such method", pay("pm_missing"), operation.ErrDeclined)

	held := stripe.CaptureRequest{PaymentIntent: do(s, charge, "hold", hold(stripefake.Pays), operation.ErrPending).ID, AmountToCapture: new(int64(2000))}
	do(s, capture, "capture", held, nil)
	do(s, capture, "a second capture", held, operation.ErrDeclined)
	_, err = charge.Check(ctx, key("hold")) // It commits only if the capture's metadata is on the intent.
	noError(t, err)

	equal(t, "the page has a URL", do(s, checkout, "page", basket(), operation.ErrPending).URL != "", true)
	_, err = checkout.Cancel(ctx, key("page"))
	noError(t, err)
}
