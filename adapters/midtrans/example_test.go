package midtrans_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func Example() {
	if err := payAndRefund(context.Background()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// show the customer: https://midtrans.invalid/snap/
	// payment: settlement
	// refund: partial_refund
}

func show(url string) {
	page, _ := path.Split(url)
	fmt.Println("show the customer:", page)
}

func payAndRefund(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "sekali")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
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

	fake := midtransfake.New(midtransfake.Config{})
	server := httptest.NewServer(fake)
	defer server.Close()
	client, err := midtrans.NewClient(midtrans.Config{BaseURL: server.URL, ServerKey: midtransfake.ServerKey})
	if err != nil {
		return err
	}

	pay, err := engine.Register(eng, engine.Kind[midtrans.SnapRequest, midtrans.Charge]{
		Name: "pay", Provider: midtrans.Snap(client), Retention: operation.Forever,
	})
	if err != nil {
		return err
	}
	key := operation.Key{Scope: "shop", Name: "pay-7f3a"}
	res, err := pay.Do(ctx, key, midtrans.SnapRequest{TransactionDetails: midtrans.TransactionDetails{GrossAmount: 50_000}})
	if errors.Is(err, operation.ErrPending) {
		show(res.Value.RedirectURL)
	}

	mux := http.NewServeMux()
	mux.Handle("POST /webhooks/midtrans", midtrans.Webhook(eng, client))

	if err := fake.Pay(res.Value.OrderID); err != nil {
		return err
	}
	if res, err = pay.Check(ctx, key); err != nil {
		return err
	}
	fmt.Println("payment:", res.Value.TransactionStatus)

	refund, err := engine.Register(eng, engine.Kind[midtrans.RefundRequest, midtrans.Refund]{
		Name: "refund", Provider: midtrans.Refunds(client), Retention: operation.Forever,
	})
	if err != nil {
		return err
	}
	fake.FailCalls(midtransfake.DropAnswer) // The refund is made, and its answer is lost.
	refunded, err := refund.Do(ctx, key.Child("refund", "1"), midtrans.RefundRequest{
		TransactionID: res.Value.TransactionID,
		Amount:        new(int64(20_000)),
	})
	fmt.Println("refund:", refunded.Value.TransactionStatus)
	return err
}
