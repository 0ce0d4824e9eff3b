package engine

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/operation"
)

// do answers a claim from its record, or makes the next attempt.
func (k *kind) do(ctx context.Context, c *claim) answer {
	var (
		s     snapshot           // No record until the store has shown one.
		found *operation.Finding // The lookup that clears a presumed no-effect.
		err   error
	)
	invalid := k.adapter.validate(c.value)
	// A replay must neither use up a limit nor be refused by one.
	loaded := invalid != nil || k.limits.Limited() || k.readFirst.stored()
	if loaded {
		if s, err = load(k.engine.records, c.ID); err != nil {
			return answer{err: err}
		}
	}
	var isNew bool
	defer func() { k.readFirst.learn(!isNew) }()
	for range maxRounds {
		if s.Record != nil && s.Expired(s.now()) {
			s = snapshot{}
		}
		if s.Record != nil {
			if err := s.Admits(&c.Claim, k.refingerprint); err != nil {
				return answer{err: err}
			}
			switch s.Next(s.now(), k.policy) {
			case operation.StepAnswer:
				return k.conclude(ctx, s, nil)
			case operation.StepCheck, operation.StepAdvance:
				s, _, err = k.check(ctx, s, ifDue)
				return k.conclude(ctx, s, err)
			case operation.StepCheckThenStart:
				if found != nil {
					break
				}
				if s, found, err = k.check(ctx, s, always); err != nil || found == nil {
					return k.conclude(ctx, s, err)
				}
				continue
			case operation.StepStart:
			}
		}

		permit, refusal := (*limit.Permit)(nil), invalid
		if refusal == nil {
			permit, refusal = k.limits.Try(c.Key.Scope)
		}
		if refusal != nil && (loaded || s.Record != nil) {
			return refuse(s, refusal)
		}
		if refusal != nil {
			loaded = true
			if s, err = load(k.engine.records, c.ID); err != nil {
				return answer{err: err}
			}
			continue
		}

		start := operation.Start{Owner: newToken(), Request: c.Request, After: found}
		inserts, won := s.Record == nil, false
		if s, won, err = k.start(s, &c.Claim, start); won {
			isNew = inserts
			return k.attempt(ctx, s, c.value, permit)
		}
		permit.End(limit.ErrNoCall)
		if err != nil {
			return answer{snapshot: s, err: err}
		}
		found = nil
	}
	return answer{err: operation.ErrInProgress}
}

// refuse answers from the record if there is one.
func refuse(s snapshot, refusal error) answer {
	if s.Record == nil {
		return answer{err: refusal}
	}
	if s.Status == operation.StatusNoEffect {
		return answer{snapshot: s, err: fmt.Errorf("%w; not tried again: %w", s.Answer(s.now()), refusal)}
	}
	return answer{snapshot: s, err: s.Answer(s.now())}
}

// conclude runs the hooks that a record owes, and answers from it. err is the
// failure to bring the record up to date, which only a final answer outweighs.
func (k *kind) conclude(ctx context.Context, s snapshot, err error) answer {
	if err != nil && s.Status.Unresolved() {
		return answer{snapshot: s, err: fmt.Errorf("%w; not checked: %w", s.Answer(s.now()), err)}
	}
	if err != nil && !s.Status.Settled() {
		return answer{snapshot: s, err: unresolved(err)}
	}
	s = k.runDueHooks(ctx, s)
	return answer{snapshot: s, err: s.Answer(s.now())}
}

func newToken() operation.Token {
	var random [8]byte
	rand.Read(random[:])                                           // It never returns an error.
	return operation.Token(binary.BigEndian.Uint64(random[:]) | 1) //nolint:gosec // Any bits but zero will do.
}

// lockedTimeout is how long a claim waits for a row that someone else has locked.
const lockedTimeout = 100 * time.Millisecond

// start is commit 1: it writes the attempt over s, or as claim's new record. It
// has won only if the store has acknowledged a write with its own token.
// Otherwise it returns what is stored now.
func (k *kind) start(s snapshot, claim *operation.Claim, start operation.Start) (stored snapshot, won bool, err error) {
	old, now := s.Record, s.now()
	if old == nil {
		old, now = claim.Record(), operation.Origin()
	}
	next, err := operation.Apply(old, now, k.policy, start)
	if errors.Is(err, operation.ErrRefused) {
		return s, false, nil // Time has closed it since the caller looked.
	} else if err != nil {
		return s, false, err
	}

	locked, failing := newRetry(lockedTimeout), newRetry(k.engine.config.WriteRetry)
	for unclear := false; ; {
		if s.Record == nil {
			stored, won, err = insert(k.engine.records, next)
		} else {
			stored, won, err = replace(k.engine.records, s.Record, next)
		}
		switch {
		case won:
			return stored, true, nil
		case err == nil && stored.Record != nil && stored.Owner == start.Owner:
			return k.confirm(stored)
		case err == nil, errors.Is(err, operation.ErrSubjectTaken), errors.Is(err, operation.ErrInProgress):
			return stored, false, err
		case !unclear && errors.Is(err, ErrLocked):
			// A read waits for no lock, and may be all that the caller needs.
			if stored, err = find(k.engine.records, next.ID); err == nil && stored.Version != old.Version {
				return stored, false, nil
			}
			if !locked.wait() {
				return snapshot{}, false, operation.ErrInProgress
			}
		case !unclear && errors.Is(err, ErrNotWritten):
			return snapshot{}, false, err
		default:
			// The write may have been made. Only making it again can tell.
			if unclear = true; !failing.wait() {
				return snapshot{}, false, unresolved(err)
			}
		}
	}
}

// confirm gets an acknowledgement for a claim that was only seen, or gives it up.
func (k *kind) confirm(seen snapshot) (s snapshot, won bool, err error) {
	s, err = k.update(seen, k.engine.config.WriteRetry, operation.Confirm{Owner: seen.Owner})
	if err == nil {
		return s, true, nil
	}
	if s, err = k.update(s, shortRetry, notSent(seen.Record, "the claim could not be confirmed")); err != nil {
		return s, false, unresolved(err)
	}
	return s, false, s.Answer(s.now())
}

// notSent is the word of an owner that it has not sent the call, and never will.
func notSent(r *operation.Record, why string) operation.Finding {
	return operation.Finding{Target: r.Target(), Source: operation.FromCall, Verdict: operation.NoEffect, Reason: "not sent: " + why}
}

// claim is a caller's request for a key.
type claim struct {
	operation.Claim
	options
	value any // The request in the kind's type.
}

// newClaim checks all that can be checked without the store.
func (k *kind) newClaim(key operation.Key, request any, opts []Option) (*claim, error) {
	c := &claim{}
	for _, option := range opts {
		option(&c.options)
	}
	c.Claim = operation.Claim{Key: key, Kind: k.name, Subject: c.subject, Exclusive: c.exclusive, Retention: k.retention}
	c.Hooks = k.hooksFor(key.Scope)
	err := c.Validate()
	if err != nil {
		return nil, err
	}
	if c.value, err = k.codec.Typed(request); err != nil {
		return nil, err
	}
	if c.Request, err = k.codec.Encode("request", c.value); err != nil {
		return nil, fmt.Errorf("%w: %w", operation.ErrInvalid, err)
	}
	if c.Fingerprint, err = operation.NewFingerprint(k.name, c.Request, k.ignore); err != nil {
		return nil, err
	}
	c.ID = k.engine.ID(key)
	return c, nil
}

// refingerprint takes a stored request's fingerprint as today's code would.
func (k *kind) refingerprint(r *operation.Record) (fingerprint operation.Fingerprint, ok bool) {
	if !slices.Contains(k.names, r.Kind) {
		return fingerprint, false
	}
	if r.Notes.Redacted {
		return r.Fingerprint, true
	}
	value, ok := k.codec.DecodeRequest(r.Request, true)
	if !ok {
		return fingerprint, false
	}
	request, err := k.codec.Encode("request", value)
	if err == nil {
		fingerprint, err = operation.NewFingerprint(k.name, request, k.ignore)
	}
	return fingerprint, err == nil
}

// readFirst guesses, from a kind's latest keys, whether the next one is stored
// already. Such a key is cheapest to read, and a new one to insert. A wrong guess
// costs one round trip to the store, and changes no answer.
type readFirst struct {
	score atomic.Int32
}

const maxReadFirst = 32

func (h *readFirst) stored() bool { return h.score.Load() >= maxReadFirst/2 }

// learn tips the guess towards reading once two keys in five are stored, since a
// wasted read costs less than a wasted insert. Racing updates may be lost.
func (h *readFirst) learn(stored bool) {
	old := h.score.Load()
	score := max(old-2, 0)
	if stored {
		score = min(old+3, maxReadFirst)
	}
	if score != old {
		h.score.Store(score)
	}
}
