package sekali_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sekali-go/sekali"
	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type Payment struct {
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

type Receipt struct {
	Paid int64 `json:"paid"`
}

func pay(ctx context.Context, path string, provider engine.Provider[Payment, Receipt]) error {
	store, err := sqlite.Open(ctx, path, sqlite.Config{}) // Or postgres.Open.
	if err != nil {
		return err
	}
	defer store.Close()
	eng, err := engine.New(store, engine.Config{})
	if err != nil {
		return err
	}
	defer eng.Close(context.WithoutCancel(ctx)) // Waits for calls in flight.
	charge, err := engine.Register(eng, engine.Kind[Payment, Receipt]{Name: "charge", Provider: provider, Retention: operation.Forever})
	if err != nil {
		return err
	}
	go sekali.Run(ctx, eng) // Settles unclear calls in the background.
	res, err := charge.Do(ctx, operation.Key{Scope: "shop", Name: "order-42"}, Payment{Amount: 2500, Currency: "usd"})

	switch operation.CodeOf(err) {
	case operation.CodeOK:
		fmt.Println("paid:", res.Value.Paid, "replayed:", res.Replayed)
	case operation.CodeDeclined, operation.CodeCancelled:
		fmt.Println("not paid, for good")
	case operation.CodeMismatch, operation.CodeInvalid:
		return err // The key was used for another request, or the input is invalid.
	default:
		fmt.Println("no answer yet: ask again with the same key, never with a new one")
	}
	return nil
}

// The first payment's answer is lost, and the program is then run again.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	provider := &enginetest.Provider[Payment, Receipt]{
		Respond: func(call enginetest.Call[Payment]) Receipt { return Receipt{Paid: call.Request.Amount} },
	}
	provider.Script(enginetest.LoseAnswer)

	for range 2 {
		if err := pay(context.Background(), filepath.Join(dir, "sekali.db"), provider); err != nil {
			panic(err)
		}
	}
	fmt.Println("calls sent:", len(provider.Ledger()))
	// Output:
	// paid: 2500 replayed: false
	// paid: 2500 replayed: true
	// calls sent: 1
}
