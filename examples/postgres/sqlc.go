package shop

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/examples/postgres/queries"
	"github.com/sekali-go/sekali/operation"
)

func submitWithSQLC(ctx context.Context, pool *pgxpool.Pool, charge *charges, key operation.Key, payment bank.Payment) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := charge.SubmitTx(ctx, postgres.Tx(tx), key, payment); err != nil {
			return err
		}
		return queries.New(tx).PlaceOrder(ctx, payment.Order)
	})
}

var sqlcHook = postgres.Hook(func(ctx context.Context, tx pgx.Tx, s settled) error {
	mark := queries.MarkPaidParams{Operation: s.Record.ID.String(), ID: s.Request.Order}
	if s.Record.Status != operation.StatusCommitted {
		return queries.New(tx).MarkUnpaid(ctx, queries.MarkUnpaidParams(mark))
	}
	return queries.New(tx).MarkPaid(ctx, mark)
})
