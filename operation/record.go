// Package operation holds the words for a call that must happen once: its key, its
// record, the verdicts of a provider, and the errors.
//
// Most programs need only [Key], [Forever] and the errors from here. Package engine
// does the work.
package operation

import (
	"crypto/sha256"
	"math"
	"time"
)

// Forever is the retention of an operation that never expires.
const Forever time.Duration = math.MaxInt64

// Token is the random value that names one send and its owner.
type Token int64

// Record is all that is stored of an operation. Its times are on the database's
// clock, and a zero time means "none".
type Record struct {
	ID          ID
	Key         Key
	Kind        string
	Subject     string
	Fingerprint Fingerprint
	Retention   time.Duration
	CreatedAt   time.Time

	// Version rises with each change, and starts again if the key expires.
	Version int64
	Status  Status
	// Attempt counts the attempts that were started.
	Attempt int
	// Owner is the token of the latest attempt, or of its latest repeat.
	Owner Token
	// Deadline is the time after which the owner sends nothing.
	Deadline time.Time
	// ReferenceForm is the form of reference that the first attempt was sent with.
	ReferenceForm ReferenceForm

	// The payloads are JSON. A redacted or an unreadable record has none.
	Request, Result, Metadata []byte
	// Sealed is nil unless a payload is stored encrypted, or the record is unreadable.
	Sealed     *Sealed `json:"-"`
	ProviderID string
	SettledAt  time.Time
	// ReversedAt is when sekali learned that a committed call's money had come back.
	ReversedAt time.Time
	ExpiresAt  time.Time

	// CheckAt, DispatchAt and HookAt say when each sort of work is due.
	CheckAt    time.Time
	DispatchAt time.Time
	HookAt     time.Time

	Review       Review
	HoldsSubject bool
	Notes        Notes
}

// Fingerprint tells one request from another.
type Fingerprint [sha256.Size]byte

// Sealed is what the store holds of a record that has an encrypted payload. It is
// never changed once a record points to it.
type Sealed struct {
	Request, Result, Metadata, Mismatched []byte
	Fingerprint                           Fingerprint
	// Err matches [ErrUnreadable] if this process cannot decrypt them. The record
	// then has no payloads and no Fingerprint.
	Err error
	// NotesDamaged says that Err is about the notes, which are then missing too.
	NotesDamaged bool
}

// Origin is the creation time of a record that is not stored yet. The store moves
// all of that record's times from Origin to its own clock.
func Origin() time.Time { return time.UnixMicro(0) }

// Expired reports whether the record counts as absent, purged or not.
func (r *Record) Expired(now time.Time) bool {
	return !r.ExpiresAt.IsZero() && !now.Before(r.ExpiresAt)
}

// InProgress reports whether an owner may still be preparing or calling.
func (r *Record) InProgress(now time.Time) bool {
	return (r.Status == StatusPreparing || r.Status == StatusInFlight) && now.Before(r.Deadline)
}

// Barred reports whether no call will be sent under the key any more, because it is
// settled or a cancel is stored.
func (r *Record) Barred() bool { return r.Notes.CancelAsked || r.Status.Settled() }

// VisibleResult returns Result if callers may see it. A decline that does not
// stand yet is stored there too, and is kept from them.
func (r *Record) VisibleResult() []byte {
	if r.Status.Settled() || r.Status == StatusPending {
		return r.Result
	}
	return nil
}

// Unreadable reports, as [ErrUnreadable], that the record's Request and Result are
// missing only because this process cannot decrypt them, or its notes are damaged.
func (r *Record) Unreadable() error {
	if r.Sealed == nil {
		return nil
	}
	return r.Sealed.Err
}
