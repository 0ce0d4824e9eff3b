// Package group is group commit: callers that read or write single records at the
// same time share one round trip to the store, and one commit.
package group

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/operation"
)

const (
	// splitWays is how many parts a batch is cut into to find a row that fails it.
	splitWays = 4
	// maxBlamed is how often a batch is written before all its writes with statements leave it.
	maxBlamed = 3
	// lockedMemory is how long a row that was found locked stays out of the batches.
	lockedMemory = 2 * time.Second
	// lockedWait is how long such a row waits to be written alone.
	lockedWait = 50 * time.Millisecond
)

// Store is how a group reads and writes. Its work belongs to many callers, so no
// caller's context ends it; the store's deadline does.
type Store[W Write] struct {
	// Get returns the record of each ID in order, or nil for one that has none.
	Get func([]operation.ID) ([]*operation.Record, time.Time, error)
	// Write makes writes in one commit, and reports for each whether it did.
	Write func([]W) (made []bool, now time.Time, err error)
	// Describe says what the group has to know of a write.
	Describe func(W) Description
	// Blamed returns the index of the write whose statements caused an error, with none
	// made, or -1 if that can be any write which has statements.
	Blamed func(error) (index int, ok bool)
	// AboutOneRecord reports whether one write can have caused a batch's error,
	// with none made.
	AboutOneRecord func(error) bool
	// ErrLocked is matched by the error of a write whose row is locked.
	ErrLocked error
	// Distributed reports whether each batch has to keep to one shard.
	Distributed func() bool
	// Shard returns the shard of a bucket.
	Shard func(bucket uint8) uint8
}

// Description is a write's size in bytes, and its sort.
type Description struct {
	Size   int
	Insert bool
	// Statements says that it brings statements of the application's.
	Statements bool
}

// Pace says when a read or a write joins a batch.
type Pace bool

const (
	// AtOnce takes the next batch, however small that is.
	AtOnce Pace = false
	// Gathered waits a few milliseconds for others. It is for a caller that would spend
	// them in another queue anyway, since callers that leave one singly share nothing.
	Gathered Pace = true
)

// Write is a change to one record.
type Write interface{ ID() operation.ID }

// Group batches the reads and writes of single records. It is safe for concurrent use.
type Group[W Write] struct {
	store         Store[W]
	reads, writes batcher[W]
	// readSize is what a read is expected to bring: the largest record read lately.
	readSize atomic.Int64

	// Each of these has one slot, so rows in trouble use two connections at most.
	splitSlot, lockedSlot chan struct{}
	locked                sync.Map // The IDs that were found locked lately.
}

// New returns a group on store. It starts nothing in the background.
func New[W Write](store Store[W]) *Group[W] {
	g := &Group[W]{store: store, splitSlot: make(chan struct{}, 1), lockedSlot: make(chan struct{}, 1)}
	g.reads = batcher[W]{run: g.read, distributed: store.Distributed, taken: map[operation.ID]*row[W]{}}
	g.writes = batcher[W]{run: g.commit, distributed: store.Distributed, taken: map[operation.ID]*row[W]{}}
	return g
}

// Get returns a record, or nil if there is none, and the store's clock.
func (g *Group[W]) Get(id operation.ID, pace Pace) (*operation.Record, time.Time, error) {
	r := &row[W]{id: id, shard: g.store.Shard(id.Bucket()), size: int(g.readSize.Load()), shareable: true}
	g.reads.do(r, pace)
	return r.record, r.now, r.err
}

func (g *Group[W]) read(batch []*row[W]) {
	ids := make([]operation.ID, len(batch))
	for i, r := range batch {
		ids[i] = r.id
	}
	records, now, err := g.store.Get(ids)
	size := g.readSize.Load() * 7 / 8
	for i, record := range records {
		if batch[i].record = record; record != nil {
			size = max(size, int64(len(record.Request)+len(record.Result)))
		}
	}
	g.readSize.Store(size)
	g.reads.finish(batch, now, err)
}

// Write reports whether w was made, and returns the store's clock.
func (g *Group[W]) Write(w W, pace Pace) (bool, time.Time, error) {
	d := g.store.Describe(w)
	r := &row[W]{id: w.ID(), write: w, size: d.Size, statements: d.Statements, shareable: d.Insert && !d.Statements}
	r.shard = g.store.Shard(r.id.Bucket())
	if _, locked := g.locked.Load(r.id); locked {
		return g.writeLocked(w)
	}
	g.writes.do(r, pace)
	return r.made, r.now, r.err
}

// writeLocked writes a row that is likely to wait, where it holds up no other.
func (g *Group[W]) writeLocked(w W) (bool, time.Time, error) {
	select {
	case g.lockedSlot <- struct{}{}:
		defer func() { <-g.lockedSlot }()
	case <-time.After(lockedWait):
		return false, time.Time{}, g.store.ErrLocked
	}
	made, now, err := g.store.Write([]W{w})
	if err == nil {
		g.locked.Delete(w.ID())
	}
	return err == nil && made[0], now, err
}

// commit writes a batch. If one row fails it, the search for that row goes on
// in the background, so that the next batch need not wait.
func (g *Group[W]) commit(batch []*row[W]) {
	if batch = g.try(batch); batch == nil {
		return
	}
	go func() {
		g.splitSlot <- struct{}{}
		g.split(batch)
		<-g.splitSlot
		g.writes.resume()
	}()
}

func (g *Group[W]) split(batch []*row[W]) {
	for part := range slices.Chunk(batch, (len(batch)+splitWays-1)/splitWays) {
		if part = g.try(part); part != nil {
			g.split(part)
		}
	}
}

// try writes a batch, and returns the rows that still have no answer. A row whose
// statements fail the batch gets that error, and the others are written without it.
func (g *Group[W]) try(batch []*row[W]) (unanswered []*row[W]) {
	for tries := 1; len(batch) > 0; tries++ {
		writes := make([]W, len(batch))
		for i, r := range batch {
			writes[i] = r.write
		}
		made, now, err := g.store.Write(writes)
		blamed, ok := g.store.Blamed(err)
		if !ok && len(batch) > 1 && g.store.AboutOneRecord(err) {
			return batch
		} else if !ok {
			g.answer(batch, made, now, err)
			break
		}
		var leaving, staying []*row[W]
		for i, r := range batch {
			if i == blamed || r.statements && (blamed < 0 || tries >= maxBlamed) {
				leaving = append(leaving, r)
			} else {
				staying = append(staying, r)
			}
		}
		g.writes.finish(leaving, now, err)
		batch = staying
	}
	return nil
}

func (g *Group[W]) answer(batch []*row[W], made []bool, now time.Time, err error) {
	if id := batch[0].id; errors.Is(err, g.store.ErrLocked) {
		g.locked.Store(id, nil)
		time.AfterFunc(lockedMemory, func() { g.locked.Delete(id) })
	}
	for i, r := range batch {
		r.made = err == nil && made[i]
	}
	g.writes.finish(batch, now, err)
}
