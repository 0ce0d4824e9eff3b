package engine

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/engine/internal/seal"
	"github.com/sekali-go/sekali/operation"
)

// EncryptionKey is one of [Config.EncryptionKeys]. It prints as its ID.
type EncryptionKey struct {
	// ID is stored with all that the key encrypts, and named in errors. It is 1 to
	// 24 ASCII letters, digits, dots, dashes and underscores.
	ID string
	// Secret is 32 random bytes.
	Secret []byte `json:"-"`
}

// Format keeps the secret out of whatever prints a [Config].
func (k EncryptionKey) Format(f fmt.State, _ rune) { fmt.Fprint(f, k.ID) }

func newKeyring(keys []EncryptionKey) (seal.Keyring, error) {
	plain := make([]seal.Key, len(keys))
	for i, key := range keys {
		plain[i] = seal.Key(key)
	}
	return seal.NewKeyring(plain)
}

// sealedStore is the engine's only way to records. Above it payloads are plain, or
// known to be unreadable; below it they are encrypted if there are keys. Store
// itself is for hooks and transactions, which need its type.
type sealedStore struct {
	Store
	rows Rows // What Write writes to.
	keys seal.Keyring
	log  *slog.Logger
	// failedBytes is zero unless a write has failed since [Engine.Health] last passed.
	failedBytes *atomic.Int64
}

// recoverInto turns a store's panic into an error, which leaves a write's outcome
// open. These methods run on goroutines of the engine's own, for many callers at once.
func (s sealedStore) recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("the store failed: panic with a %T", value) // The value may hold a payload.
		s.log.Error("panic", "error", *err, "stack", string(debug.Stack()))
	}
}

func (s sealedStore) Write(ctx context.Context, writes []Write) (_ []bool, _ time.Time, err error) {
	defer func() { s.noteFailure(err, writes) }()
	defer s.recoverInto(&err)
	return sealedRows{s.rows, s.keys}.Write(ctx, writes)
}

func (s sealedStore) Get(ctx context.Context, ids []operation.ID) (_ []*operation.Record, _ time.Time, err error) {
	defer s.recoverInto(&err)
	return s.keys.Open(s.Store.Get(ctx, ids))
}

func (s sealedStore) List(ctx context.Context, filter Filter) (_ []*operation.Record, _ time.Time, err error) {
	defer s.recoverInto(&err)
	return s.keys.Open(s.Store.List(ctx, filter))
}

func (s sealedStore) Lease(ctx context.Context, lease Lease) (_ []*operation.Record, _ time.Time, err error) {
	defer func() { s.noteFailure(err, nil) }()
	defer s.recoverInto(&err)
	return s.keys.Open(s.Store.Lease(ctx, lease))
}

// sealedRows is the same inside a transaction.
type sealedRows struct {
	rows Rows
	keys seal.Keyring
}

func (s sealedRows) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	return s.keys.Open(s.rows.Get(ctx, ids))
}

func (s sealedRows) List(ctx context.Context, filter Filter) ([]*operation.Record, time.Time, error) {
	return s.keys.Open(s.rows.List(ctx, filter))
}

// Write also tells each record that it stored how it is stored, for the next write.
func (s sealedRows) Write(ctx context.Context, writes []Write) ([]bool, time.Time, error) {
	if s.keys == nil && !slices.ContainsFunc(writes, func(w Write) bool { return w.Old != nil && w.Old.Sealed != nil }) {
		return s.rows.Write(ctx, writes)
	}
	stored, sealed := make([]Write, len(writes)), make([]*operation.Sealed, len(writes))
	for i, w := range writes {
		if stored[i] = w; w.Old != nil {
			stored[i].Old = seal.AsStored(w.Old, w.Old.Sealed)
		}
		if w.New == nil {
			continue
		}
		if w.Old != nil && w.Old.Sealed != nil && w.Old.Sealed.NotesDamaged {
			// Every change rests on the notes, and would replace what may still be repaired.
			return nil, time.Time{}, fmt.Errorf("%w: %w", ErrBadRow, w.Old.Unreadable())
		}
		var err error
		if sealed[i], err = s.keys.SealChanges(w.Old, w.New); err != nil {
			return nil, time.Time{}, fmt.Errorf("%w: %w", ErrNotWritten, err)
		}
		stored[i].New = seal.AsStored(w.New, sealed[i])
	}
	made, now, err := s.rows.Write(ctx, stored)
	for i, w := range writes {
		if err == nil && made[i] && w.New != nil {
			w.New.Sealed = sealed[i]
		}
	}
	return made, now, err
}
