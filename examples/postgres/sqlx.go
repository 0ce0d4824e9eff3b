package shop

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/operation"
)

func submitWithSQLX(ctx context.Context, db *sqlx.DB, charge *charges, key operation.Key, payment bank.Payment) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit.
	if _, err := charge.SubmitTx(ctx, postgres.SQLTx(tx.Tx), key, payment); err != nil {
		return err
	}
	if _, err := tx.NamedExecContext(ctx, "INSERT INTO orders (id) VALUES (:order) ON CONFLICT DO NOTHING", payment); err != nil {
		return err
	}
	return tx.Commit()
}

// sqlxHook binds through db, since a sqlx.Tx that is made from tx would not know its driver.
func sqlxHook(db *sqlx.DB) hook {
	return postgres.SQLHook(func(ctx context.Context, tx *sql.Tx, s settled) error {
		update := "UPDATE orders SET paid_by = :operation WHERE id = :order"
		if s.Record.Status != operation.StatusCommitted {
			update = "UPDATE orders SET paid_by = NULL WHERE paid_by = :operation AND id = :order"
		}
		query, args, err := db.BindNamed(update, map[string]any{"operation": s.Record.ID.String(), "order": s.Request.Order})
		if err == nil {
			_, err = tx.ExecContext(ctx, query, args...)
		}
		return err
	})
}
