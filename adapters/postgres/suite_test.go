package postgres_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
)

func TestStoreKeepsTheContract(t *testing.T) {
	storetest.Run(t, database(pgxTransact))
}

func TestSQLTransactionsKeepTheContract(t *testing.T) {
	storetest.RunTx(t, database(sqlTransact))
}

func TestLazyTransactionsKeepTheContract(t *testing.T) {
	storetest.RunTx(t, database(lazyTransact))
}

// The suite's times cross this zone's changes of the clocks.
func TestContractHoldsWhateverTheSessionSets(t *testing.T) {
	storetest.Run(t, database(pgxTransact, "timezone", "America/New_York", "datestyle", "German", "intervalstyle", "sql_standard",
		"bytea_output", "escape", "default_transaction_isolation", "serializable"))
}

func TestContractHoldsWithoutNamedStatements(t *testing.T) {
	storetest.Run(t, database(pgxTransact, "default_query_exec_mode", "cache_describe", "default_transaction_isolation", "repeatable read"))
}

// transactor runs work in a transaction, on a connection of the application's own.
// exec runs the application's SQL in it, and returns its one value.
type transactor func(ctx context.Context, url string, work func(tx engine.Tx, exec func(sql string) (string, error)) error) error

func pgxTransact(ctx context.Context, url string, work func(engine.Tx, func(string) (string, error)) error) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error { return workIn(ctx, tx, work) })
}

func lazyTransact(ctx context.Context, url string, work func(engine.Tx, func(string) (string, error)) error) error {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	return postgres.Transact(pool)(ctx, func(ctx context.Context, tx pgx.Tx) error { return workIn(ctx, tx, work) })
}

func workIn(ctx context.Context, tx pgx.Tx, work func(engine.Tx, func(string) (string, error)) error) error {
	return work(postgres.Tx(tx), func(sql string) (value string, err error) {
		err = tx.QueryRow(ctx, sql).Scan(&value)
		return value, err
	})
}

func sqlTransact(ctx context.Context, url string, work func(engine.Tx, func(string) (string, error)) error) error {
	db, err := sql.Open("pgx", url)
	if err != nil {
		return err
	}
	defer db.Close()
	return table.Transact(ctx, db, func(tx *sql.Tx) error {
		return work(postgres.SQLTx(tx), func(sql string) (value string, err error) {
			err = tx.QueryRowContext(ctx, sql).Scan(&value)
			return value, err
		})
	})
}

// database makes the suite's databases, with settings as in [with].
func database(transact transactor, settings ...string) func(*testing.T) storetest.Database {
	return func(t *testing.T) storetest.Database {
		db := testdb.Postgres(t)
		db.Source = with(t, db.Source, settings...)
		return storetest.Database{
			Open: db.Open, Advance: db.Advance,
			Transact: func(ctx context.Context, _ engine.Store, work func(context.Context, engine.Tx) error) error {
				return transact(ctx, db.Source, func(tx engine.Tx, _ func(string) (string, error)) error { return work(ctx, tx) })
			},
		}
	}
}
