package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sekali-go/sekali/operation"
)

const (
	// splitWays is how many parts a batch is cut into to find a row that fails it.
	splitWays = 4
	// lockedMemory is how long a row that was found locked stays out of the lanes.
	lockedMemory = 2 * time.Second
	// lockedWait is how long such a row waits for its turn on the side.
	lockedWait = 50 * time.Millisecond
)

// lanes is group commit: the path of every read and write of a single record
// outside a caller's transaction. Its work belongs to many callers, so no
// caller's context ends it; the store's deadline does.
type lanes struct {
	store         Store
	reads, writes batcher

	// Each of these has one turn, so rows in trouble use two connections at most.
	splitTurn, lockedTurn chan struct{}
	locked                sync.Map // The IDs that were found locked lately.
}

func newLanes(store Store, distributed func() bool) *lanes {
	l := &lanes{store: store, splitTurn: make(chan struct{}, 1), lockedTurn: make(chan struct{}, 1)}
	l.reads = batcher{run: l.read, distributed: distributed, taken: map[operation.ID]*row{}}
	l.writes = batcher{run: l.commit, distributed: distributed, taken: map[operation.ID]*row{}}
	return l
}

func (l *lanes) get(id operation.ID) (*operation.Record, time.Time, error) {
	r := &row{id: id}
	l.reads.do(r)
	return r.record, r.now, r.err
}

func (l *lanes) list(filter Filter) ([]*operation.Record, time.Time, error) {
	return l.store.List(context.Background(), filter)
}

func (l *lanes) read(batch []*row) {
	ids := make([]operation.ID, len(batch))
	for i, r := range batch {
		ids[i] = r.id
	}
	records, now, err := l.store.Get(context.Background(), ids)
	for i, record := range records {
		batch[i].record = record
	}
	l.reads.finish(batch, now, err)
}

func (l *lanes) write(w Write) (bool, time.Time, error) {
	r := &row{id: w.ID(), write: w}
	if _, locked := l.locked.Load(r.id); locked {
		return l.writeLocked(w)
	}
	l.writes.do(r)
	return r.made, r.now, r.err
}

// writeLocked writes a row that is likely to wait, where it holds up no other.
func (l *lanes) writeLocked(w Write) (bool, time.Time, error) {
	select {
	case l.lockedTurn <- struct{}{}:
		defer func() { <-l.lockedTurn }()
	case <-time.After(lockedWait):
		return false, time.Time{}, ErrLocked
	}
	made, now, err := writeOne(context.Background(), l.store, w)
	if err == nil {
		l.locked.Delete(w.ID())
	}
	return made, now, err
}

func writeOne(ctx context.Context, rows Rows, w Write) (bool, time.Time, error) {
	made, now, err := rows.Write(ctx, []Write{w})
	if err != nil {
		return false, now, err
	}
	return made[0], now, nil
}

// commit writes a batch. If one row fails it, the search for that row goes on
// outside the lane.
func (l *lanes) commit(batch []*row) {
	if l.try(batch) {
		return
	}
	go func() {
		l.splitTurn <- struct{}{}
		l.split(batch)
		<-l.splitTurn
		l.writes.resume()
	}()
}

func (l *lanes) split(batch []*row) {
	for part := range slices.Chunk(batch, (len(batch)+splitWays-1)/splitWays) {
		if !l.try(part) {
			l.split(part)
		}
	}
}

// try writes a batch, and reports whether its rows have their answers.
func (l *lanes) try(batch []*row) bool {
	writes := make([]Write, len(batch))
	for i, r := range batch {
		writes[i] = r.write
	}
	made, now, err := l.store.Write(context.Background(), writes)
	locked := errors.Is(err, ErrLocked)
	if len(batch) > 1 && (locked || errors.Is(err, ErrBadRow) || errors.Is(err, operation.ErrSubjectTaken)) {
		return false
	}
	if id := batch[0].id; locked {
		l.locked.Store(id, nil)
		time.AfterFunc(lockedMemory, func() { l.locked.Delete(id) })
	}
	for i, r := range batch {
		r.made = err == nil && made[i]
	}
	l.writes.finish(batch, now, err)
	return true
}
