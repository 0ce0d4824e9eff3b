//go:build linux

package crashtest

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/judge"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/operation"
)

// Restore is a way for the database to forget. Nobody tells sekali of it.
type Restore string

// The restores.
const (
	// Backup kills every process and brings back a copy, from VACUUM INTO or pg_dump.
	Backup Restore = "backup"
	// Failover promotes a standby that has fallen behind. The processes keep running.
	Failover Restore = "failover"
)

// downtime lets every call that was under way land and show in lookups.
const downtime = plan.Timeout + 2*plan.Grace + 2*plan.Lag

// scheduleRestore takes a backup after a third of the payments, and brings it back
// after two thirds. The clients of all that came before then ask again.
func (r *run) scheduleRestore(ctx context.Context, due map[int][]func(), pursue func(*judge.Case)) {
	backUp, restore, dispatcher := len(r.cases)/3, 2*len(r.cases)/3, r.dispatchers[0]
	at := func(i int, step func()) { due[i] = append(due[i], step) }

	at(backUp-2*r.Clients, dispatcher.kill) // The backup has to hold queued work.
	at(backUp, func() {
		must(r.t, r.db.backUp())
		must(r.t, dispatcher.start())
		must(r.t, dispatcher.awaitReady())
	})
	at(restore, func() {
		r.faulting.Wait()
		r.restore(ctx)
	})
	for i, c := range r.cases[:restore] { // They mix with the new keys.
		at(restore+i%(len(r.cases)-restore-2*r.Clients), func() { pursue(c) })
	}
}

func (r *run) restore(ctx context.Context) {
	if r.Restore == Failover {
		r.db.primary.Stop()
	} else {
		r.killAll()
	}
	time.Sleep(downtime)
	restoredAt := time.Now()
	must(r.t, r.db.restore())
	kept, err := r.db.statuses(ctx)
	must(r.t, err)
	for _, c := range r.cases {
		c.RestoredAt, c.InBackup = restoredAt, kept[c.Name()]
	}
	if r.Restore == Failover {
		must(r.t, r.db.standby.Promote())
	} else {
		r.startAll()
	}
}

// statuses returns the status of each call's record, by its key.
func (d *database) statuses(ctx context.Context) (map[string]operation.Status, error) {
	statuses := map[string]operation.Status{}
	return statuses, d.withSQL(func(db *sql.DB) error {
		rows, err := db.QueryContext(ctx, "SELECT key, kind, status FROM sekali_operations")
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var key, kind, status string
			if err := rows.Scan(&key, &kind, &status); err != nil {
				return err
			}
			if slices.Contains(plan.Kinds(), plan.Kind(kind)) {
				statuses[key] = operation.Status(status)
			}
		}
		return rows.Err()
	})
}
