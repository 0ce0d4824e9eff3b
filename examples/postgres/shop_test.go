package shop

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	_ "github.com/lib/pq"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

//go:embed schema.sql
var schema string

type fixture struct {
	*enginetest.Env
	t        *testing.T
	pool     *pgxpool.Pool
	provider enginetest.Provider[bank.Payment, bank.Receipt]
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	url := testdb.Server(t)
	env := enginetest.New(t, enginetest.Config{PostgresURL: url})
	pool, err := pgxpool.New(t.Context(), env.Database)
	must(t, err)
	t.Cleanup(pool.Close)
	_, err = pool.Exec(t.Context(), schema+"ALTER TABLE orders ADD CHECK (id <> 'refused')")
	must(t, err)
	return &fixture{Env: env, t: t, pool: pool}
}

func (f *fixture) register(onSettled hook) *charges {
	charge, err := engine.Register(f.Engine, engine.Kind[bank.Payment, bank.Receipt]{
		Name: "charge", Provider: &f.provider, Retention: operation.Forever, OnSettled: onSettled,
	})
	must(f.t, err)
	return charge
}

func (f *fixture) want(orders string, charges int) {
	f.t.Helper()
	var got string
	const query = "SELECT coalesce(string_agg(id || CASE WHEN paid_by IS NULL THEN ' unpaid' ELSE ' paid' END, ', ' ORDER BY id), '') FROM orders"
	must(f.t, f.pool.QueryRow(f.t.Context(), query).Scan(&got))
	if got != orders || f.provider.Effects() != charges {
		f.t.Fatalf("the orders are %q after %d charges, want %q and %d", got, f.provider.Effects(), orders, charges)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnOrderIsPaidOnceWhoeverTries(t *testing.T) {
	f := newFixture(t)
	charge := f.register(markOrder)
	pay := func(order, clientKey string, want operation.Code) {
		t.Helper()
		if err := checkout(t.Context(), charge, clientKey, bank.Payment{Order: order, Amount: 2500}); operation.CodeOf(err) != want {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	pay("refused", "ann", operation.CodeInvalid)
	f.provider.Script(enginetest.Decline, enginetest.LoseAnswer)
	pay("1", "ann", operation.CodeDeclined)
	f.provider.FailLookups(errors.New("the provider is down"))
	pay("1", "bob", operation.CodeUnresolved)
	pay("1", "cat", operation.CodeSubjectTaken)
	f.want("1 unpaid", 1)

	f.provider.FailLookups(nil)
	f.Advance(time.Minute)
	f.Drain()
	pay("1", "bob", operation.CodeOK)
	pay("1", "cat", operation.CodeSubjectTaken)
	pay("2", "bob", operation.CodeOK)
	f.want("1 paid, 2 paid", 2)
}

func TestTheStoreOpensFromThePool(t *testing.T) {
	f := newFixture(t)
	store, err := openStore(t.Context(), f.pool)
	must(t, err)
	defer store.Close()
	if store.Installation() != f.Store.Installation() {
		t.Error("it opened another database")
	}
}

// library is one way to write in a transaction.
type library struct {
	submit func(context.Context, *charges, operation.Key, bank.Payment) error
	hook   hook
}

func bind[DB any](db DB, submit func(context.Context, DB, *charges, operation.Key, bank.Payment) error, onSettled hook) library {
	return library{func(ctx context.Context, charge *charges, key operation.Key, payment bank.Payment) error {
		return submit(ctx, db, charge, key, payment)
	}, onSettled}
}

func (f *fixture) open(driver string) *sql.DB {
	db, err := sql.Open(driver, f.Database)
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, db.Close()) })
	return db
}

func (f *fixture) gorm(prepare bool) library {
	db, err := gorm.Open(gormpostgres.New(gormpostgres.Config{Conn: f.open("pgx")}), &gorm.Config{PrepareStmt: prepare, Logger: logger.Discard})
	must(f.t, err)
	return bind(db, submitWithGORM, gormHook(db))
}

func (f *fixture) sqlx(driver string) library {
	db := sqlx.NewDb(f.open(driver), driver)
	return bind(db, submitWithSQLX, sqlxHook(db))
}

func TestEachLibrarySharesItsTransactions(t *testing.T) {
	for name, open := range map[string]func(*fixture) library{
		"GORM":                  func(f *fixture) library { return f.gorm(false) },
		"GORM with PrepareStmt": func(f *fixture) library { return f.gorm(true) },
		"sqlx on pgx":           func(f *fixture) library { return f.sqlx("pgx") },
		"sqlx on pq":            func(f *fixture) library { return f.sqlx("postgres") },
		"sqlc":                  func(f *fixture) library { return bind(f.pool, submitWithSQLC, sqlcHook) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			lib := open(f)
			charge := f.register(lib.hook)
			submit := func(order string) error {
				return lib.submit(t.Context(), charge, operation.Key{Scope: "shop", Name: order}, bank.Payment{Order: order})
			}
			if submit("refused") == nil {
				t.Fatal("the order was not refused")
			}
			f.provider.Script(enginetest.Decline)
			must(t, submit("1"))
			f.Drain()
			f.want("1 unpaid", 0)

			// An update of an order now commits only with the write that marks its hook as done.
			_, err := f.pool.Exec(t.Context(), `
				CREATE FUNCTION same_transaction() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					ASSERT (SELECT hook_at IS NULL AND status = 'committed' AND age(xmin) <= 0 FROM sekali_operations WHERE id::text = NEW.paid_by);
					RETURN NULL;
				END $$;
				CREATE CONSTRAINT TRIGGER paid AFTER UPDATE ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION same_transaction()`)
			must(t, err)
			must(t, submit("2"))
			must(t, submit("2"))
			f.Drain()
			f.want("1 unpaid, 2 paid", 1)
		})
	}
}

// lib/pq has other types and errors than pgx, and the main module's tests do not link it.
func TestATransactionOfLibPQGetsEveryAnswer(t *testing.T) {
	f := newFixture(t)
	db, charge := f.open("postgres"), f.register(nil)
	credit, err := engine.RegisterLocal(f.Engine, engine.LocalKind[int, string]{Name: "credit"})
	must(t, err)
	begin := func() *sql.Tx {
		tx, err := db.BeginTx(t.Context(), nil)
		must(t, err)
		return tx
	}
	submit := func(tx *sql.Tx, name string, amount int64, want operation.Code) {
		t.Helper()
		_, err := charge.SubmitTx(t.Context(), postgres.SQLTx(tx), operation.Key{Scope: "shop", Name: name}, bank.Payment{Amount: amount},
			engine.Exclusive("order:1"), engine.Metadata(map[string]string{"cart": `\x00`}))
		if operation.CodeOf(err) != want {
			t.Errorf("%s gave %v, want %q", name, err, want)
		}
	}
	first, second := begin(), begin()
	submit(first, "card", 1, operation.CodeOK)
	submit(second, "card", 1, operation.CodeInProgress)
	must(t, first.Commit())
	submit(second, "card", 1, operation.CodeOK)
	submit(second, "card", 2, operation.CodeMismatch)
	submit(second, "rival", 1, operation.CodeSubjectTaken)
	for _, value := range []string{"first", "second"} {
		res, err := credit.Do(t.Context(), postgres.SQLTx(second), operation.Key{Scope: "queue", Name: "1"}, 1,
			func(context.Context) (string, error) { return value, nil })
		if err != nil || res.Value != "first" {
			t.Errorf("local work gave %q, %v", res.Value, err)
		}
	}
	must(t, second.Commit())
	f.Drain()
	f.want("", 1)
}
