package engine_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// spreadStore says that it is distributed, and counts the batches that disregard that.
type spreadStore struct {
	engine.Store
	shared, mixed atomic.Int64
}

func (*spreadStore) Distributed() bool { return true }

func (s *spreadStore) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	if len(writes) > 1 {
		s.shared.Add(1)
	}
	if writes[0].ID().Bucket() != writes[len(writes)-1].ID().Bucket() {
		s.mixed.Add(1)
	}
	return s.Store.Write(ctx, writes)
}

func TestBatchesForADistributedStoreKeepToOneBucket(t *testing.T) {
	t.Parallel()
	store := &spreadStore{Store: testdb.SQLite(t).Open(t)}
	eng, err := engine.New(store, engine.Config{})
	wantErr(t, err, nil)
	defer eng.Close(t.Context())
	charge, err := engine.Register(eng, chargeKind{Name: "charge", Provider: &enginetest.Provider[payment, receipt]{}, Retention: time.Hour})
	wantErr(t, err, nil)

	var callers sync.WaitGroup
	for i := range 300 {
		callers.Go(func() {
			if _, err := charge.Do(t.Context(), operation.Key{Scope: fmt.Sprint(i % 12), Name: fmt.Sprint(i)}, pay500); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if store.shared.Load() == 0 || store.mixed.Load() != 0 {
		t.Errorf("%d batches had several rows, and %d had several buckets", store.shared.Load(), store.mixed.Load())
	}
}
