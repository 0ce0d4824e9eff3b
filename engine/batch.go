package engine

import (
	"bytes"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Bounds of a batcher. A batch takes rows until it has reached either limit.
const (
	laneCount     = 2
	maxBatchRows  = 512
	maxBatchBytes = 4 << 20
)

// row is one caller's read or write, waiting for a batch.
type row struct {
	id    operation.ID
	write Write
	// followers asked the same of the same ID, and share the answer. An insert
	// that follows another is never made.
	followers []*row

	made   bool
	record *operation.Record
	now    time.Time
	err    error
	done   sync.WaitGroup
}

// shareable reports whether one trip to the store can answer several such rows,
// which holds for reads and inserts.
func (r *row) shareable() bool { return r.write.Old == nil }

func (r *row) size() int {
	if r.write.New == nil {
		return 0
	}
	return len(r.write.New.Request) + len(r.write.New.Result)
}

// batcher lets callers share trips to the store. Each lane takes whatever is
// waiting. There is no timer, so a lone caller goes at once, and no goroutine
// while it is idle.
type batcher struct {
	// run answers every row of a batch through finish, now or later.
	run func(batch []*row)
	// distributed reports whether each batch has to keep to one bucket.
	distributed func() bool

	mu    sync.Mutex
	queue []*row
	// taken holds the IDs in batches that have not finished, so that two lanes
	// never wait for each other's rows.
	taken map[operation.ID]*row
	lanes int
	// lanesOn counts them by the bucket of their batch's first row.
	lanesOn [256]int8
}

// do returns when r has its answer.
func (b *batcher) do(r *row) {
	r.done.Add(1)
	b.mu.Lock()
	b.queue = append(b.queue, r)
	batch := b.open()
	b.mu.Unlock()

	// The caller runs one batch itself, which spares a lone caller the handover.
	if batch != nil {
		bucket := batch[0].id.Bucket()
		b.run(batch)
		if batch = b.next(bucket); batch != nil {
			go b.lane(batch)
		}
	}
	r.done.Wait()
}

func (b *batcher) lane(batch []*row) {
	for batch != nil {
		bucket := batch[0].id.Bucket()
		b.run(batch)
		runtime.Gosched() // The callers that were just answered fill the next batch.
		batch = b.next(bucket)
	}
}

// open returns the first batch of a new lane, if there is room and work for one.
func (b *batcher) open() []*row {
	distributed := b.distributed()
	if b.lanes >= laneCount && !distributed || b.lanes == distributedLanes {
		return nil
	}
	batch := b.take(distributed)
	if batch != nil {
		b.lanes++
		b.lanesOn[batch[0].id.Bucket()]++
	}
	return batch
}

// next returns a lane's next batch after one on a bucket, or ends the lane.
func (b *batcher) next(bucket uint8) []*row {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lanes--
	b.lanesOn[bucket]--
	return b.open()
}

// resume starts a lane for rows that waited for a batch which finished outside
// any lane.
func (b *batcher) resume() {
	b.mu.Lock()
	batch := b.open()
	b.mu.Unlock()
	b.lane(batch)
}

// take removes a batch from the queue, sorted by ID so that batches lock their
// rows in one order. With oneBucket, that is the bucket of the row which has waited
// longest, among those that have a lane to spare.
func (b *batcher) take(oneBucket bool) []*row {
	var batch, passed []*row
	seen, size := 0, 0
	for _, r := range b.queue {
		if len(batch) == maxBatchRows || size >= maxBatchBytes {
			break
		}
		seen++
		switch first := b.taken[r.id]; {
		case oneBucket && (b.lanesOn[r.id.Bucket()] == laneCount || batch != nil && batch[0].id.Bucket() != r.id.Bucket()):
			passed = append(passed, r)
		case first == nil:
			b.taken[r.id] = r
			batch = append(batch, r)
			size += r.size()
		case first.shareable() && r.shareable() && slices.Contains(batch, first):
			first.followers = append(first.followers, r)
		default:
			passed = append(passed, r)
		}
	}
	clear(b.queue[:seen])
	b.queue = b.queue[seen-len(passed):]
	copy(b.queue, passed)
	slices.SortFunc(batch, func(x, y *row) int { return bytes.Compare(x.id[:], y.id[:]) })
	return batch
}

// finish answers a batch, whose rows have their made or record.
func (b *batcher) finish(batch []*row, now time.Time, err error) {
	b.mu.Lock()
	for _, r := range batch {
		delete(b.taken, r.id)
	}
	b.mu.Unlock()

	for _, r := range batch {
		r.now, r.err = now, err
		for _, f := range r.followers {
			f.record, f.now, f.err = r.record, now, err
			f.done.Done()
		}
		r.done.Done()
	}
}
