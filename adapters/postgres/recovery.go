package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/internal/recovery"
	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// tableStamp is the table's [recovery.Reading.Stamp]. A restore gives it a new file,
// whether it drops or truncates it, and a write reads that from a cache.
const tableStamp = "pg_relation_filenode('sekali_operations')::bigint"

// hasIndexes is false while the unique index on keys or on subjects is missing.
const hasIndexes = "(SELECT count(*) >= 2 FROM pg_index WHERE indrelid = 'sekali_operations'::regclass AND indisunique)"

// needIndexes is true, or else fails its statement. It has to follow the write that it
// guards, whose lock keeps the indexes as they are.
var needIndexes = "CASE WHEN " + hasIndexes + " THEN true ELSE " + raise(missingIndex) + "::boolean END"

// checks is what a store keeps between its checks for a loss.
type checks struct {
	// ready says that the tables exist, and that the store has its monitor.
	ready atomic.Bool
	// server is the one that was last checked.
	server atomic.Pointer[server]

	mu       sync.Mutex
	receipts recovery.Receipts
}

// server is a primary, in which neither part of an identity changes until it restarts.
type server struct {
	started          time.Time
	system, timeline string
}

func (c *checks) keep(receipts recovery.Receipts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for slot, r := range receipts {
		c.receipts[slot] = cmp.Or(r, c.receipts[slot])
	}
}

// Receipts implements [recovery.Database].
func (c *checks) Receipts() recovery.Receipts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.receipts
}

// DropReceipts implements [recovery.Database].
func (c *checks) DropReceipts() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.receipts = recovery.Receipts{}
}

// Recovery implements [engine.Store].
func (s *Store) Recovery() operation.Recovery { return s.monitor.Recovery() }

// SetRecovery implements [engine.Store].
func (s *Store) SetRecovery(ctx context.Context, period time.Duration) error {
	return s.withConnection(ctx, s.reads, s.timeout, func(ctx context.Context, conn *pgx.Conn) error {
		if err := s.monitor.Set(ctx, s.checked(conn), period); err != nil {
			return fmt.Errorf("postgres: %w", err)
		}
		return nil
	})
}

// startMonitor makes the first check, and starts the later ones.
func (s *Store) startMonitor(ctx context.Context) error {
	s.monitor = recovery.NewMonitor(s.installation, s.clockOffset)
	s.checks.ready.Store(true)
	if err := s.checkNow(ctx); err != nil {
		return err
	}
	s.stopPolling = recovery.Poll(func(ctx context.Context) error {
		err := s.checkNow(ctx)
		if err == nil && s.Distributed() {
			err = s.detectCitus(ctx) // Writes still work after a shard is split, but slowly.
		}
		return err
	})
	return nil
}

func (s *Store) checkNow(ctx context.Context) error {
	return s.withConnection(ctx, s.reads, s.timeout, s.check)
}

func (s *Store) check(ctx context.Context, conn *pgx.Conn) error {
	return s.monitor.Check(ctx, s.checked(conn))
}

// checkNewConnection leaves those that Open makes to the first check.
func (s *Store) checkNewConnection(ctx context.Context, conn *pgx.Conn) error {
	if !s.checks.ready.Load() {
		return nil
	}
	return s.check(ctx, conn)
}

func (s *Store) checkIfInDoubt(ctx context.Context, conn *pgx.Conn) error {
	if !s.monitor.InDoubt() {
		return nil
	}
	return s.check(ctx, conn)
}

// sawServer notes which server has answered. Behind a pooler, that can change with no
// error and no new connection.
func (s *Store) sawServer(started time.Time) (known *server) {
	if known = s.checks.server.Load(); known == nil || !known.started.Equal(started) {
		s.monitor.Doubt()
		return nil
	}
	return known
}

// checked is one of the store's connections as a [recovery.Database].
type checked struct {
	*checks
	store *Store
	conn  *pgx.Conn
}

func (s *Store) checked(conn *pgx.Conn) checked { return checked{s.checks, s, conn} }

var selectVersion = "SELECT version FROM sekali_operations WHERE bucket = $1 AND id = $2 AND created_at = " + after(epoch, "$3::bigint")

func (c checked) Versions(ctx context.Context, receipts []recovery.Receipt) ([]int64, error) {
	versions, statements := make([]int64, len(receipts)), make([]statement, len(receipts))
	for i, r := range receipts {
		statements[i] = query(selectVersion, &versions[i])
		statements[i].args = []any{int64(r.ID.Bucket()), driverID(r.ID), r.Created}
	}
	if len(receipts) == 0 {
		return nil, nil
	}
	err := c.store.send(ctx, c.conn, statements...)
	if err != nil && c.store.Distributed() && !c.conn.IsClosed() {
		// A worker that is down must not stop the calls in other buckets.
		for i, r := range receipts {
			versions[i] = r.Version
		}
		return versions, nil
	}
	return versions, err
}

// readState takes no lock on sekali_operations, so it cannot deadlock with a restore.
const readState = `SELECT installation, recovery, clock_timestamp(), ` + tableStamp + `, pg_is_in_recovery(), pg_postmaster_start_time(),
	concat((SELECT oid FROM pg_database WHERE datname = current_database()), '/', 'sekali_operations'::regclass::oid),
	` + hasIndexes + " FROM sekali_schema"

// errIncomplete refuses tables that pg_restore is working on. It drops their indexes
// first and adds them last, and in between a second insert of one operation would succeed.
var errIncomplete = fmt.Errorf("%w: sekali_schema has no row, or sekali_operations lacks its primary key or its unique index on subjects; "+
	"let the restore finish", engine.ErrWrongDatabase)

func (c checked) Read(ctx context.Context) (r recovery.Reading, err error) {
	var (
		standby, complete bool
		started           time.Time
	)
	err = c.store.send(ctx, c.conn, query(readState, &r.Installation, &r.State, &r.Now, &r.Stamp, &standby, &started, &r.Identity.Table, &complete))
	switch {
	case err != nil:
		return r, err
	case standby:
		return r, errStandby
	case !complete:
		c.store.monitor.Doubt()
		return r, errIncomplete
	}
	found := c.store.sawServer(started)
	if found == nil {
		found = &server{started: started}
		// pg_control_checkpoint has the timeline too, but only after the next checkpoint.
		err := errors.Join(
			c.probe(ctx, "SELECT system_identifier::text FROM pg_control_system()", &found.system),
			c.probe(ctx, "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)", &found.timeline))
		if err != nil {
			return r, err
		}
		c.server.Store(found)
	}
	r.Identity.System, r.Identity.Timeline = found.system, found.timeline
	return r, nil
}

// probe leaves value empty if the server refuses the query, as some hosted ones do.
func (c checked) probe(ctx context.Context, sql string, value *string) error {
	err := c.store.send(ctx, c.conn, query(sql, value))
	if code := sqlState(err); code == "" || strings.HasPrefix(code, "57") || c.conn.IsClosed() { // 57 is a cancel or a shutdown.
		return err
	}
	return nil
}

// Newest tries the last hour first, which the BRIN index finds in a table of any size.
// Calls wait for it, so it gives up soon.
func (c checked) Newest(ctx context.Context, limit time.Time) (newest time.Time) {
	settings := statement{sql: "SELECT " + set(true, append([]setting{{"statement_timeout", "1s"}, isoDates}, searchSettings...)...)}
	for _, since := range []time.Time{limit.Add(-time.Hour), time.Unix(0, 0)} {
		find := query("SELECT max(created_at) FROM sekali_operations WHERE created_at BETWEEN $1 AND $2", (*table.Moment)(&newest))
		find.args = []any{since, limit}
		if c.store.send(ctx, c.conn, settings, find) != nil || !newest.IsZero() {
			break
		}
	}
	return newest
}

// Save goes through migration 002's function unless the role may update the table.
func (c checked) Save(ctx context.Context, old, next string) (saved bool, err error) {
	var direct, allowed bool
	const mayUpdate = "SELECT has_column_privilege('sekali_schema', 'recovery', 'UPDATE'), has_table_privilege('sekali_operations', 'UPDATE')"
	if err := c.store.send(ctx, c.conn, query(mayUpdate, &direct, &allowed)); err != nil {
		return false, err
	}
	if !direct && !allowed {
		return false, errors.New("only a role that may update sekali_operations can start or end a recovery")
	}
	var stored string
	save := query("SELECT sekali_set_recovery($1, $2) IS TRUE AND "+durable, &saved)
	if save.args = []any{old, next}; direct {
		save.sql = "UPDATE sekali_schema SET recovery = $2 WHERE recovery = $1 RETURNING " + durable
	}
	err = c.store.send(ctx, c.conn, statement{sql: setIsolation}, save, query("SELECT recovery FROM sekali_schema", &stored))
	if err == nil && stored == old {
		// The function names its schema, which may have been renamed since.
		err = errors.New("the write had no effect")
	}
	if err != nil && !direct {
		err = fmt.Errorf("storing a recovery with sekali_set_recovery: %w; grant this role UPDATE (recovery) on sekali_schema", err)
	}
	if unconfirmed := checkReplicated(c.conn.PgConn()); err == nil {
		err = unconfirmed
	}
	return saved, err
}
