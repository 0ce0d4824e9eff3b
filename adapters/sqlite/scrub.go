package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/engine"
)

var _ engine.Scrubber = (*Store)(nil)

// Scrub empties the write-ahead log, which holds earlier copies of rows. In the file
// itself, SQLite zeroes what it frees. It waits for readers, for up to the Timeout.
func (s *Store) Scrub(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.config.Timeout, errors.New("another connection has been using it for too long"))
	defer cancel()
	for {
		// Each try is short, since writers wait for it.
		var blocked, frames, copied int
		err := s.writer.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&blocked, &frames, &copied)
		switch {
		case err == nil && blocked == 0:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("sqlite: emptying the write-ahead log: %w", context.Cause(ctx))
		case err != nil && !busy(err):
			return fmt.Errorf("sqlite: emptying the write-ahead log: %w", err)
		}
		time.Sleep(4 * writerBusyTimeout)
	}
}
