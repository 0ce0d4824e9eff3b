package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// forgetful loses the answer to every call, and to lookups until it is healed.
type forgetful struct {
	adapter
	healed atomic.Bool
}

func (f *forgetful) Call(ctx context.Context, attempt engine.Attempt[request]) (engine.Outcome[result], error) {
	_, err := f.call(ctx, attempt.Request)
	return engine.Outcome[result]{}, err
}

func (f *forgetful) Lookup(ctx context.Context, attempt engine.Attempt[request]) (engine.Outcome[result], error) {
	if !f.healed.Load() {
		return engine.Outcome[result]{}, nil
	}
	return f.adapter.Lookup(ctx, attempt)
}

func runReconcile(ctx context.Context, t *trial) error {
	if t.System == "handwritten" {
		return runNew(ctx, t)
	}
	s, err := openEngine(ctx, &t.database)
	if err != nil {
		return err
	}
	provider, kind, n := &forgetful{adapter: adapter{t.charge}}, t.kind(), cmp.Or(t.records, 200_000)
	// No call is refused, and every record is due as soon as it is stored.
	kind.Provider, kind.Breaker.Failures, kind.Backoff.Min = provider, math.MaxInt32, time.Millisecond
	if s.charge, err = engine.Register(s.engine, kind); err != nil {
		return err
	}
	to := s.target()
	err = t.preload(ctx, n, func(ctx context.Context, p payment) error {
		if err := to.do(ctx, p); !errors.Is(err, operation.ErrUnresolved) {
			return cmp.Or(err, errors.New("a call without an answer was committed"))
		}
		return nil
	})
	if err != nil {
		return err
	}
	provider.healed.Store(true)
	committed := 0
	elapsed, err := t.timed(func() error {
		return await(ctx, "the reconciler", func() (bool, error) {
			report, err := s.reconciler.Once(ctx)
			committed += report.Committed
			return committed >= n, err
		})
	})
	if err != nil {
		return err
	}
	t.OpsPerSec = float64(n) / elapsed.Seconds()
	return t.check(ctx, to)
}

// runSoak starts from an empty table. After a fifth of its time, a reconciler has one
// record to purge for each that is stored.
func runSoak(ctx context.Context, t *trial) error {
	kind := t.kind()
	kind.Retention = t.duration / 5
	s, err := t.openSekali(ctx, kind)
	if err != nil {
		return err
	}
	if _, err := t.drive(ctx, s.target(), t.fresh, t.warmUp()); err != nil {
		return err
	}
	for range 10 {
		if err := t.clock(ctx, s.target(), t.fresh, t.duration/10); err != nil {
			return err
		}
		t.initial = cmp.Or(t.initial, t.OpsPerSec)
	}
	if issued, calls := t.issued.Load(), t.calls.Load(); calls != issued {
		return fmt.Errorf("of %d operations, the provider got %d", issued, calls)
	}
	return await(ctx, "a purge", func() (bool, error) {
		left, err := t.countPaid(ctx, s.target())
		return left < t.issued.Load(), err
	})
}

// expiring is how many of the stored records expire in a second.
const expiring = 5000

func runLarge(ctx context.Context, t *trial) error {
	var (
		to    target
		purge func(context.Context)
		table string
		// moment turns a timestamp into the table's expires_at.
		moment string
	)
	if t.System == "handwritten" {
		h, err := openHandwritten(ctx, &t.database, t.charge)
		if err != nil {
			return err
		}
		to, purge, table, moment = h.target(h.pay), h.purge, "payments", "(extract(epoch FROM %s) * 1e6)::bigint"
	} else {
		s, err := openEngine(ctx, &t.database)
		if err != nil {
			return err
		}
		if s.charge, err = engine.Register(s.engine, t.kind()); err != nil {
			return err
		}
		to, purge, table, moment = s.target(), s.reconciler.Run, "sekali_operations", "%s"
	}
	if err := to.do(ctx, t.fresh()); err != nil {
		return err
	}
	n := int64(cmp.Or(t.records, 3_000_000))
	if err := t.clone(ctx, table, n, fmt.Sprintf(moment, "now() + interval '1 day' + n * interval '1 ms'")); err != nil {
		return err
	}
	// The oldest expire at an even rate, from a second ago until the run ends.
	err := t.exec(ctx, fmt.Sprintf(`UPDATE %[1]s SET expires_at = %[2]s FROM (SELECT ctid, row_number() OVER (ORDER BY expires_at) AS n
		FROM %[1]s WHERE scope = 'stored' ORDER BY expires_at LIMIT %[3]d) AS oldest WHERE %[1]s.ctid = oldest.ctid`,
		table, fmt.Sprintf(moment, fmt.Sprintf("now() + (n::float / %d - 1) * interval '1 s'", expiring)),
		int((t.warmUp()+t.duration+3*time.Second).Seconds()*expiring)))
	if err != nil {
		return err
	}
	t.background(ctx, purge)
	t.cloned, to.paid = n, to.paid+" AND scope <> 'stored'"
	if err := t.measure(ctx, to, t.fresh); err != nil {
		return err
	}
	return await(ctx, "a purge", func() (bool, error) {
		left, err := t.number(ctx, "SELECT count(*) FROM "+table+" WHERE scope = 'stored'")
		return left < n, err
	})
}

// clone copies a table's one row n times, under random keys in the scope "stored".
// The indexes are built afterwards, which is many times quicker.
func (d *database) clone(ctx context.Context, table string, n int64, expiry string) error {
	columns, err1 := d.texts(ctx, "SELECT attname FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum", table)
	const indexes = " FROM pg_index LEFT JOIN pg_constraint c ON conindid = indexrelid WHERE indrelid = $1::regclass"
	drop, err2 := d.texts(ctx, `SELECT coalesce('ALTER TABLE ' || indrelid::regclass || ' DROP CONSTRAINT ' || conname,
		'DROP INDEX ' || indexrelid::regclass)`+indexes, table)
	create, err3 := d.texts(ctx, `SELECT coalesce('ALTER TABLE ' || indrelid::regclass || ' ADD CONSTRAINT ' || conname || ' ' || pg_get_constraintdef(c.oid),
		pg_get_indexdef(indexrelid))`+indexes, table)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	// The first byte of an ID comes from the scope, so the copies keep it.
	changed := map[string]string{
		"id": "(left(id::text, 2) || substr(hash, 3))::uuid", "scope": "'stored'", "key": "hash::uuid::text",
		"provider_id": "'pay_' || right(hash, 20)", "expires_at": expiry,
	}
	for i, column := range columns {
		columns[i] = cmp.Or(changed[column], column)
	}
	insert := fmt.Sprintf("INSERT INTO %[1]s SELECT %[2]s FROM %[1]s, (SELECT n, md5(n::text) AS hash FROM generate_series(1, %[3]d) AS n OFFSET 0) AS copies",
		table, strings.Join(columns, ", "), n)
	statements := slices.Concat(drop, []string{insert}, create, []string{"VACUUM ANALYZE " + table})
	if n >= 100_000 {
		statements = append(statements, "CHECKPOINT") // Or the copies would be written out during the run.
	}
	return d.exec(ctx, statements...)
}
