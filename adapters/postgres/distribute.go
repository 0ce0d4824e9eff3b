package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

var _ engine.Distributed = (*Store)(nil)

// Distributed implements [engine.Distributed]. It reports whether this store has
// found its table to be on Citus.
func (s *Store) Distributed() bool { return s.onCitus.Load() != nil }

// Shard tells the engine which buckets can share a batch.
func (s *Store) Shard(bucket uint8) uint8 {
	if c := s.onCitus.Load(); c != nil {
		return c.shards[bucket]
	}
	return 0
}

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
		state, err := s.findCitus(ctx, tx)
		switch {
		case err != nil, state.distributed:
			return err
		case !state.installed:
			return errors.New(`the database has no Citus; add citus to shared_preload_libraries and run "CREATE EXTENSION citus", on every node`)
		}
		changed = true
		_, err = tx.Exec(ctx, s.qualify(distribute))
		return err
	})
	if err == nil {
		err = s.detectCitus(ctx)
	}
	if err == nil {
		err = s.checkNow(ctx) // The table has a new stamp, which would put later operations in doubt.
	}
	if err != nil {
		return false, fmt.Errorf("postgres: distributing: %w", err)
	}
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

func (s *Store) findCitus(ctx context.Context, db sender) (c citusState, err error) {
	err = db.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')").Scan(&c.installed)
	if err == nil && c.installed {
		const find = "SELECT count(*) > 0, count(partkey) > 0 FROM pg_dist_partition WHERE logicalrelid = 'sekali_operations'::regclass"
		err = db.QueryRow(ctx, s.qualify(find)).Scan(&c.managed, &c.distributed)
	}
	return c, err
}

const selectShards = `SELECT bucket, dense_rank() OVER (ORDER BY get_shard_id_for_distribution_column('sekali_operations', bucket::smallint)) - 1
	FROM generate_series(0, 255) AS bucket`

// detectCitus finds out whether the table has been distributed, and how.
func (s *Store) detectCitus(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	state, err := s.findCitus(ctx, s.reads)
	if err != nil || !state.managed {
		return err
	}
	var found citus
	err = s.send(ctx, s.reads, statement{sql: selectShards, row: func(row table.Scanner) error {
		var bucket, shard uint8
		err := row.Scan(&bucket, &shard)
		found.shards[bucket] = shard
		return err
	}})
	if known := s.onCitus.Load(); err == nil && (known == nil || *known != found) {
		s.onCitus.Store(&found)
	}
	return err
}
