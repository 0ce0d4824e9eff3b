// Package sqlite stores operations in a SQLite file, with no cgo and no server.
//
// Several processes on one machine can share the file. It has one writer at a
// time, so every operation waits while an application's transaction is open. The
// machine's clock is the store's clock.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sekali-go/sekali/adapters/internal/recovery"
	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Config is a store's settings. The zero value is safe.
type Config struct {
	// SkipMigrations makes Open fail with [engine.ErrMigrationNeeded] instead of
	// creating the file or changing its tables.
	SkipMigrations bool
	// Installation pins the database: Open fails with [engine.ErrWrongDatabase] if it
	// has another installation, or none. If this is zero, the pin is the installation
	// that the file path+"-marker" was made for.
	Installation operation.Installation
	// Adopt makes a database that has no operations take the pinned installation, in a
	// recovery that lasts until it is ended. Set it once, after a database is lost.
	Adopt bool
	// Timeout bounds the wait for another writer. The default is 10 seconds, and a
	// search gets six times as long.
	Timeout time.Duration
	// ClockOffset moves the store's clock, so that a test can let time pass.
	// Leave it nil anywhere else.
	ClockOffset func() time.Duration
}

// Store is an [engine.Store] on SQLite.
type Store struct {
	// writer has one connection, so that this process's writers queue here and
	// not in SQLite's sleeping busy handler.
	writer *sql.DB
	// readers find rows by index, and never wait behind a search.
	readers, searchers, app *sql.DB
	// checker has one connection, which looks for a loss and is never closed early.
	checker *sql.DB

	writes       prepared
	get, stamp   *sql.Stmt
	config       Config
	installation operation.Installation

	path        string
	files       []openFile
	marker      marker
	monitor     *recovery.Monitor
	stopPolling func()
}

var _ engine.Store = (*Store)(nil)

// Open opens the file at path, creates it for its owner alone if it is missing,
// and migrates it. Any number of processes may do so at once.
func Open(ctx context.Context, path string, config Config) (*Store, error) {
	if strings.Contains(path, "://") {
		// It is not quoted, since it may hold a password.
		return nil, errors.New("sqlite: give the path of a file, not a URL")
	}
	s, err := open(ctx, path, config)
	if err != nil {
		return nil, fmt.Errorf("sqlite: %s: %w", path, err)
	}
	return s, nil
}

func open(ctx context.Context, path string, config Config) (*Store, error) {
	if path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") {
		return nil, errors.New("give the path of a file; a database in memory would forget the calls that were made")
	}
	if config.Timeout < 0 {
		return nil, errors.New("the Timeout is negative")
	}
	config.Timeout = cmp.Or(config.Timeout, 10*time.Second)
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite keeps its other files beside the target of a link.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	s := &Store{
		config: config, writes: prepared{stmts: map[table.Shape]*sql.Stmt{}},
		path: path, marker: marker{path: path + markerSuffix}, stopPolling: func() {},
	}
	migrator, err := s.migrator(ctx)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if _, err := migrator.Pending(table.Schema{}); err != nil {
			return nil, s.explainPin(err)
		}
	} else if err == nil && info.IsDir() {
		return nil, errors.New("it is a directory; give the path of a file")
	}
	if err := create(path); err != nil {
		return nil, err
	}

	for db, wait := range map[**sql.DB]time.Duration{
		&s.writer: writerBusyTimeout, &s.readers: config.Timeout, &s.searchers: config.Timeout,
		&s.app: config.Timeout, &s.checker: config.Timeout,
	} {
		if *db, err = sql.Open("sqlite", source(path, wait)); err != nil {
			return nil, err
		}
	}
	s.writer.SetMaxOpenConns(1)
	s.checker.SetMaxOpenConns(1)
	s.searchers.SetMaxOpenConns(4)
	s.readers.SetMaxOpenConns(4)
	s.readers.SetMaxIdleConns(4)
	if err := s.setUp(ctx, migrator); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// creating keeps this process from locking a file that create still has open,
// since closing any descriptor of a file drops all of a process's locks on it.
var creating sync.Mutex

func create(path string) error {
	creating.Lock()
	defer creating.Unlock()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600) //nolint:gosec // The caller chooses the file.
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

func source(path string, timeout time.Duration) string {
	// With rw, a file that has been removed is not replaced by an empty one.
	query := url.Values{"mode": {"rw"}, "_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", timeout.Milliseconds()),
		"synchronous(FULL)", "fullfsync(ON)", "foreign_keys(ON)", "cache_size(-8192)",
		"secure_delete(ON)",        // What is redacted or purged has to leave the file.
		"wal_autocheckpoint(4000)", // A page that many commits change is copied less often.
	}}
	// A Windows path needs the leading slash too.
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	return uri.String()
}

func (s *Store) setUp(ctx context.Context, migrator table.Migrator) error {
	if err := s.useWAL(ctx); err != nil {
		return err
	}
	schema, err := migrator.Open()
	if err != nil {
		return s.explainPin(err)
	}
	s.installation = schema.Installation
	if s.get, err = s.readers.PrepareContext(ctx, getStatement); err != nil {
		return err
	}
	return s.startMonitor(ctx)
}

func (s *Store) useWAL(ctx context.Context) error {
	return s.retryBusy(ctx, func(context.Context) error {
		var mode string
		err := s.writer.QueryRowContext(ctx, "PRAGMA journal_mode = WAL").Scan(&mode)
		if err == nil && mode != "wal" {
			return errors.New("its file system cannot hold a write-ahead log")
		}
		return err
	})
}

// DB returns a pool for the application's own tables in the same file, which the
// store's Close closes. For a transaction that the engine writes in, use
// [Store.Transact].
func (s *Store) DB() *sql.DB { return s.app }

// Close closes the file. Close the engine first.
func (s *Store) Close() error {
	s.stopPolling()
	_ = s.verifyFiles() // A loss that no check has seen yet still leaves the pin.
	defer s.marker.close()
	return errors.Join(s.app.Close(), s.searchers.Close(), s.readers.Close(), s.checker.Close(), s.writer.Close())
}

// Installation implements [engine.Store].
func (s *Store) Installation() operation.Installation { return s.installation }

func (s *Store) clockOffset() time.Duration {
	if s.config.ClockOffset == nil {
		return 0
	}
	return s.config.ClockOffset().Truncate(time.Microsecond)
}

func (s *Store) now() time.Time {
	return time.Now().Add(s.clockOffset()).Truncate(time.Microsecond).UTC()
}
