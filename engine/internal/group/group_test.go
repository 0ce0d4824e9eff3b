package group_test

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sekali-go/sekali/engine/internal/group"
	"github.com/sekali-go/sekali/operation"
)

type write operation.ID

func (w write) ID() operation.ID { return operation.ID(w) }

// batchSizes makes a write in each bucket, one after another, and returns how many each
// commit had. Even and odd buckets lie on two shards. It runs on a fake clock.
func batchSizes(t *testing.T, distributed bool, pace group.Pace, buckets ...uint8) (sizes []int) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		g := group.New(group.Store[write]{
			Write: func(writes []write) ([]bool, time.Time, error) {
				mu.Lock()
				defer mu.Unlock()
				sizes = append(sizes, len(writes))
				return slices.Repeat([]bool{true}, len(writes)), time.Now(), nil
			},
			Describe:       func(write) group.Description { return group.Description{} },
			Blamed:         func(error) (int, bool) { return 0, false },
			AboutOneRecord: func(error) bool { return false },
			ErrLocked:      operation.ErrInProgress,
			Distributed:    func() bool { return distributed },
			Shard:          func(bucket uint8) uint8 { return bucket % 2 },
		})
		var callers sync.WaitGroup
		for _, bucket := range buckets {
			callers.Go(func() {
				if made, _, err := g.Write(write{bucket}, pace); !made || err != nil {
					t.Errorf("Write = %t, %v", made, err)
				}
			})
			time.Sleep(1500 * time.Microsecond)
		}
		callers.Wait()
	})
	return sizes
}

func TestOnlyGatheredWritesWaitForOthers(t *testing.T) {
	for pace, want := range map[group.Pace][]int{group.AtOnce: {1, 1, 1, 1}, group.Gathered: {3, 1}} {
		if got := batchSizes(t, false, pace, 1, 2, 3, 4); !slices.Equal(got, want) {
			t.Errorf("with gathering %t, the batches had %v writes, want %v", pace, got, want)
		}
	}
}

func TestBucketsShareABatchOnlyWithinTheirShard(t *testing.T) {
	if got, want := batchSizes(t, true, group.Gathered, 1, 2, 3), []int{2, 1}; !slices.Equal(got, want) {
		t.Errorf("the batches had %v writes, want %v", got, want)
	}
}
