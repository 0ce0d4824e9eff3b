package engine_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func ExampleEngine_Redact() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "sekali")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "sekali.db"), sqlite.Config{})
	if err != nil {
		panic(err)
	}
	defer store.Close()
	secret := make([]byte, 32)
	rand.Read(secret) // A program loads it from where it keeps its secrets.

	eng, err := engine.New(store, engine.Config{
		EncryptionKeys: []engine.EncryptionKey{{ID: "2027-01", Secret: secret}},
	})
	if err != nil {
		panic(err)
	}
	charge, err := engine.Register(eng, engine.Kind[string, string]{
		Name: "charge", Provider: new(enginetest.Provider[string, string]), Retention: operation.Forever,
	})
	if err != nil {
		panic(err)
	}
	key := operation.Key{Scope: "shop", Name: "pay-42"}
	if _, err := charge.Do(ctx, key, "Ann's card", engine.Subject("customer:7")); err != nil {
		panic(err)
	}

	selected, err := eng.Redact(ctx, engine.Redaction{Scope: "shop", Subject: "customer:7"})
	for _, one := range selected {
		if one.Left != nil {
			fmt.Println("try again later:", one.Record.ID, one.Left)
		}
	}
	fmt.Println(len(selected), "selected, error:", err)

	_, err = charge.Do(ctx, key, "Ann's card")
	fmt.Println("redacted:", errors.Is(err, operation.ErrRedacted), "paid:", errors.Is(err, operation.ErrCommitted))
	// Output:
	// 1 selected, error: <nil>
	// redacted: true paid: true
}
