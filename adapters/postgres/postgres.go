// Package postgres stores operations in PostgreSQL 13 or later.
//
// The store keeps its own few connections, so an application's full pool cannot
// keep a call from being recorded. It refuses a standby, and it never
// acknowledges a write that is not flushed, whatever synchronous_commit says.
// Its tables go into the first schema of the connection's search_path.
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
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Config is a store's settings. The zero value is safe.
type Config struct {
	// SkipMigrations makes Open fail with [engine.ErrMigrationNeeded] instead of
	// creating or changing tables.
	SkipMigrations bool
	// Timeout bounds each trip to the database. The default is 10 seconds, and a
	// search gets six times as long.
	Timeout time.Duration
	// HookConnections bounds the hooks that run at once, each on a connection
	// that is opened when needed. The default is 8. The rest of the store uses
	// at most 8 more, or 14 on Citus.
	HookConnections int
	// ClockOffset moves the database's clock, so that a test can let time pass.
	// Leave it nil anywhere else.
	ClockOffset func() time.Duration
}

// The connections for writes, and for all else. They are apart so that no search
// or purge can delay the recording of a call.
const (
	writeConnections = 4
	otherConnections = 4
	// The engine has more lanes for a distributed table.
	citusWriteConnections = 10
)

// Store is an [engine.Store] on PostgreSQL.
type Store struct {
	rows
	writes, others, hooks *pgxpool.Pool
	citusWrites           *pgxpool.Pool // In place of writes, on a distributed table.
	sqlHooks              *sql.DB       // The hooks pool again.
	timeout               time.Duration
}

var _ engine.Store = (*Store)(nil)

// Open connects to the database that url names, in either of libpq's forms, and
// migrates it. Any number of processes may do so at once.
func Open(ctx context.Context, url string, config Config) (*Store, error) {
	if config.Timeout < 0 || config.HookConnections < 0 {
		return nil, errors.New("postgres: a setting is negative")
	}
	s := &Store{timeout: cmp.Or(config.Timeout, 10*time.Second)}
	s.rows = rows{trip: s.trip, offset: config.ClockOffset, distributed: new(atomic.Bool), notice: s.notice}
	pool, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	configure(pool, s.timeout)
	open := func(size int, afterConnect func(context.Context, *pgx.Conn) error) *pgxpool.Pool {
		sized := pool.Copy()
		// A call can find a whole pool silent, and still have half its time left.
		sized.PingTimeout = s.timeout / time.Duration(2*max(size, otherConnections))
		sized.AfterConnect = afterConnect
		sized.MaxConns = int32(min(size, 1<<16)) //nolint:gosec // It is bounded.
		// NewWithConfig connects to nothing, and fails only for a size below 1.
		p, _ := pgxpool.NewWithConfig(context.WithoutCancel(ctx), sized)
		return p
	}
	keepWriteSettings := keepSettings(writeSettings)
	s.writes = open(writeConnections, func(ctx context.Context, conn *pgx.Conn) error {
		addRooms(conn)
		return keepWriteSettings(ctx, conn)
	})
	s.others = open(otherConnections, keepSettings(probeSettings))
	s.hooks = open(cmp.Or(config.HookConnections, 8), nil)
	// Citus plans a batch anew each time, and a prepared list of rows would hold megabytes.
	pool.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	s.citusWrites = open(citusWriteConnections, nil)
	s.sqlHooks = stdlib.OpenDBFromPool(s.hooks)

	schema, err := s.migrator(ctx).Open(config.SkipMigrations)
	if err == nil {
		err = s.notice(ctx)
	}
	if err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("postgres: %w", err)
	}
	s.installation = schema.Installation
	return s, nil
}

// parseURL never quotes the URL, which may hold a password. pgx's errors do.
func parseURL(url string) (*pgxpool.Config, error) {
	if strings.TrimSpace(url) == "" {
		// pgx would pick a default database, where no earlier call is recorded.
		return nil, errors.New("the database URL is empty")
	}
	pool, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the database URL cannot be parsed")
	}
	// A password with a bare "@" or "/" spills into these, which errors do quote.
	if conn := pool.ConnConfig; strings.Contains(url, "://") && strings.Contains(conn.Host+conn.Database, "@") {
		return nil, errors.New(`the database URL has "@" in its host or database name; percent-encode the password`)
	}
	return pool, nil
}

func configure(pool *pgxpool.Config, timeout time.Duration) {
	pool.MinConns, pool.MinIdleConns = 0, 0
	// pgx reads a broken connection for 15 seconds more, and it keeps its place in
	// the pool until then.
	pool.BeforeClose = func(conn *pgx.Conn) {
		if conn.IsClosed() {
			_ = conn.PgConn().Conn().Close()
		}
	}

	conn := pool.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, timeout)
	conn.OnNotice = noteUnreplicated
	if conn.ValidateConnect == nil && slices.ContainsFunc(conn.Fallbacks, func(other *pgconn.FallbackConfig) bool {
		return other.Host != conn.Host || other.Port != conn.Port
	}) {
		// Of several hosts, only one that takes writes is of use. A former primary
		// that was made read-only is no standby, and has to be passed over too.
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	if conn.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
		// People choose the other modes for a pooler. Two cannot send a batch's arrays,
		// and describe_exec needs the same session for two trips.
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "sekali"
	}
}

// migrationLock is "sekali" in ASCII. It is held for a transaction, not for a
// session, which a pooler would lose.
const migrationLock = 0x73656b616c69

const lockMigrations = "SELECT pg_advisory_xact_lock($1), " + durable

// querier is a pool or a transaction.
type querier interface {
	QueryRow(context.Context, string, ...any) pgx.Row
}

func (s *Store) migrator(ctx context.Context) table.Migrator {
	read := func(db querier) (table.Schema, error) {
		ctx, cancel := context.WithTimeout(ctx, s.timeout)
		defer cancel()
		// pg_class is read as a table, because to_regclass can answer from a cache
		// that is older than the migration lock.
		const find = `SELECT pg_is_in_recovery(), EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE c.relname = 'sekali_schema' AND n.nspname = ANY (current_schemas(false)))`
		var standby, exists bool
		if err := db.QueryRow(ctx, find).Scan(&standby, &exists); err != nil {
			return table.Schema{}, err
		}
		switch {
		case standby:
			return table.Schema{}, errStandby
		case !exists:
			return table.Schema{}, nil
		}
		return table.ScanSchema(db.QueryRow(ctx, table.SelectSchema))
	}
	return table.Migrator{
		Dir:  "postgres",
		Read: func() (table.Schema, error) { return read(s.others) },
		Locked: func(migrate func(func() (table.Schema, error), func(string) error) error) error {
			return pgx.BeginTxFunc(ctx, s.others, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
				if _, err := tx.Exec(ctx, lockMigrations, migrationLock); err != nil {
					return err
				}
				return migrate(
					func() (table.Schema, error) { return read(tx) },
					func(sql string) error { _, err := tx.Exec(ctx, sql); return err })
			})
		},
	}
}

// Close closes the store's connections. Close the engine first.
func (s *Store) Close() error {
	err := s.sqlHooks.Close()
	s.hooks.Close()
	s.others.Close()
	s.writes.Close()
	s.citusWrites.Close()
	return err
}

// Installation implements [engine.Store].
func (s *Store) Installation() operation.Installation { return s.installation }

// CanWrite implements [engine.Store]. A transaction blocks only its own rows.
func (*Store) CanWrite(context.Context) error { return nil }
