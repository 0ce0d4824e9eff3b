package main

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// The application's own statements. A checkout has an order of its own, and the other
// workloads add to one of some totals.
const (
	totals      = 10_000
	addPaidSQL  = "UPDATE orders SET paid = paid + 1 WHERE id = $1"
	addOrderSQL = "INSERT INTO orders (id, amount, paid) VALUES ($1, $2, 0)"
)

func addToTotal(r request) statement { return statement{addPaidSQL, []any{r.Amount % totals}} }
func addOrder(r request) statement   { return statement{addOrderSQL, []any{r.Order, r.Amount}} }
func payOrder(r request) statement   { return statement{addPaidSQL, []any{r.Order}} }

// The tables that those statements need.
var (
	orderTable = []string{"CREATE TABLE orders (id text PRIMARY KEY, amount integer NOT NULL, paid integer NOT NULL)"}
	totalTable = []string{"CREATE TABLE orders (id integer PRIMARY KEY, paid integer NOT NULL)", fmt.Sprintf(
		"WITH RECURSIVE n (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < %d) INSERT INTO orders SELECT id, 0 FROM n", totals-1)}
)

// measureBeside measures what open returns beside one of those tables, and checks that
// each payment updated it once.
func (t *trial) measureBeside(ctx context.Context, table []string, open func() (target, error)) error {
	if err := t.exec(ctx, table...); err != nil {
		return err
	}
	to, err := open()
	if err != nil {
		return err
	}
	if err := t.measure(ctx, to, t.fresh); err != nil {
		return err
	}
	updates, err := t.number(ctx, "SELECT sum(paid) FROM orders")
	if err == nil && updates != t.issued.Load() {
		return fmt.Errorf("%d operations made %d updates", t.issued.Load(), updates)
	}
	return err
}

// execIn takes either driver's transaction.
func execIn(ctx context.Context, tx any, statements ...statement) (err error) {
	for i := 0; err == nil && i < len(statements); i++ {
		switch s := statements[i]; tx := tx.(type) {
		case pgx.Tx:
			_, err = tx.Exec(ctx, s.sql, s.args...)
		case *sql.Tx:
			_, err = tx.ExecContext(ctx, s.sql, s.args...)
		}
	}
	return err
}
