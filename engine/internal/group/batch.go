package group

import (
	"bytes"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sekali-go/sekali/operation"
)

const (
	// maxRunning is how many batches are at the store at once. A distributed store gets
	// maxRunningDistributed, and maxRunning of them at most on one shard.
	maxRunning            = 2
	maxRunningDistributed = 8

	// A batch takes rows until it has reached either limit.
	maxBatchRows  = 512
	maxBatchBytes = 4 << 20

	// gatherTime is how long rows that are in no hurry wait for others.
	gatherTime = 4 * time.Millisecond
)

// MaxRows is how many writes can be at the store at once, unless it is distributed.
const MaxRows = maxRunning * maxBatchRows

// row is one caller's read or write, waiting for a batch.
type row[W any] struct {
	id    operation.ID
	shard uint8
	write W
	size  int
	// statements says that the write brings statements of the application's.
	statements bool
	// shareable says that one round trip can answer several such rows, as for reads and inserts.
	shareable bool
	// followers asked the same of the same ID, and share the answer. An insert
	// that follows another is never made.
	followers []*row[W]

	made   bool
	record *operation.Record
	now    time.Time
	err    error
	done   sync.WaitGroup
}

// batcher lets callers share round trips to the store. Each batch takes whatever is
// waiting. So a lone caller goes at once, and there is no goroutine while it is idle.
type batcher[W any] struct {
	// run answers every row of a batch through finish, now or later.
	run func(batch []*row[W])
	// distributed reports whether each batch has to keep to one shard.
	distributed func() bool

	mu    sync.Mutex
	queue []*row[W]
	// gathering holds the rows that join the queue together, after gatherTime.
	gathering []*row[W]
	// taken holds the IDs in batches that have not finished, so that two batches
	// never wait for each other's rows.
	taken   map[operation.ID]*row[W]
	running int // The batches at the store.
	// runningOn counts them by the shard of their batch's first row.
	runningOn [256]int8
}

// do returns when r has its answer.
func (b *batcher[W]) do(r *row[W], pace Pace) {
	r.done.Add(1)
	b.mu.Lock()
	if pace == AtOnce {
		b.queue = append(b.queue, r)
	} else if b.gathering = append(b.gathering, r); len(b.gathering) == 1 {
		b.mu.Unlock()
		time.Sleep(gatherTime)
		b.mu.Lock()
		b.queue, b.gathering = append(b.queue, b.gathering...), nil
	}
	batch := b.open()
	b.mu.Unlock()

	// The caller runs one batch itself, which spares a lone caller the handover.
	if batch != nil {
		shard := batch[0].shard
		b.run(batch)
		if batch = b.next(shard); batch != nil {
			go b.runAll(batch)
		}
	}
	r.done.Wait()
}

func (b *batcher[W]) runAll(batch []*row[W]) {
	for batch != nil {
		shard := batch[0].shard
		b.run(batch)
		runtime.Gosched() // The callers that were just answered fill the next batch.
		batch = b.next(shard)
	}
}

// open returns a batch to run, if rows are waiting and the store may have another.
func (b *batcher[W]) open() []*row[W] {
	distributed := b.distributed()
	if b.running >= maxRunning && !distributed || b.running == maxRunningDistributed {
		return nil
	}
	batch := b.take(distributed)
	if batch != nil {
		b.running++
		b.runningOn[batch[0].shard]++
	}
	return batch
}

// next returns the batch to run after one on a shard, if there is one.
func (b *batcher[W]) next(shard uint8) []*row[W] {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running--
	b.runningOn[shard]--
	return b.open()
}

// resume runs the rows that waited for a batch which finished after its run
// had returned.
func (b *batcher[W]) resume() {
	b.mu.Lock()
	batch := b.open()
	b.mu.Unlock()
	b.runAll(batch)
}

// take removes a batch from the queue, sorted by ID so that batches lock their
// rows in one order. With oneShard, that is the shard of the row which has waited
// longest, among those that may have another batch.
func (b *batcher[W]) take(oneShard bool) []*row[W] {
	var batch, passed []*row[W]
	seen, size := 0, 0
	for _, r := range b.queue {
		if len(batch) == maxBatchRows || size >= maxBatchBytes {
			break
		}
		seen++
		switch first := b.taken[r.id]; {
		case oneShard && (b.runningOn[r.shard] == maxRunning || batch != nil && batch[0].shard != r.shard):
			passed = append(passed, r)
		case first == nil:
			b.taken[r.id] = r
			batch = append(batch, r)
			size += r.size
		case first.shareable && r.shareable && slices.Contains(batch, first):
			first.followers = append(first.followers, r)
		default:
			passed = append(passed, r)
		}
	}
	clear(b.queue[:seen])
	b.queue = b.queue[seen-len(passed):]
	copy(b.queue, passed)
	slices.SortFunc(batch, func(x, y *row[W]) int { return bytes.Compare(x.id[:], y.id[:]) })
	return batch
}

// finish answers a batch, whose rows have their made or record.
func (b *batcher[W]) finish(batch []*row[W], now time.Time, err error) {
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
