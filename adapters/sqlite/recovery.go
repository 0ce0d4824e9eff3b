package sqlite

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/recovery"
	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Recovery implements [engine.Store].
func (s *Store) Recovery() operation.Recovery { return s.monitor.Recovery() }

// SetRecovery implements [engine.Store].
func (s *Store) SetRecovery(ctx context.Context, period time.Duration) error {
	if err := errors.Join(ctx.Err(), s.CanWrite(ctx)); err != nil {
		return err
	}
	if err := s.monitor.Set(context.WithoutCancel(ctx), checked{s, &s.marker}, period); err != nil {
		return fmt.Errorf("sqlite: %w", err)
	}
	return nil
}

// startMonitor makes the first check, and starts the later ones.
func (s *Store) startMonitor(ctx context.Context) (err error) {
	// A connection that has read keeps the write-ahead log from being removed.
	if err := table.Each(context.WithoutCancel(ctx), s.checker, table.SelectSchema, nil, nil); err != nil {
		return err
	}
	for _, path := range []string{s.path, s.path + "-wal"} {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		s.files = append(s.files, openFile{path, info})
	}
	if s.stamp, err = s.writer.PrepareContext(ctx, "PRAGMA schema_version"); err != nil {
		return err
	}
	s.monitor = recovery.NewMonitor(s.installation, s.clockOffset)
	if err := s.check(ctx); err != nil {
		return err
	}
	s.stopPolling = recovery.Poll(s.check)
	return nil
}

// check looks for a loss. ctx cannot end its reads, which are short and local, since
// that would close the connection which keeps the write-ahead log.
func (s *Store) check(ctx context.Context) error {
	if err := s.verifyFiles(); err != nil {
		return err
	}
	if err := s.marker.open(s.files[0].info); err != nil {
		return err
	}
	if s.marker.header().Installation != s.installation {
		if err := s.transact(ctx, ctx, func(*sql.Tx) error { return s.marker.claim(s.installation) }); err != nil {
			return err
		}
	}
	return s.monitor.Check(context.WithoutCancel(ctx), checked{s, &s.marker})
}

// checkIfInDoubt fails unless the database is known to be this store's.
func (s *Store) checkIfInDoubt(ctx context.Context) error {
	if !s.monitor.InDoubt() {
		return nil
	}
	if err := s.check(ctx); err != nil {
		return fmt.Errorf("sqlite: %w", err)
	}
	return nil
}

// readStamp notices a restore through SQLite's backup API, which keeps the file and
// changes its schema version.
func (s *Store) readStamp(ctx context.Context, tx *sql.Tx) error {
	var stamp int64
	if err := tx.StmtContext(ctx, s.stamp).QueryRowContext(ctx).Scan(&stamp); err != nil {
		return classify(err)
	}
	if s.monitor.Saw(stamp); s.monitor.InDoubt() {
		return errInDoubt
	}
	return nil
}

var errInDoubt = errors.New("the database has to be checked first")

// openFile is one of the files that the store's connections have open.
type openFile struct {
	path string
	info fs.FileInfo
}

// verifyFiles fails if a file is no longer at its path. SQLite would go on writing to
// it, and no other process, nor this one after a restart, would see those writes.
func (s *Store) verifyFiles() error {
	for _, f := range s.files {
		if err := isAt(f.path, f.info); err != nil {
			s.marker.replant(s.files[0].info)
			return err
		}
	}
	return nil
}

func isAt(path string, open fs.FileInfo) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(info, open) {
		return fmt.Errorf("%w: %s was deleted or replaced while this process had it open; "+
			"stop the process, restore the database if it is gone, and start again", engine.ErrWrongDatabase, path)
	}
	return err
}

// checked is the store as a [recovery.Database].
type checked struct {
	store *Store
	*marker
}

func (c checked) Versions(ctx context.Context, receipts []recovery.Receipt) ([]int64, error) {
	versions := make([]int64, len(receipts))
	for i, r := range receipts {
		err := table.Each(ctx, c.store.checker, "SELECT version FROM sekali_operations WHERE bucket = ?1 AND id = ?2 AND created_at = ?3",
			[]any{int64(r.ID.Bucket()), driverID(r.ID), r.Created}, func(row table.Scanner) error { return row.Scan(&versions[i]) })
		if err != nil {
			return nil, err
		}
	}
	return versions, nil
}

func (c checked) Read(ctx context.Context) (r recovery.Reading, err error) {
	const read = "SELECT installation, recovery, (SELECT schema_version FROM pragma_schema_version) FROM sekali_schema"
	err = c.store.checker.QueryRowContext(ctx, read).Scan(&r.Installation, &r.State, &r.Stamp)
	if h := c.header(); h.Installation == c.store.installation {
		r.Identity.Marker, r.Identity.MarkerBorn = hex.EncodeToString(h.Token[:]), c.born()
	}
	r.Now = time.Now().Truncate(time.Microsecond)
	return r, err
}

func (c checked) Newest(ctx context.Context, limit time.Time) (newest time.Time) {
	const find = "SELECT max(created_at) FROM sekali_operations WHERE created_at <= ?1"
	_ = c.store.checker.QueryRowContext(ctx, find, limit.UnixMicro()).Scan((*table.Moment)(&newest)) // Zero is safe.
	return newest
}

func (c checked) Save(ctx context.Context, old, next string) (saved bool, err error) {
	err = c.store.transact(ctx, ctx, func(tx *sql.Tx) error {
		changed, err := rowsAffected(tx.ExecContext(ctx, "UPDATE sekali_schema SET recovery = ?2 WHERE recovery = ?1", old, next))
		saved = changed == 1
		return err
	})
	return saved, err
}
