package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/operation"
)

// Get implements [engine.Rows].
func (s *Store) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	records, now, err := s.getEach(ids, func(args ...any) *sql.Row { return s.get.QueryRowContext(ctx, args...) })
	if err == nil && (len(ids) == 0 || slices.Contains(records, nil)) {
		// A record that is found did exist. One that is missing may be in another file.
		if err := s.verifyFiles(); err != nil {
			return nil, now, fmt.Errorf("sqlite: %w", err)
		}
	}
	if err == nil {
		err = s.checkIfInDoubt(ctx)
	}
	if err != nil {
		return nil, now, err
	}
	return records, now, nil
}

func (s *Store) getEach(ids []operation.ID, query func(args ...any) *sql.Row) ([]*operation.Record, time.Time, error) {
	records := make([]*operation.Record, len(ids))
	for i, id := range ids {
		record, err := table.Scan(query(int64(id.Bucket()), driverID(id)))
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return nil, time.Time{}, fmt.Errorf("sqlite: %w", err)
		}
		records[i] = record
	}
	return records, s.now(), nil
}
