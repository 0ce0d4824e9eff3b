package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/sekali-go/sekali/operation"
)

// minProbeBytes is more than the free space that a full database has in its pages.
const minProbeBytes = 64 << 10

// Health returns an error if the database does not answer, or cannot be written, as
// when its disk is full. It only reads, unless one of this process's writes has failed.
// From then on it tries a write of its own each time, until one works.
func (e *Engine) Health(ctx context.Context) error {
	if _, err := e.Get(ctx, operation.ID{}); err != nil && !errors.Is(err, operation.ErrNotFound) {
		return err
	}
	size := e.store.failedBytes.Load()
	if size == 0 {
		return nil
	}
	// It has expired from the start, so nobody sees it, and a purge removes it if this does not.
	probe := &operation.Record{
		Key: operation.Key{Scope: "sekali", Name: rand.Text()}, Kind: "health", Status: operation.StatusCancelled, Version: 1,
		CreatedAt: operation.Origin(), ExpiresAt: operation.Origin(), Request: make([]byte, size),
	}
	probe.ID = e.ID(probe.Key)
	rand.Read(probe.Request) // So that it cannot be compressed.
	for _, w := range []Write{{New: probe}, {Old: probe}} {
		if _, _, err := e.store.Write(ctx, []Write{w}); err != nil {
			return fmt.Errorf("the database cannot be written: %w", err)
		}
	}
	e.store.failedBytes.CompareAndSwap(size, 0)
	return nil
}

// noteFailure remembers how large a write has to work before the store is healthy again.
func (s sealedStore) noteFailure(err error, writes []Write) {
	if err == nil || errors.Is(err, ErrLocked) || errors.Is(err, operation.ErrSubjectTaken) {
		return
	}
	size := max(s.failedBytes.Load(), minProbeBytes)
	for _, w := range writes {
		if w.New != nil {
			size = max(size, int64(min(payloadBytes(w.New), DefaultMaxPayloadBytes)))
		}
	}
	s.failedBytes.Store(size)
}
