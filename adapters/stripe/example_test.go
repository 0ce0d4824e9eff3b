package stripe_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func Example() {
	dir, err := os.MkdirTemp("", "sekali")
	if err == nil {
		err = errors.Join(payAndRefund(context.Background(), dir), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// the customer must act: true
	// paid: 2500 usd
	// refunded: 500
	// movements: 2
	// the customer has a page: true
	// captured: 2000 of 3000
}

func payAndRefund(ctx context.Context, dir string) error {
	store, err := sqlite.Open(ctx, filepath.Join(dir, "sekali.db"), sqlite.Config{})
	if err != nil {
		return err
	}
	defer store.Close()
	eng, err := engine.New(store, engine.Config{})
	if err != nil {
		return err
	}
	defer eng.Close(ctx)

	fake := stripefake.New(stripefake.Config{})
	server := httptest.NewServer(fake)
	defer server.Close()
	fake.Fail(stripefake.Confirm, stripefake.DropAnswer)

	client, err := stripe.New(stripe.Config{Secret: "sk_test_123", BaseURL: server.URL})
	if err != nil {
		return err
	}
	charge, err := engine.Register(eng, engine.Kind[stripe.PaymentRequest, stripe.Payment]{
		Name: "charge", Provider: stripe.Payments(client), Retention: operation.Forever,
	})
	if err != nil {
		return err
	}
	refund, err := engine.Register(eng, engine.Kind[stripe.RefundRequest, stripe.Refund]{
		Name: "refund", Provider: stripe.Refunds(client), Retention: operation.Forever,
	})
	if err != nil {
		return err
	}

	events, err := stripe.Webhook(eng, stripe.WebhookConfig{Secrets: []string{"whsec_test"}})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /webhooks/stripe", events)

	key := operation.Key{Scope: "shop", Name: "pay-7f3a"}
	request := stripe.PaymentRequest{Amount: 2500, Currency: "usd", PaymentMethod: "pm_card_authenticationRequired"}
	res, err := charge.Do(ctx, key, request, engine.Exclusive("order:42"))

	if errors.Is(err, operation.ErrPending) {
		action, err := client.Action(ctx, key.Scope, res.Value.ID)
		if err != nil {
			return err
		}
		if action.Needed() {
			showCustomer(action.ClientSecret(), action.NextAction())
		}
	}

	if err := fake.Complete(res.Value.ID); err != nil {
		return err
	}
	if res, err = charge.Check(ctx, key); err != nil {
		return err
	}
	fmt.Println("paid:", res.Value.Amount, res.Value.Currency)

	back, err := refund.Do(ctx, key.Child("refund", "1"), stripe.RefundRequest{
		PaymentIntent: res.Value.ID, Amount: new(int64(500)),
	})
	fmt.Println("refunded:", back.Value.Amount)
	fmt.Println("movements:", len(fake.Movements()))
	if err != nil {
		return err
	}
	return holdOnAPage(ctx, eng, client, fake)
}

func holdOnAPage(ctx context.Context, eng *engine.Engine, client *stripe.Client, fake *stripefake.Server) error {
	checkout, err := engine.Register(eng, engine.Kind[stripe.CheckoutRequest, stripe.Session]{
		Name: "checkout", Provider: stripe.Checkouts(client), Retention: operation.Forever, CancelAfter: time.Hour,
	})
	if err != nil {
		return err
	}
	capture, err := engine.Register(eng, engine.Kind[stripe.CaptureRequest, stripe.Payment]{
		Name: "capture", Provider: stripe.Captures(client), Retention: operation.Forever, AbsentAfter: time.Minute,
	})
	if err != nil {
		return err
	}

	key := operation.Key{Scope: "shop", Name: "pay-9c1e"}
	page, err := checkout.Do(ctx, key, stripe.CheckoutRequest{
		LineItems:         []stripe.LineItem{{Price: "price_fake", Quantity: 3}},
		SuccessURL:        "https://shop.example/done",
		PaymentIntentData: stripe.PaymentIntentData{CaptureMethod: "manual"},
	}, engine.Exclusive("order:43"))
	if errors.Is(err, operation.ErrPending) {
		redirect(page.Value.URL)
	}

	if _, err := fake.Pay(page.Value.ID, stripefake.Pays); err != nil {
		return err
	}
	held, err := checkout.Check(ctx, key)
	if !errors.Is(err, operation.ErrPending) {
		return err
	}
	taken, err := capture.Do(ctx, key.Child("capture"), stripe.CaptureRequest{
		PaymentIntent: held.Value.PaymentIntent, AmountToCapture: new(int64(2000)),
	}, engine.Subject("order:43"))
	fmt.Println("captured:", taken.Value.AmountReceived, "of", taken.Value.Amount)
	return err
}

func redirect(url string) { fmt.Println("the customer has a page:", url != "") }

func showCustomer(clientSecret string, nextAction []byte) {
	fmt.Println("the customer must act:", clientSecret != "" && len(nextAction) > 0)
}
