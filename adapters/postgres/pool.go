package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

// The connections for each sort of work. They are apart so that no search can delay a
// read, and no read or purge can delay the recording of a call.
const (
	writeConnections  = 4
	readConnections   = 4
	searchConnections = 4
	// The engine has more batch writers for a distributed table.
	citusWriteConnections = 10
)

// pools holds a store's connections, each of which is opened when it is needed.
type pools struct {
	// reads also serves leases, purges and the checks for a loss.
	writes, reads, searches, hooks *pgxpool.Pool
	citusWrites                    *pgxpool.Pool // In place of writes, on a distributed table.
	sqlHooks                       *sql.DB       // The hooks pool again.
}

// newPools gives each new connection to verify before anything else uses it.
func newPools(ctx context.Context, config *pgxpool.Config, timeout time.Duration, hookConnections int,
	verify func(context.Context, *pgx.Conn) error,
) *pools {
	configure(config, timeout)
	open := func(size int, settings []setting) *pgxpool.Pool {
		sized := config.Copy()
		// A call can find a whole pool silent, and still have half its time left.
		sized.PingTimeout = timeout / time.Duration(2*max(size, readConnections))
		sized.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			// The application's comes first, since it may choose the role or the search_path.
			if config.AfterConnect != nil {
				if err := config.AfterConnect(ctx, conn); err != nil {
					return err
				}
			}
			if err := verify(ctx, conn); err != nil || settings == nil {
				return err
			}
			return keepSettings(ctx, conn, settings)
		}
		sized.MaxConns = int32(min(size, 1<<16)) //nolint:gosec // It is bounded.
		// NewWithConfig connects to nothing, and fails only for a size below 1.
		pool, _ := pgxpool.NewWithConfig(context.WithoutCancel(ctx), sized)
		return pool
	}
	p := &pools{hooks: open(hookConnections, nil)}
	// These could undo the settings of a session, as with RESET ALL.
	config.BeforeAcquire, config.PrepareConn, config.AfterRelease = nil, nil, nil //nolint:staticcheck // Applications still set the first.
	p.writes, p.reads, p.searches = open(writeConnections, writeSettings), open(readConnections, probeSettings), open(searchConnections, probeSettings)
	// Citus plans a batch anew each time, and a prepared list of rows would hold megabytes.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	p.citusWrites = open(citusWriteConnections, nil)
	p.sqlHooks = stdlib.OpenDBFromPool(p.hooks)
	return p
}

func (p *pools) all() []*pgxpool.Pool {
	return []*pgxpool.Pool{p.hooks, p.searches, p.reads, p.writes, p.citusWrites}
}

// reset closes every connection, each when it is next idle.
func (p *pools) reset() {
	for _, pool := range p.all() {
		pool.Reset()
	}
}

func (p *pools) close() error {
	err := p.sqlHooks.Close()
	for _, pool := range p.all() {
		pool.Close()
	}
	return err
}

// connectionConfig returns settings that are the store's to change.
func connectionConfig(url string, pool *pgxpool.Config) (*pgxpool.Config, error) {
	switch {
	case pool == nil:
		return parseURL(url)
	case url != "":
		return nil, errors.New("give either a URL or Config.Pool, not both")
	case pool.ConnConfig == nil:
		return nil, errors.New("Config.Pool has to come from pgxpool.ParseConfig, or from a pool's Config method")
	}
	return pool.Copy(), nil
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
	beforeClose := pool.BeforeClose
	pool.BeforeClose = func(conn *pgx.Conn) {
		if beforeClose != nil {
			beforeClose(conn)
		}
		if conn.IsClosed() {
			_ = conn.PgConn().Conn().Close()
		}
	}

	conn := pool.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, timeout)
	onNotice := conn.OnNotice
	conn.OnNotice = func(pg *pgconn.PgConn, notice *pgconn.Notice) {
		if noteUnreplicated(pg, notice); onNotice != nil {
			onNotice(pg, notice)
		}
	}
	if conn.ValidateConnect == nil && slices.ContainsFunc(conn.Fallbacks, func(other *pgconn.FallbackConfig) bool {
		return other.Host != conn.Host || other.Port != conn.Port
	}) {
		// Of several hosts, only one that takes writes is of use. A former primary
		// that was made read-only is no standby, and has to be passed over too.
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	if conn.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
		// People choose the other modes for a pooler. Two cannot send a batch's arrays,
		// and describe_exec needs the same session for two round trips.
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	if conn.RuntimeParams == nil {
		conn.RuntimeParams = map[string]string{}
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "sekali"
	}
}
