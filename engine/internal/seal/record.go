package seal

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// AsStored returns a copy of a record with the payloads in sealed, if that is not nil.
func AsStored(r *operation.Record, sealed *operation.Sealed) *operation.Record {
	stored := *r
	if stored.Sealed = nil; sealed != nil {
		stored.Request, stored.Result, stored.Fingerprint = sealed.Request, sealed.Result, sealed.Fingerprint
	}
	return &stored
}

// SealChanges returns the payloads to store when r replaces old, or nil if none is
// encrypted. old is nil for an insert. A payload that has not changed stays as it is
// stored, readable or not, unless r has dropped old's Sealed for another.
func (ring Keyring) SealChanges(old, r *operation.Record) (_ *operation.Sealed, err error) {
	keeps := old != nil && old.Sealed == r.Sealed
	next := &operation.Sealed{Request: r.Request, Result: r.Result, Fingerprint: r.Fingerprint, Err: r.Unreadable()}
	switch {
	case keeps && bytes.Equal(old.Request, r.Request):
		next.Request, next.Fingerprint = old.Request, old.Fingerprint
		if old.Sealed != nil {
			next.Request, next.Fingerprint = old.Sealed.Request, old.Sealed.Fingerprint
		}
	case ring != nil && len(r.Request) > 0:
		// The fingerprint goes inside, since it gives a guessable request away.
		next.Fingerprint = operation.Fingerprint{}
		if next.Request, err = ring.seal(r.ID, "request", slices.Concat(r.Fingerprint[:], r.Request)); err != nil {
			return nil, err
		}
	}
	switch {
	case keeps && bytes.Equal(old.Result, r.Result):
		if old.Sealed != nil {
			next.Result = old.Sealed.Result
		}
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

// Open decrypts what a store has just read. A record that cannot be decrypted is
// marked as such, and fails no other.
func (ring Keyring) Open(records []*operation.Record, now time.Time, err error) ([]*operation.Record, time.Time, error) {
	for _, r := range records {
		if r == nil || r.Unreadable() != nil || ring == nil && !isSealed(r.Request) && !isSealed(r.Result) {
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

func (ring Keyring) openRecord(r *operation.Record) (err error) {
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
func (ring Keyring) openPayload(id operation.ID, which string, payload []byte, needed bool) ([]byte, error) {
	switch {
	case isSealed(payload):
		return ring.open(id, which, payload)
	case (needed || len(payload) > 0) && !json.Valid(payload):
		return nil, damaged(which)
	}
	return payload, nil
}

// Reseal returns the record to write if one of its payloads is not under the first key.
func (ring Keyring) Reseal(r *operation.Record, _ time.Time) (*operation.Record, error) {
	if err := r.Unreadable(); err != nil {
		return nil, err
	}
	stored := AsStored(r, r.Sealed)
	for _, payload := range [][]byte{stored.Request, stored.Result} {
		if id, _ := sealedWith(payload); len(payload) > 0 && id != ring[0].ID {
			next := *r
			next.Sealed = new(operation.Sealed) // Nothing of the old is kept.
			next.Version++
			return &next, nil
		}
	}
	return nil, nil
}
