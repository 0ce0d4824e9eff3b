package engine_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func ExampleHandle_Do() {
	type Charge struct{ Amount int }
	type Receipt struct{ Paid int }
	provider := &enginetest.Provider[Charge, Receipt]{
		Respond: func(call enginetest.Call[Charge]) Receipt { return Receipt{Paid: call.Request.Amount} },
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	store, err := sqlite.Open(ctx, filepath.Join(dir, "sekali.db"), sqlite.Config{})
	if err != nil {
		panic(err)
	}
	defer store.Close()
	eng, err := engine.New(store, engine.Config{})
	if err != nil {
		panic(err)
	}
	defer eng.Close(ctx)
	charge, err := engine.Register(eng, engine.Kind[Charge, Receipt]{
		Name: "charge", Provider: provider, Retention: operation.Forever,
	})
	if err != nil {
		panic(err)
	}

	for _, amount := range []int{500, 500, 501} {
		res, err := charge.Do(ctx, operation.Key{Scope: "shop", Name: "pay-7f3a"}, Charge{Amount: amount})
		switch {
		case err == nil:
			fmt.Println("paid:", res.Value.Paid, "replayed:", res.Replayed)
		case operation.Retryable(err):
			fmt.Println("ask again with the same key")
		case errors.Is(err, operation.ErrMismatch):
			fmt.Println("the key belongs to another request")
		default:
			fmt.Println(err)
		}
	}
	fmt.Println("charges:", provider.Effects())
	// Output:
	// paid: 500 replayed: false
	// paid: 500 replayed: true
	// the key belongs to another request
	// charges: 1
}
