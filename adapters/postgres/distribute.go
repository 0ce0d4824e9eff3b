package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/engine"
)

var _ engine.Distributed = (*Store)(nil)

// Distributed implements [engine.Distributed]. It reports whether this store has
// found its table to be on Citus.
func (s *Store) Distributed() bool { return s.distributed.Load() }

// Distribute spreads the table of operations over the workers of a Citus cluster, by
// bucket, and reports whether that was still to do. It makes citus.shard_count
// shards, in one transaction that only ctx bounds. Writes are refused as locked
// until the rows are copied, and then stores that are open carry on by themselves.
func (s *Store) Distribute(ctx context.Context) (changed bool, err error) {
	// A hook's connection has none of the store's planner settings.
	err = pgx.BeginTxFunc(ctx, s.hooks, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockMigrations, migrationLock); err != nil {
			return err
		}
		citus, err := findCitus(ctx, tx)
		switch {
		case err != nil, citus.distributed:
			return err
		case !citus.installed:
			return errors.New(`the database has no Citus; add citus to shared_preload_libraries and run "CREATE EXTENSION citus", on every node`)
		}
		changed = true
		_, err = tx.Exec(ctx, distribute)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("postgres: distributing: %w", err)
	}
	s.distributed.Store(true)
	return changed, nil
}

// Citus cannot lock rows of a shard that has copies. It also leaves the old rows on
// the coordinator, where no purge or redaction would reach them.
const distribute = `SET LOCAL citus.shard_replication_factor = 1;
	SELECT create_distributed_table('sekali_operations', 'bucket', colocate_with => 'none');
	SELECT truncate_local_data_after_distributing_table('sekali_operations')`

// citusState is how much Citus has to do with the table.
type citusState struct {
	installed bool
	// A table can be managed and still lie whole on the coordinator. It then needs the
	// same statements as a distributed one.
	managed, distributed bool
}

func findCitus(ctx context.Context, db querier) (c citusState, err error) {
	err = db.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')").Scan(&c.installed)
	if err == nil && c.installed {
		const find = "SELECT count(*) > 0, count(partkey) > 0 FROM pg_dist_partition WHERE logicalrelid = 'sekali_operations'::regclass"
		err = db.QueryRow(ctx, find).Scan(&c.managed, &c.distributed)
	}
	return c, err
}

// notice finds out whether the table has been distributed.
func (s *Store) notice(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	citus, err := findCitus(ctx, s.others)
	if citus.managed {
		s.distributed.Store(true)
	}
	return err
}

// adapt calls try, and calls it again if the table turns out to have been
// distributed. Citus refuses every plain statement that it would get wrong, before
// it writes anything, so an open store need not keep asking.
func (r rows) adapt(ctx context.Context, try func(distributed bool) error) error {
	distributed := r.distributed.Load()
	err := try(distributed)
	if err == nil || distributed || sqlState(err) != unsupported || r.notice(ctx) != nil || !r.distributed.Load() {
		return err
	}
	if err = try(true); sqlState(err) == "25P02" { // The refusal has failed the caller's savepoint.
		return fmt.Errorf("postgres: %w: the table has just been distributed; try again", engine.ErrNotWritten)
	}
	return err
}

// unsupported is the code with which Citus refuses a statement.
const unsupported = "0A000"
