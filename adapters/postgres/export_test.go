package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// Pools lets tests see and change the store's own sessions.
func (s *Store) Pools() []*pgxpool.Pool {
	return []*pgxpool.Pool{s.writes, s.reads, s.searches, s.hooks}
}

// Explain returns the plans of the statements that use would run, under their round trips' settings.
func (s *Store) Explain(use func(engine.Store)) (plans string, err error) {
	explaining := *s
	explaining.rows.roundTrip = func(ctx context.Context, why purpose, statements ...statement) (now time.Time, _ error) {
		for i, st := range statements {
			statements[i] = statement{sql: "EXPLAIN " + st.sql, args: st.args, row: func(row table.Scanner) error {
				var line string
				err := row.Scan(&line)
				plans += line + "\n"
				return err
			}}
		}
		now, err = s.roundTrip(ctx, why, statements...)
		return now, err
	}
	use(&explaining)
	return plans, err
}

// SearchPool is the one of those that serves searches.
func (s *Store) SearchPool() *pgxpool.Pool { return s.searches }
