package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type txWork = func(context.Context, pgx.Tx) error

// transact returns postgres.Transact on one connection, so that what a transaction left
// behind would reach the next.
func (s *shop) transact(url string) func(context.Context, txWork) error {
	s.t.Helper()
	pool, err := pgxpool.New(s.t.Context(), with(s.t, url, "pool_max_conns", "1"))
	must(s.t, err)
	s.t.Cleanup(pool.Close)
	return postgres.Transact(pool)
}

// credit returns work that runs the work of a key once.
func (s *shop) credit() func(name string, work txWork) txWork {
	s.t.Helper()
	local, err := engine.RegisterLocal(s.engine, engine.LocalKind[string, string]{Name: "credit"})
	must(s.t, err)
	return func(name string, work txWork) txWork {
		return func(ctx context.Context, tx pgx.Tx) error {
			res, err := local.Do(ctx, postgres.Tx(tx), operation.Key{Scope: "shop", Name: name}, "", func(ctx context.Context) (string, error) {
				return "result of " + name, work(ctx, tx)
			})
			if err == nil && res.Value != "result of "+name {
				s.t.Errorf("%s gave %q", name, res.Value)
			}
			return err
		}
	}
}

func execs(sql string, args ...any) txWork {
	return func(ctx context.Context, tx pgx.Tx) error { _, err := tx.Exec(ctx, sql, args...); return err }
}

// eachUse has a way to run a statement for each method of a transaction.
var eachUse = map[string]func(ctx context.Context, tx pgx.Tx, sql string) error{
	"Exec": func(ctx context.Context, tx pgx.Tx, sql string) error { return execs(sql)(ctx, tx) },
	"Query": func(ctx context.Context, tx pgx.Tx, sql string) error {
		rows, _ := tx.Query(ctx, sql)
		rows.Close()
		return rows.Err()
	},
	"QueryRow": func(ctx context.Context, tx pgx.Tx, sql string) error { return tx.QueryRow(ctx, sql).Scan(nil) },
	"SendBatch": func(ctx context.Context, tx pgx.Tx, sql string) error {
		return tx.SendBatch(ctx, &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{{SQL: sql}}}).Close()
	},
	"Begin": func(ctx context.Context, tx pgx.Tx, sql string) error {
		return pgx.BeginFunc(ctx, tx, func(inner pgx.Tx) error { return execs(sql)(ctx, inner) })
	},
	"Conn": func(ctx context.Context, tx pgx.Tx, sql string) error { _, err := tx.Conn().Exec(ctx, sql); return err },
}

func TestEveryFirstUseOfATransactionIsInsideIt(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	transact, undone := s.transact(s.source), errors.New("undone")
	works := []txWork{
		func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.CopyFrom(ctx, pgx.Identifier{"entries"}, []string{"entry"}, pgx.CopyFromRows([][]any{{"kept"}}))
			return err
		},
	}
	for _, use := range eachUse {
		works = append(works, func(ctx context.Context, tx pgx.Tx) error {
			return use(ctx, tx, "INSERT INTO entries VALUES ('kept') RETURNING 1")
		})
	}
	var want []string
	for _, work := range works {
		var ended pgx.Tx
		err := transact(t.Context(), func(ctx context.Context, tx pgx.Tx) error { must(t, work(ctx, tx)); return undone })
		if !errors.Is(err, undone) {
			t.Fatalf("a failed transaction gave %v", err)
		}
		must(t, transact(t.Context(), func(ctx context.Context, tx pgx.Tx) error { ended = tx; return work(ctx, tx) }))
		want = append(want, "kept")
		s.wantEntries(want...)
		if err := execs(addEntry, "late")(t.Context(), ended); !errors.Is(err, pgx.ErrTxClosed) {
			t.Errorf("a statement after the end gave %v", err)
		}
	}
}

func TestTransactionThatCannotBeginCommitsNothingByItself(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	err := s.transact(s.source)(ctx, func(_ context.Context, tx pgx.Tx) error {
		cancel()
		_, err := tx.Conn().Exec(t.Context(), addEntry, "alone")
		return err
	})
	if s.wantEntries(); err == nil {
		t.Error("the transaction has not failed")
	}
}

func TestLocalResultIsWrittenBeforeWhateverFollowsIt(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	transact, credit := s.transact(s.source), s.credit()
	var want []string
	for name, use := range eachUse {
		must(t, transact(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
			must(t, credit(name, execs("SELECT"))(ctx, tx))
			return use(ctx, tx, "INSERT INTO entries SELECT convert_from(result, 'UTF8') FROM sekali_operations WHERE key = '"+name+"' RETURNING 1")
		}))
		want = append(want, `"result of `+name+`"`)
	}
	s.wantEntries(want...)
}

func TestLocalWorkWhoseResultCannotBeWrittenCommitsNothing(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	transact, credit := s.transact(s.source), s.credit()
	var want []string
	for name, sql := range map[string]string{"dropped error": "SELECT 1/0", "lost record": "DELETE FROM sekali_operations WHERE key = 'lost record'"} {
		err := transact(t.Context(), credit(name, func(ctx context.Context, tx pgx.Tx) error {
			must(t, execs(addEntry, "undone")(ctx, tx))
			_ = execs(sql)(ctx, tx)
			return nil
		}))
		if err == nil {
			t.Errorf("%s: the transaction has not failed", name)
		}
		for range 2 {
			must(t, transact(t.Context(), credit(name, execs(addEntry, name))))
		}
		want = append(want, name)
	}
	s.wantEntries(want...)
}

func TestHookThatDropsTheErrorOfItsFirstStatementIsNotDone(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	charge := s.register(postgres.Hook(func(ctx context.Context, tx pgx.Tx, paid settled) error {
		_, _ = tx.Exec(ctx, paid.Request, 0)
		return execs(addEntry, paid.Request)(ctx, tx)
	}))
	const sound = "SELECT $1::integer"
	for _, sql := range []string{sound, "SELECT 1/$1", "SELECT $1 FROM missing"} {
		res, err := charge.Do(t.Context(), operation.Key{Scope: "shop", Name: sql}, sql)
		if must(t, err); res.Hooked != (sql == sound) {
			t.Errorf("after %q, Hooked = %t", sql, res.Hooked)
		}
	}
	s.wantEntries(sound)
}

func TestConnectionKeptFromFailedLocalWorkIsStillInTheTransaction(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	transact, credit, undone := s.transact(s.source), s.credit(), errors.New("undone")
	for _, end := range []error{undone, nil} {
		err := transact(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
			var kept *pgx.Conn
			if err := credit("k", func(context.Context, pgx.Tx) error { kept = tx.Conn(); return undone })(ctx, tx); !errors.Is(err, undone) {
				t.Fatalf("the work gave %v", err)
			}
			_, err := kept.Exec(ctx, addEntry, fmt.Sprint(end))
			must(t, err)
			return end
		})
		if !errors.Is(err, end) {
			t.Errorf("the transaction gave %v, want %v", err, end)
		}
	}
	s.wantEntries("<nil>")
}

func TestFirstStatementWithAnEndedContextLeavesTheTransactionUsable(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, s.transact(s.source)(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
		if err := execs(addEntry, "unsent")(ended, tx); !errors.Is(err, context.Canceled) {
			t.Errorf("the statement gave %v", err)
		}
		return execs(addEntry, "kept")(ctx, tx)
	}))
	s.wantEntries("kept")
}

func TestLocalWorkCannotCommitItsRecordWithoutAResult(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	transact, credit := s.transact(s.source), s.credit()
	err := transact(t.Context(), credit("k", func(ctx context.Context, tx pgx.Tx) error {
		must(t, execs(addEntry, "undone")(ctx, tx))
		return tx.Commit(ctx)
	}))
	if err == nil {
		t.Error("the transaction has not failed")
	}
	must(t, transact(t.Context(), credit("k", execs(addEntry, "kept"))))
	s.wantEntries("kept")
}

// The connection is cut at each of the server's messages in turn.
func TestCommitWhoseAnswerIsLostIsNotSafeToRetry(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	credit := s.credit()
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		var left atomic.Int64
		transact := s.transact(with(t, newProxy(t, s.source, func(_ byte, body []byte) []byte {
			if left.Add(-1) == 0 {
				return nil
			}
			return body
		}).url, "default_query_exec_mode", mode))
		for cut := int64(1); ; cut++ {
			name := fmt.Sprint(mode, cut)
			err := transact(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
				must(t, credit(name, execs(addEntry, name))(ctx, tx))
				left.Store(cut)
				return nil
			})
			left.Store(0)
			stored := value[bool](t, s.source, "SELECT EXISTS (SELECT FROM entries WHERE entry = '"+name+"')")
			if stored && pgconn.SafeToRetry(err) || !stored && err == nil {
				t.Errorf("%s: stored = %t after the error %v", name, stored, err)
			}
			if err == nil {
				break
			}
		}
	}
}
