package engine

import (
	"errors"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// lockedTimeout is how long a claim waits for a row that someone else has locked.
const lockedTimeout = 100 * time.Millisecond

// send is one call that this process means to make: an attempt's first, or a repeat.
type send struct {
	owner              operation.Token
	repeat, background bool
	// request is the JSON of value, which the provider is given.
	request []byte
	value   any
	// after is the lookup that was just made, if any.
	after *rules.Finding
}

func (s *send) event() rules.Event {
	if s.repeat {
		return rules.Repeat{Owner: s.owner, After: s.after, Background: s.background}
	}
	return rules.Start{Owner: s.owner, Request: s.request, After: s.after, Background: s.background}
}

// notSent is the word of an owner that it has not sent the call, and never will.
func (s *send) notSent(r *operation.Record, why string) rules.Finding {
	return rules.Finding{
		Target: rules.TargetOf(r), Source: operation.FromCall, Verdict: operation.NoEffect, Reason: "not sent: " + why,
		Unsent: true, Repeat: s.repeat, KeepReference: true,
	}
}

// start is commit 1: it writes the send over s, or as claim's new record. It
// has won only if the store has acknowledged a write with its own token.
// Otherwise it returns what is stored now.
func (k *kind) start(s snapshot, claim *claim, send *send) (_ snapshot, won bool, err error) {
	if k.settings.ResendWithin > 0 {
		// The provider has to get the same bytes each time, so they come from what is stored.
		if send.repeat {
			send.request = s.Request
		}
		if value, ok := k.codec.DecodeRequest(send.request, true); ok {
			send.value = value
		} else if send.repeat {
			s, err = k.update(s, shortRetry, rules.Undecodable{})
			return s, false, err
		}
	}
	s, won, err = k.writeSend(s, claim, send)
	// That write may have been this process's first to a restored database.
	if won && !send.repeat && rules.MustLookFirst(s.Record, k.policy()) {
		if s, err = k.update(s, k.engine.config.WriteRetry, rules.Withdraw{Owner: send.owner}); err != nil {
			err = unresolved(err)
		}
		return s, false, err
	}
	return s, won, err
}

func (k *kind) writeSend(s snapshot, claim *claim, send *send) (stored snapshot, won bool, err error) {
	old, now := s.Record, s.now()
	if old == nil {
		old, now = claim.Record(), operation.Origin()
	}
	next, err := rules.Apply(old, now, k.policy(), send.event())
	if errors.Is(err, operation.ErrRefused) {
		return s, false, nil // Time has closed it since the caller looked.
	} else if err != nil {
		return s, false, err
	}

	locked, failing := newRetry(lockedTimeout), newRetry(k.engine.config.WriteRetry)
	for unclear := false; ; {
		if s.Record == nil {
			stored, won, err = insert(k.records(), Write{New: next, Statements: claim.statements()})
		} else {
			stored, won, err = replace(k.records(), s.Record, next)
		}
		switch {
		case won:
			return stored, true, nil
		case err == nil && stored.Record != nil && stored.Owner == send.owner:
			return k.confirm(stored, send)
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
func (k *kind) confirm(seen snapshot, send *send) (s snapshot, won bool, err error) {
	s, err = k.update(seen, k.engine.config.WriteRetry, rules.Confirm{Owner: seen.Owner})
	if err == nil {
		return s, true, nil
	}
	unsent := send.notSent(seen.Record, "the claim could not be confirmed")
	if s, err = k.update(s, shortRetry, unsent); err != nil {
		return s, false, unresolved(err)
	}
	return s, false, s.answer()
}
