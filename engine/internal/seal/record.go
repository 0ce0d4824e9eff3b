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
		stored.Request, stored.Result, stored.Metadata, stored.Fingerprint = sealed.Request, sealed.Result, sealed.Metadata, sealed.Fingerprint
		stored.Notes.Mismatched = sealed.Mismatched
	}
	return &stored
}

// SealChanges returns the payloads to store when r replaces old, or nil if none is
// encrypted. old is nil for an insert. A payload that has not changed stays as it is
// stored, readable or not, unless r has dropped old's Sealed for another.
func (ring Keyring) SealChanges(old, r *operation.Record) (_ *operation.Sealed, err error) {
	keeps := old != nil && old.Sealed == r.Sealed
	var kept *operation.Record
	if keeps {
		kept = AsStored(old, old.Sealed)
	}
	next := &operation.Sealed{Request: r.Request, Fingerprint: r.Fingerprint, Err: r.Unreadable()}
	switch {
	case keeps && bytes.Equal(old.Request, r.Request):
		next.Request, next.Fingerprint = kept.Request, kept.Fingerprint
	case ring != nil && len(r.Request) > 0:
		// The fingerprint goes inside, since it gives a guessable request away.
		next.Fingerprint = operation.Fingerprint{}
		if next.Request, err = ring.seal(r.ID, "request", slices.Concat(r.Fingerprint[:], r.Request)); err != nil {
			return nil, err
		}
	}
	if keeps && bytes.Equal(old.Result, r.Result) {
		next.Result = kept.Result
	} else if next.Result, err = ring.sealIfAny(r.ID, "result", r.Result); err != nil {
		return nil, err
	}
	if keeps && bytes.Equal(old.Metadata, r.Metadata) {
		next.Metadata = kept.Metadata
	} else if next.Metadata, err = ring.sealIfAny(r.ID, "metadata", r.Metadata); err != nil {
		return nil, err
	}
	if keeps && bytes.Equal(old.Notes.Mismatched, r.Notes.Mismatched) {
		next.Mismatched = kept.Notes.Mismatched
	} else if next.Mismatched, err = ring.sealIfAny(r.ID, "mismatched answer", r.Notes.Mismatched); err != nil {
		return nil, err
	}
	if next.Err == nil && !anySealed(next.Request, next.Result, next.Metadata, next.Mismatched) {
		return nil, nil
	}
	return next, nil
}

// sealIfAny leaves a payload as it is if it is empty, or there are no keys.
func (ring Keyring) sealIfAny(id operation.ID, which string, payload []byte) ([]byte, error) {
	if ring == nil || len(payload) == 0 {
		return payload, nil
	}
	return ring.seal(id, which, payload)
}

func anySealed(payloads ...[]byte) bool { return slices.ContainsFunc(payloads, isSealed) }

// Open decrypts what a store has just read. A record that cannot be decrypted is
// marked as such, and fails no other.
func (ring Keyring) Open(records []*operation.Record, now time.Time, err error) ([]*operation.Record, time.Time, error) {
	for _, r := range records {
		if r == nil || r.Unreadable() != nil || ring == nil && !anySealed(r.Request, r.Result, r.Metadata, r.Notes.Mismatched) {
			continue
		}
		sealed := &operation.Sealed{Request: r.Request, Result: r.Result, Metadata: r.Metadata, Mismatched: r.Notes.Mismatched, Fingerprint: r.Fingerprint}
		if sealed.Err = ring.openRecord(r); sealed.Err != nil {
			r.Request, r.Result, r.Metadata, r.Notes.Mismatched, r.Fingerprint = nil, nil, nil, nil, operation.Fingerprint{}
		}
		if sealed.Err != nil || anySealed(sealed.Request, sealed.Result, sealed.Metadata, sealed.Mismatched) {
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
	if r.Metadata, err = ring.openPayload(r.ID, "metadata", r.Metadata, false); err != nil {
		return err
	}
	if r.Notes.Mismatched, err = ring.openPayload(r.ID, "mismatched answer", r.Notes.Mismatched, false); err != nil {
		return err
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
	for _, payload := range [][]byte{stored.Request, stored.Result, stored.Metadata, stored.Notes.Mismatched} {
		if id, _ := sealedWith(payload); len(payload) > 0 && id != ring[0].ID {
			next := *r
			next.Sealed = new(operation.Sealed) // Nothing of the old is kept.
			next.Version++
			return &next, nil
		}
	}
	return nil, nil
}
