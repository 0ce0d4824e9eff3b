// Package queries stands in for the code that sqlc generates for pgx. It has the same
// form, but sqlc did not write it.
package queries

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// DBTX is a pool or a transaction.
type DBTX interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	Query(context.Context, string, ...any) (pgx.Rows, error)
	QueryRow(context.Context, string, ...any) pgx.Row
}

// Queries runs the statements.
type Queries struct{ db DBTX }

// New returns the statements on db.
func New(db DBTX) *Queries { return &Queries{db} }

// PlaceOrder stores an order, unless it is there.
func (q *Queries) PlaceOrder(ctx context.Context, id string) error {
	_, err := q.db.Exec(ctx, "INSERT INTO orders (id) VALUES ($1) ON CONFLICT DO NOTHING", id)
	return err
}

type (
	// MarkPaidParams names an operation and its order.
	MarkPaidParams struct{ Operation, ID string }
	// MarkUnpaidParams is the same.
	MarkUnpaidParams struct{ Operation, ID string }
)

// MarkPaid marks an order as paid by an operation.
func (q *Queries) MarkPaid(ctx context.Context, arg MarkPaidParams) error {
	_, err := q.db.Exec(ctx, "UPDATE orders SET paid_by = $1::text WHERE id = $2", arg.Operation, arg.ID)
	return err
}

// MarkUnpaid clears an operation's mark.
func (q *Queries) MarkUnpaid(ctx context.Context, arg MarkUnpaidParams) error {
	_, err := q.db.Exec(ctx, "UPDATE orders SET paid_by = NULL WHERE paid_by = $1::text AND id = $2", arg.Operation, arg.ID)
	return err
}
