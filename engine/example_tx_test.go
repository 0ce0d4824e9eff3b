package engine_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type orderPayment struct {
	Order  string `json:"order"`
	Amount int64  `json:"amount"`
}

// openShop returns an engine on a new file that also holds a shop's tables.
func openShop(ctx context.Context) (store *sqlite.Store, eng *engine.Engine, closeShop func()) {
	dir, err := os.MkdirTemp("", "shop")
	orPanic(err)
	store, err = sqlite.Open(ctx, filepath.Join(dir, "shop.db"), sqlite.Config{})
	orPanic(err)
	_, err = store.DB().ExecContext(ctx, "CREATE TABLE orders (id text, status text); CREATE TABLE credits (amount integer)")
	orPanic(err)
	eng, err = engine.New(store, engine.Config{})
	orPanic(err)
	return store, eng, func() {
		orPanic(eng.Close(ctx))
		orPanic(store.Close())
		orPanic(os.RemoveAll(dir))
	}
}

func orPanic(err error) {
	if err != nil {
		panic(err)
	}
}

// The order and its charge are stored together, and a hook keeps the order in step.
func ExampleHandle_SubmitTx() {
	ctx := context.Background()
	store, eng, closeShop := openShop(ctx)
	defer closeShop()
	provider := &enginetest.Provider[orderPayment, receipt]{}

	charge, err := engine.Register(eng, engine.Kind[orderPayment, receipt]{
		Name: "charge", Provider: provider, Retention: operation.Forever,
		OnSettled: sqlite.Hook(func(ctx context.Context, tx *sql.Tx, s engine.Settled[orderPayment, receipt]) error {
			_, err := tx.ExecContext(ctx, "UPDATE orders SET status = ? WHERE id = ?", s.Record.Status, s.Request.Order)
			return err
		}),
	})
	orPanic(err)

	key, request := operation.Key{Scope: "shop", Name: "pay-7f3a"}, orderPayment{Order: "42", Amount: 500}
	err = store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		ticket, err := charge.SubmitTx(ctx, sqlite.Tx(tx), key, request)
		if err != nil || ticket.Duplicate {
			return err
		}
		_, err = tx.ExecContext(ctx, "INSERT INTO orders VALUES (?, 'unpaid')", request.Order)
		return err
	})
	orPanic(err)

	res, err := charge.Do(ctx, key, request)
	orPanic(err)

	var status string
	orPanic(store.DB().QueryRowContext(ctx, "SELECT status FROM orders").Scan(&status))
	fmt.Println(status, res.Hooked, provider.Effects())
	// Output: committed true 1
}

// A message that is delivered twice is credited once.
func ExampleLocal_Do() {
	ctx := context.Background()
	store, eng, closeShop := openShop(ctx)
	defer closeShop()

	credit, err := engine.RegisterLocal(eng, engine.LocalKind[orderPayment, struct{}]{Name: "credit"})
	orPanic(err)

	key, message := operation.Key{Scope: "queue", Name: "message-1"}, orderPayment{Order: "42", Amount: 500}
	for range 2 {
		err = store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
			_, err := credit.Do(ctx, sqlite.Tx(tx), key, message, func(ctx context.Context) (struct{}, error) {
				_, err := tx.ExecContext(ctx, "INSERT INTO credits VALUES (?)", message.Amount)
				return struct{}{}, err
			})
			return err
		})
		orPanic(err)
	}

	var total int
	orPanic(store.DB().QueryRowContext(ctx, "SELECT sum(amount) FROM credits").Scan(&total))
	fmt.Println(total)
	// Output: 500
}

func ExampleEngine_Dispatch() {
	ctx := context.Background()
	_, eng, closeShop := openShop(ctx)
	defer closeShop()
	provider := &enginetest.Provider[orderPayment, receipt]{}

	payout, err := engine.Register(eng, engine.Kind[orderPayment, receipt]{
		Name: "payout", Provider: provider, Retention: operation.Forever,
		Limit:   engine.Limit{PerSecond: 25, InFlight: 4, PerScope: true},
		Breaker: engine.Breaker{PerScope: true},
	})
	orPanic(err)
	go eng.Dispatch(ctx)

	key := operation.Key{Scope: "seller-7", Name: "payout-2031-03"}
	_, err = payout.Submit(ctx, key, orderPayment{Order: "42", Amount: 500})
	orPanic(err)
	_, err = payout.Wait(ctx, key)
	fmt.Println(err, provider.Effects())
	// Output: <nil> 1
}

// A hook submits the next step in its own transaction, so that step too is stored once.
func ExampleHook() {
	ctx := context.Background()
	_, eng, closeShop := openShop(ctx)
	defer closeShop()
	cards, bank := &enginetest.Provider[orderPayment, receipt]{}, &enginetest.Provider[orderPayment, receipt]{}

	payout, err := engine.Register(eng, engine.Kind[orderPayment, receipt]{Name: "payout", Provider: bank, Retention: operation.Forever})
	orPanic(err)
	onSettled := sqlite.Hook(func(ctx context.Context, tx *sql.Tx, s engine.Settled[orderPayment, receipt]) error {
		if s.Record.Status != operation.StatusCommitted {
			return nil
		}
		_, err := payout.SubmitTx(ctx, sqlite.Tx(tx), s.Record.Key.Child("payout"), s.Request)
		return err
	})
	charge, err := engine.Register(eng, engine.Kind[orderPayment, receipt]{
		Name: "charge", Provider: cards, Retention: operation.Forever, OnSettled: onSettled,
	})
	orPanic(err)

	for range 2 {
		_, err = charge.Do(ctx, operation.Key{Scope: "shop", Name: "pay-7f3a"}, orderPayment{Order: "42", Amount: 500})
		orPanic(err)
	}
	_, err = eng.DispatchOnce(ctx)
	orPanic(err)
	fmt.Println("charges:", cards.Effects(), "payouts:", bank.Effects())
	// Output: charges: 1 payouts: 1
}
