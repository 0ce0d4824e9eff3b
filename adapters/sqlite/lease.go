package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// exists reports whether a query has a row. Asking first keeps an idle reconciler
// from taking the writer's lock.
func (s *Store) exists(ctx context.Context, query string, args ...any) (found bool, err error) {
	if err = s.readers.QueryRowContext(ctx, "SELECT EXISTS ("+query+")", args...).Scan(&found); err != nil {
		return false, fmt.Errorf("sqlite: %w", err)
	}
	return found, nil
}

// Lease implements [engine.Store].
func (s *Store) Lease(ctx context.Context, lease engine.Lease) ([]*operation.Record, time.Time, error) {
	column, now := table.DueColumn(lease.Work), s.now()
	dueBy := cmp.Or(lease.DueBy, now).UnixMicro()
	skipped, _ := json.Marshal(table.SkipScopes(lease)) // Strings cannot fail.
	if due, err := s.exists(ctx, dueStatement(column), lease.Kind, dueBy, 1, string(skipped)); !due {
		return nil, now, err
	}
	var records table.Records
	err := s.transact(ctx, ctx, func(tx *sql.Tx) error {
		now = s.now()
		args := []any{lease.Kind, dueBy, lease.Limit, string(skipped), now.Add(lease.For).UnixMicro(), table.MaxBytes(lease)}
		return table.Each(ctx, tx, leaseStatement(column), args, records.Scan)
	})
	if err != nil {
		return nil, now, err
	}
	return records, now, nil
}

// Purge implements [engine.Store].
func (s *Store) Purge(ctx context.Context, limit int) (purged int, err error) {
	now := s.now().UnixMicro()
	if expired, err := s.exists(ctx, expiredStatement, now, 1); !expired {
		return 0, err
	}
	err = s.transact(ctx, ctx, func(tx *sql.Tx) error {
		purged, err = rowsAffected(tx.ExecContext(ctx, purgeStatement, now, limit))
		return err
	})
	if err != nil {
		return 0, err
	}
	return purged, nil
}
