// Package postgres stores operations in PostgreSQL 13 or later.
//
// The store keeps its own few connections, so an application's full pool cannot
// keep a call from being recorded. It refuses a standby, and it never
// acknowledges a write that is not flushed, whatever synchronous_commit says.
// Its tables go into [Config.Schema], or else the first schema of the search_path.
//
// It keeps no state in a session that a pooler shares, so it works behind
// PgBouncer in transaction mode. If that PgBouncer cannot carry prepared
// statements, add default_query_exec_mode=cache_describe to the URL.
//
// On Citus, connect to the coordinator and call [Store.Distribute] once.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Config is a store's settings. The zero value is safe.
type Config struct {
	// Pool takes the place of Open's URL, which is then empty. Give it your own pool's
	// Config(), and the store connects as that pool does: with its BeforeConnect, its
	// tracer and its AfterConnect. The store still has connections of its own, and
	// chooses how many. PrepareConn and AfterRelease run only on those of hooks.
	Pool *pgxpool.Config
	// SkipMigrations makes Open fail with [engine.ErrMigrationNeeded] instead of
	// creating or changing tables.
	SkipMigrations bool
	// Schema holds the tables, whatever the search_path is. Hooks and your own
	// transactions keep their search_path.
	//
	// While another schema of the database has the tables, Open creates a second set
	// only in a schema that is named here or by the URL's search_path.
	Schema string
	// Installation pins the database: Open fails with [engine.ErrWrongDatabase] if it
	// has another installation, or none. The zero value pins nothing.
	Installation operation.Installation
	// Adopt makes a database that has no operations take the pinned installation, in a
	// recovery that lasts until it is ended. Set it once, after a database is lost.
	Adopt bool
	// Timeout bounds each round trip to the database. The default is 10 seconds, and a
	// search gets six times as long.
	Timeout time.Duration
	// HookConnections bounds the hooks that run at once, each on a connection
	// that is opened when needed. The default is 8. The rest of the store uses
	// at most 12 more, or 18 on Citus.
	HookConnections int
	// ClockOffset moves the database's clock, so that a test can let time pass.
	// Leave it nil anywhere else.
	ClockOffset func() time.Duration
}

// Store is an [engine.Store] on PostgreSQL.
type Store struct {
	rows
	*pools
	timeout time.Duration
	// schema is nil unless the settings name one.
	schema *strings.Replacer

	// traced says that a tracer may tell a batch from a query.
	traced bool

	turns       *turns
	sessions    *sessions
	checks      *checks
	stopPolling func()
}

var _ engine.Store = (*Store)(nil)

// Open connects to the database that url names, in either of libpq's forms, or to
// that of [Config.Pool], and migrates it. Any number of processes may do so at once.
func Open(ctx context.Context, url string, config Config) (*Store, error) {
	s, err := open(ctx, url, config)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return s, nil
}

func open(ctx context.Context, url string, config Config) (*Store, error) {
	if config.Timeout < 0 || config.HookConnections < 0 {
		return nil, errors.New("a setting is negative")
	}
	poolConfig, err := connectionConfig(url, config.Pool)
	if err != nil {
		return nil, err
	}
	s := &Store{timeout: cmp.Or(config.Timeout, 10*time.Second), checks: new(checks), turns: new(turns), sessions: new(sessions), stopPolling: func() {}}
	s.traced = poolConfig.ConnConfig.Tracer != nil
	if s.schema, err = qualifier(config.Schema); err != nil {
		return nil, err
	}
	s.rows = rows{roundTrip: s.roundTrip, runPlan: s.runPlan, offset: config.ClockOffset, onCitus: new(atomic.Pointer[citus]), detectCitus: s.detectCitus}
	s.pools = newPools(ctx, poolConfig, s.timeout, cmp.Or(config.HookConnections, 8), s.checkNewConnection)

	schema, err := s.migrator(ctx, config, setsSearchPath(poolConfig)).Open()
	if s.installation = schema.Installation; err == nil {
		err = s.detectCitus(ctx)
	}
	if err == nil {
		err = s.startMonitor(ctx)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// Close closes the store's connections. Close the engine first.
func (s *Store) Close() error {
	s.stopPolling()
	return s.close()
}

// Installation implements [engine.Store].
func (s *Store) Installation() operation.Installation { return s.installation }

// CanWrite implements [engine.Store]. A transaction blocks only its own rows.
func (*Store) CanWrite(context.Context) error { return nil }
