package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"
)

const (
	serverVariable = "SEKALI_TEST_DATABASE_URL"
	// citusVariable names a coordinator that takes its place. Only sekali's table is distributed.
	citusVariable = "SEKALI_TEST_CITUS_URL"
	poolSize      = 16
)

// database is a new PostgreSQL schema or SQLite file, and all that runs on it.
type database struct {
	// source is a URL whose search_path is the schema, or a path.
	source string
	// schema is empty on SQLite.
	schema string
	citus  bool
	// sql sets up and checks, outside the timed part.
	sql      *sql.DB
	cleanups []func() error
}

func (d *database) postgres() bool { return d.schema != "" }

func (d *database) onClose(cleanup func() error) { d.cleanups = append(d.cleanups, cleanup) }

// close stops what was started, last first, and removes what was created.
func (d *database) close() (err error) {
	for i := len(d.cleanups) - 1; i >= 0; i-- {
		err = errors.Join(err, d.cleanups[i]())
	}
	return err
}

// background runs work until the database is closed.
func (d *database) background(ctx context.Context, work func(context.Context)) {
	ctx, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() { defer close(done); work(ctx) }()
	d.onClose(func() error { stop(); <-done; return nil })
}

// create makes the database. Close it after an error too.
func (d *database) create(ctx context.Context, store string) (err error) {
	if store == "sqlite" {
		dir, err := os.MkdirTemp("", "sekali-bench-")
		if err != nil {
			return err
		}
		d.onClose(func() error { return os.RemoveAll(dir) })
		d.source = filepath.Join(dir, "bench.db")
		d.sql, err = d.openSQLite()
		return err
	}
	d.citus = os.Getenv(citusVariable) != ""
	server, err := url.Parse(cmp.Or(os.Getenv(citusVariable), os.Getenv(serverVariable)))
	if err != nil || server.Scheme == "" {
		return errors.New("set " + serverVariable + " to a postgres:// URL, or run make bench, which starts a server")
	}
	d.schema = "bench_" + strings.ToLower(rand.Text()[:12])
	query := server.Query()
	query.Set("search_path", d.schema)
	server.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // pgx takes a plus literally.
	d.source = server.String()
	if err := d.connectPostgres(); err != nil {
		return err
	}
	if err := d.exec(ctx, "CREATE SCHEMA "+d.schema); err != nil {
		return err
	}
	d.onClose(func() error { return d.exec(context.WithoutCancel(ctx), "DROP SCHEMA "+d.schema+" CASCADE") })
	return nil
}

func (d *database) connectPostgres() (err error) {
	if d.sql, err = sql.Open("pgx", d.source); err == nil {
		d.onClose(d.sql.Close)
	}
	return err
}

// openSQLite connects with the settings that sekali's own store uses.
func (d *database) openSQLite() (*sql.DB, error) {
	query := url.Values{"_txlock": {"immediate"}, "_pragma": {
		"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)", "foreign_keys(ON)", "cache_size(-8192)",
		"secure_delete(ON)", "wal_autocheckpoint(4000)",
	}}
	db, err := sql.Open("sqlite", d.source+"?"+query.Encode())
	if err == nil {
		d.onClose(db.Close)
	}
	return db, err
}

// pool returns an application's pool.
func (d *database) pool(ctx context.Context) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(d.source)
	if err != nil {
		return nil, err
	}
	config.MaxConns = poolSize
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err == nil {
		d.onClose(func() error { pool.Close(); return nil })
	}
	return pool, err
}

func (d *database) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := d.sql.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (d *database) number(ctx context.Context, query string) (n int64, err error) {
	err = d.sql.QueryRowContext(ctx, query).Scan(&n)
	return n, err
}

func (d *database) texts(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, err := d.sql.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var texts []string
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, rows.Err()
}

// size returns the bytes of all tables and indexes, with what no vacuum has freed yet.
func (d *database) size(ctx context.Context) (int64, error) {
	if !d.postgres() {
		return d.number(ctx, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
	}
	size := "pg_total_relation_size(oid)"
	if d.citus {
		size = "CASE WHEN oid IN (SELECT logicalrelid FROM pg_dist_partition) THEN citus_total_relation_size(oid) ELSE " + size + " END"
	}
	return d.number(ctx, `SELECT coalesce(sum(`+size+`), 0)::bigint FROM pg_class
		WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace AND relname <> 'orders'`)
}
