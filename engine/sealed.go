package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// sealedStore is the engine's only way to records. Above it payloads are plain, or
// known to be unreadable; below it they are encrypted if there are keys. Store
// itself is for hooks and transactions, which need its type.
type sealedStore struct {
	Store
	keys keyring
}

func (s sealedStore) Write(ctx context.Context, writes []Write) ([]bool, time.Time, error) {
	return sealedRows{s.Store, s.keys}.Write(ctx, writes)
}

func (s sealedStore) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	return s.keys.opened(s.Store.Get(ctx, ids))
}

func (s sealedStore) List(ctx context.Context, filter Filter) ([]*operation.Record, time.Time, error) {
	return s.keys.opened(s.Store.List(ctx, filter))
}

func (s sealedStore) Lease(ctx context.Context, lease Lease) ([]*operation.Record, time.Time, error) {
	return s.keys.opened(s.Store.Lease(ctx, lease))
}

// sealedRows is the same inside a transaction.
type sealedRows struct {
	rows Rows
	keys keyring
}

func (s sealedRows) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	return s.keys.opened(s.rows.Get(ctx, ids))
}

func (s sealedRows) List(ctx context.Context, filter Filter) ([]*operation.Record, time.Time, error) {
	return s.keys.opened(s.rows.List(ctx, filter))
}

// Write also tells each record that it stored how it is stored, for the next write.
func (s sealedRows) Write(ctx context.Context, writes []Write) ([]bool, time.Time, error) {
	if s.keys == nil && !slices.ContainsFunc(writes, func(w Write) bool { return w.Old != nil && w.Old.Sealed != nil }) {
		return s.rows.Write(ctx, writes)
	}
	stored, sealed := make([]Write, len(writes)), make([]*operation.Sealed, len(writes))
	for i, w := range writes {
		if w.Old != nil {
			stored[i].Old = asStored(w.Old, w.Old.Sealed)
		}
		if w.New == nil {
			continue
		}
		var err error
		if sealed[i], err = s.keys.sealChanges(w, stored[i].Old); err != nil {
			return nil, time.Time{}, err
		}
		stored[i].New = asStored(w.New, sealed[i])
	}
	made, now, err := s.rows.Write(ctx, stored)
	for i, w := range writes {
		if err == nil && made[i] && w.New != nil {
			w.New.Sealed = sealed[i]
		}
	}
	return made, now, err
}

func asStored(r *operation.Record, sealed *operation.Sealed) *operation.Record {
	stored := *r
	if stored.Sealed = nil; sealed != nil {
		stored.Request, stored.Result, stored.Fingerprint = sealed.Request, sealed.Result, sealed.Fingerprint
	}
	return &stored
}

// sealChanges returns the payloads to store for a write, or nil if none is
// encrypted. One that has not changed stays as it is stored, readable or not,
// unless New has dropped Old's Sealed for another.
func (ring keyring) sealChanges(w Write, stored *operation.Record) (_ *operation.Sealed, err error) {
	r := w.New
	keeps := w.Old != nil && w.Old.Sealed == r.Sealed
	next := &operation.Sealed{Request: r.Request, Result: r.Result, Fingerprint: r.Fingerprint, Err: r.Unreadable()}
	switch {
	case keeps && bytes.Equal(w.Old.Request, r.Request):
		next.Request, next.Fingerprint = stored.Request, stored.Fingerprint
	case ring != nil && len(r.Request) > 0:
		// The fingerprint goes inside, since it gives a guessable request away.
		next.Fingerprint = operation.Fingerprint{}
		if next.Request, err = ring.seal(r.ID, "request", slices.Concat(r.Fingerprint[:], r.Request)); err != nil {
			return nil, err
		}
	}
	switch {
	case keeps && bytes.Equal(w.Old.Result, r.Result):
		next.Result = stored.Result
	case ring != nil && len(r.Result) > 0:
		if next.Result, err = ring.seal(r.ID, "result", r.Result); err != nil {
			return nil, err
		}
	}
	if next.Err == nil && !isSealed(next.Request) && !isSealed(next.Result) {
		return nil, nil
	}
	return next, nil
}

// opened decrypts what a store has just read. A record that cannot be decrypted is
// marked as such, and fails no other.
func (ring keyring) opened(records []*operation.Record, now time.Time, err error) ([]*operation.Record, time.Time, error) {
	for _, r := range records {
		if r == nil || ring == nil && !isSealed(r.Request) && !isSealed(r.Result) {
			continue
		}
		sealed := &operation.Sealed{Request: r.Request, Result: r.Result, Fingerprint: r.Fingerprint}
		if sealed.Err = ring.openRecord(r); sealed.Err != nil {
			r.Request, r.Result, r.Fingerprint = nil, nil, operation.Fingerprint{}
		}
		if sealed.Err != nil || isSealed(sealed.Request) || isSealed(sealed.Result) {
			r.Sealed = sealed
		}
	}
	return records, now, err
}

func (ring keyring) openRecord(r *operation.Record) (err error) {
	kept := !r.Notes.Redacted && !r.Notes.Tombstone
	hasFingerprint := isSealed(r.Request)
	if r.Request, err = ring.openPayload(r.ID, "request", r.Request, kept); err != nil {
		return err
	}
	if hasFingerprint {
		r.Request = r.Request[copy(r.Fingerprint[:], r.Request):]
	}
	r.Result, err = ring.openPayload(r.ID, "result", r.Result, kept && r.Status == operation.StatusCommitted)
	return err
}

// openPayload takes a payload for a plain one only if it is JSON, so that damage to
// the mark does not pass ciphertext on.
func (ring keyring) openPayload(id operation.ID, which string, payload []byte, needed bool) ([]byte, error) {
	switch {
	case isSealed(payload):
		return ring.open(id, which, payload)
	case (needed || len(payload) > 0) && !json.Valid(payload):
		return nil, damaged(which)
	}
	return payload, nil
}
