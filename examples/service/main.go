// Service is sekali's command line, with a kind and a hook that are written in Go.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"os"

	"github.com/sekali-go/sekali/cmd/cli"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/operation"
)

func main() { cli.Main(cli.Program{Setup: setup}) }

func setup(e *engine.Engine) error {
	provider, err := bank.Connect(cmp.Or(os.Getenv("BANK_URL"), "http://127.0.0.1:8090"))
	if err != nil {
		return err
	}
	_, err = engine.Register(e, engine.Kind[bank.Payment, bank.Receipt]{
		Name: "charge", Provider: provider, Retention: operation.Forever, OnSettled: cli.Hook(keepReceipt),
	})
	return err
}

// keepReceipt takes effect once for each settlement, on SQLite or PostgreSQL. An
// operator's correction settles again, so it replaces what it wrote before.
func keepReceipt(ctx context.Context, tx *sql.Tx, s engine.Settled[bank.Payment, bank.Receipt]) error {
	// An application would create the table in its own migrations.
	_, err := tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS receipts (operation TEXT PRIMARY KEY, status TEXT, amount BIGINT)")
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, "INSERT INTO receipts VALUES ($1, $2, $3) ON CONFLICT (operation) DO UPDATE SET status = $2",
		s.Record.ID.String(), string(s.Record.Status), s.Request.Amount)
	return err
}
