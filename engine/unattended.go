package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/operation"
)

// unattendedAfter is how long due work may lie untouched before the log says so.
const unattendedAfter = 5 * time.Second

// attendance is what a process knows of who does one sort of background work.
type attendance struct {
	// here is above zero if this process does it.
	here atomic.Int64
	// watched is set while one operation is being watched, and stays set after a warning.
	watched atomic.Bool
}

// warnIfUnattended logs, once, that nobody takes the work of a submitted operation.
// Another process may be the one that does, so only the stored record can tell.
func (e *Engine) warnIfUnattended(s snapshot) {
	if s.Record == nil || !s.Notes.Submitted {
		return
	}
	e.watch(&e.dispatching, s, "dispatcher", func(r *operation.Record) time.Time { return r.DispatchAt })
	if s.Status != operation.StatusQueued {
		e.watch(&e.reconciling, s, "reconciler", func(r *operation.Record) time.Time {
			if !r.HookAt.IsZero() {
				return r.HookAt
			}
			return r.CheckAt
		})
	}
}

// watch reads the record again when its work is late, or the engine closes. Whoever
// takes work moves the time at which it is due.
func (e *Engine) watch(a *attendance, s snapshot, worker string, dueAt func(*operation.Record) time.Time) {
	due, id := dueAt(s.Record), s.ID
	if due.IsZero() || a.here.Load() > 0 || a.watched.Load() || a.watched.Swap(true) || e.enter(context.Background()) != nil {
		return
	}
	wait := max(due.Sub(s.now()), 0) + unattendedAfter
	go func() {
		defer e.running.Done()
		closed := limit.Sleep(e.closing, wait) != nil
		switch {
		case a.here.Load() > 0 || !e.stillDue(id, due, dueAt):
			a.watched.Store(false)
		case closed:
			e.log.Info("closing with a submitted operation that waits for a "+worker+"; some process has to keep sekali.Run running", "id", id)
		default:
			e.log.Warn("no "+worker+" has taken a submitted operation, and this process runs none; start sekali.Run in some process",
				"id", id, "late", unattendedAfter)
		}
	}()
}

// stillDue says no if the store does not answer soon, since Close waits for it.
func (e *Engine) stillDue(id operation.ID, due time.Time, dueAt func(*operation.Record) time.Time) bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	records, _, err := e.store.Get(ctx, []operation.ID{id})
	return err == nil && records[0] != nil && dueAt(records[0]).Equal(due)
}
