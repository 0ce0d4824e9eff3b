package enginetest_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type payment struct{ Order string }

type receipt struct{ Status string }

var key = operation.Key{Scope: "shop", Name: "pay-7f3a"}

// registerCharge stands for an application's own set-up.
func registerCharge(t *testing.T, env *enginetest.Env, provider engine.Provider[payment, receipt]) *engine.Handle[payment, receipt] {
	t.Helper()
	if _, err := appDB(env).ExecContext(t.Context(), "CREATE TABLE IF NOT EXISTS orders (id text, status text)"); err != nil {
		t.Fatal(err)
	}
	charge, err := engine.Register(env.Engine, engine.Kind[payment, receipt]{
		Name: "charge", Provider: provider, Retention: operation.Forever,
		OnSettled: sqlite.Hook(func(ctx context.Context, tx *sql.Tx, s engine.Settled[payment, receipt]) error {
			_, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?, ?)", s.Request.Order, s.Record.Status)
			return err
		}),
	})
	if err != nil {
		t.Fatal(err)
	}
	return charge
}

func appDB(env *enginetest.Env) *sql.DB {
	store, _ := env.Store.(*sqlite.Store)
	return store.DB()
}

func orderStatus(t *testing.T, env *enginetest.Env, id string) (status string) {
	t.Helper()
	if err := appDB(env).QueryRowContext(t.Context(), "SELECT status FROM orders WHERE id = ?", id).Scan(&status); err != nil {
		t.Fatal(err)
	}
	return status
}

func TestOrderIsPaidThoughTheAnswerIsLost(t *testing.T) {
	env := enginetest.New(t, enginetest.Config{})
	provider := &enginetest.Provider[payment, receipt]{}
	charge := registerCharge(t, env, provider)

	provider.Script(enginetest.LoseAnswer)
	provider.FailLookups(errors.New("the provider is down"))
	if _, err := charge.Do(t.Context(), key, payment{Order: "42"}); !errors.Is(err, operation.ErrUnresolved) {
		t.Fatalf("error = %v", err)
	}

	provider.FailLookups(nil)
	env.Advance(time.Minute)
	env.Drain()
	if status := orderStatus(t, env, "42"); status != "committed" || provider.Effects() != 1 {
		t.Errorf("the order is %s after %d charges", status, provider.Effects())
	}
}

func TestAnotherProcessRunsWhatThisOneSubmitted(t *testing.T) {
	env := enginetest.New(t, enginetest.Config{})
	provider := &enginetest.Provider[payment, receipt]{}
	if _, err := registerCharge(t, env, provider).Submit(t.Context(), key, payment{Order: "42"}); err != nil {
		t.Fatal(err)
	}

	worker := env.Another()
	registerCharge(t, worker, provider)
	worker.Drain()
	if status := orderStatus(t, env, "42"); status != "committed" {
		t.Errorf("the order is %s", status)
	}
}

func TestDrainRunsTheHookOfAFlagThatItRaises(t *testing.T) {
	env := enginetest.New(t, enginetest.Config{})
	reviews := 0
	kind := engine.Kind[payment, receipt]{
		Name: "charge", Provider: &enginetest.Provider[payment, receipt]{}, Retention: operation.Forever,
		OnSettled: engine.AtLeastOnce(func(context.Context, engine.Settled[payment, receipt]) error { return errors.New("down") }),
		OnReview:  engine.AtLeastOnce(func(context.Context, engine.Settled[payment, receipt]) error { reviews++; return nil }),
	}
	charge, err := engine.Register(env.Another().Engine, kind)
	if err == nil {
		_, err = charge.Do(t.Context(), key, payment{})
	}
	if kind.OnSettled = nil; err == nil {
		_, err = engine.Register(env.Engine, kind)
	}
	if err != nil {
		t.Fatal(err)
	}
	env.Advance(2 * time.Hour)
	if env.Drain(); reviews != 1 {
		t.Errorf("OnReview ran %d times", reviews)
	}
}
