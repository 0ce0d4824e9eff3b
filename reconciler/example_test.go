package reconciler_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

func ExampleReconciler_Once() {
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
	provider := &enginetest.Provider[int, string]{}
	charge, err := engine.Register(eng, engine.Kind[int, string]{Name: "charge", Provider: provider, Retention: operation.Forever})
	if err != nil {
		panic(err)
	}

	key := operation.Key{Scope: "shop", Name: "pay-7f3a"}
	provider.Script(enginetest.Pend)
	res, _ := charge.Do(ctx, key, 500)
	fmt.Println("status:", res.Record.Status)

	// The customer pays, and the provider's webhook makes a lookup due now.
	provider.Finish(key, operation.Succeeded)
	if err := eng.Hint(ctx, eng.ID(key)); err != nil {
		panic(err)
	}

	r, err := reconciler.New(eng, reconciler.Config{})
	if err != nil {
		panic(err)
	}
	report, err := r.Once(ctx) // A service runs "go r.Run(ctx)" instead.
	if err != nil {
		panic(err)
	}
	fmt.Println("checked:", report.Checked, "committed:", report.Committed, "calls:", len(provider.Ledger()))
	// Output:
	// status: pending
	// checked: 1 committed: 1 calls: 1
}
