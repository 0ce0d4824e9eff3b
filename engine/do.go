package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/sekali-go/sekali/engine/internal/limit"
	"github.com/sekali-go/sekali/internal/fingerprint"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// do answers a claim from its record, or makes the next attempt or repeat.
func (k *kind) do(ctx context.Context, c *claim) answer {
	var (
		s       snapshot       // No record until the store has shown one.
		checked bool           // Whether the check that a send needs has been made.
		found   *rules.Finding // That check's lookup.
		err     error
	)
	budget := k.answerBudget(ctx, c.Key.Scope)
	defer budget.Release()
	ctx = budget
	invalid := k.adapter.validate(c.value)
	// A replay must neither use up a limit nor be refused by one.
	loaded := invalid != nil || k.limits.Limited() || k.readFirst.stored()
	if loaded {
		if s, err = load(k.records(), c.ID); err != nil {
			return answer{err: err}
		}
	}
	var isNew bool
	defer func() { k.readFirst.learn(!isNew) }()
	for range maxRounds {
		if s.Record != nil && s.Expired(s.now()) {
			s = snapshot{}
		}
		if s.Record == nil && invalid == nil && rules.MustLookFirst(c.Record(), k.policy()) {
			if s, err = k.reserve(c); err != nil {
				return answer{err: err}
			}
		}
		action := rules.ActionStart
		if s.Record != nil {
			if err := rules.Admits(s.Record, &c.Claim, k.refingerprint); err != nil {
				return answer{err: err}
			}
			action = rules.Next(s.Record, s.now(), k.policy())
		}
		switch {
		case action == rules.ActionAnswer, checked && !action.Sends():
			return k.conclude(ctx, s, nil)
		case !action.Sends():
			s, _, err = k.check(ctx, s, ifDue)
			return k.conclude(ctx, s, err)
		case action.ChecksFirst() && !checked:
			if s, found, err = k.check(ctx, s, always); err != nil {
				return k.conclude(ctx, s, err)
			}
			checked = true
			continue
		}

		permit, refusal := (*limit.Permit)(nil), invalid
		if refusal == nil {
			permit, refusal = k.limits.Take(ctx, k.engine.closing.Done(), limit.Taker{Owner: k.owner(c.Key.Scope)})
		}
		if refusal == nil {
			refusal = k.probeByLookup(ctx, permit, c.Key, c.value)
		}
		if refusal != nil && (loaded || s.Record != nil) {
			return k.refuse(s, refusal)
		}
		if refusal != nil {
			loaded = true
			if s, err = load(k.engine.records, c.ID); err != nil {
				return answer{err: err}
			}
			continue
		}

		send := send{owner: newToken(), repeat: action.Repeats(), request: c.Request, value: c.value, after: found}
		inserts, won := s.Record == nil, false
		if s, won, err = k.start(s, c, &send); won {
			isNew = inserts
			a := k.attempt(ctx, s, &send, permit)
			k.engine.warnIfUnattended(a.snapshot)
			return a
		}
		permit.End(limit.ErrNoCall)
		if err != nil {
			return answer{snapshot: s, err: err}
		}
		checked, found = false, nil
	}
	return answer{err: operation.ErrInProgress}
}

// reserve stores a new key without starting it, so that the provider can be searched
// for it first. It returns whatever is stored under the key then.
func (k *kind) reserve(c *claim) (snapshot, error) {
	reserved, _ := rules.Apply(c.Record(), operation.Origin(), k.policy()) // With no events, nothing is refused.
	reserved.Owner = newToken()
	s, _, err := insert(waitOnLock{k.engine.records}, Write{New: reserved, Statements: c.statements()})
	return s, err
}

// refuse answers from the record if there is one.
func (k *kind) refuse(s snapshot, refusal error) answer {
	if s.Record == nil {
		return answer{err: refusal}
	}
	if rules.MustLookFirst(s.Record, k.policy()) {
		return answer{snapshot: s, err: rules.ErrNotSearched} // The refusal would say that it had no effect.
	}
	if s.Status == operation.StatusNoEffect {
		return answer{snapshot: s, err: fmt.Errorf("%w; not tried again: %w", s.answer(), refusal)}
	}
	return answer{snapshot: s, err: s.answer()}
}

// conclude runs the hooks that a record owes, and answers from it. err is the
// failure to bring the record up to date, which only a final answer outweighs.
func (k *kind) conclude(ctx context.Context, s snapshot, err error) answer {
	if err != nil && s.Status.Unresolved() {
		return answer{snapshot: s, err: fmt.Errorf("%w; not checked: %w", s.answer(), err)}
	}
	if err != nil && !s.Status.Settled() {
		return answer{snapshot: s, err: unresolved(err)}
	}
	s = k.runDueHooks(ctx, s)
	return answer{snapshot: s, err: s.answer()}
}

func newToken() operation.Token {
	var random [8]byte
	rand.Read(random[:])                                           // It never returns an error.
	return operation.Token(binary.BigEndian.Uint64(random[:]) | 1) //nolint:gosec // Any bits but zero will do.
}

// claim is a caller's request for a key.
type claim struct {
	rules.Claim
	options
	value any // The request in the kind's type.
}

// newClaim checks all that can be checked without the store.
func (k *kind) newClaim(key operation.Key, request any, opts []Option) (*claim, error) {
	c := &claim{}
	for _, option := range opts {
		option(&c.options)
	}
	c.Claim = rules.Claim{Key: key, Kind: k.name, Subject: c.subject, Exclusive: c.exclusive, Retention: k.retention}
	c.Hooks = k.hooksFor(key.Scope)
	err := cmp.Or(c.Validate(), c.checkStatements(k.engine.store.Store))
	if err != nil {
		return nil, err
	}
	if c.value, err = k.codec.Typed(request); err != nil {
		return nil, err
	}
	if c.Request, err = k.codec.Encode("request", c.value); err != nil {
		return nil, fmt.Errorf("%w: %w", operation.ErrInvalid, err)
	}
	if c.Fingerprint, err = fingerprint.New(k.name, c.Request, k.ignore); err != nil {
		return nil, err
	}
	if c.Metadata, err = encodeMetadata(c.metadata); err != nil {
		return nil, err
	}
	c.ID = k.engine.ID(key)
	return c, nil
}

// refingerprint takes a stored request's fingerprint as today's code would.
func (k *kind) refingerprint(r *operation.Record) (today operation.Fingerprint, ok bool) {
	if !slices.Contains(k.names, r.Kind) {
		return today, false
	}
	if r.Notes.Redacted {
		return r.Fingerprint, true
	}
	value, ok := k.codec.DecodeRequest(r.Request, true)
	if !ok {
		return today, false
	}
	request, err := k.codec.Encode("request", value)
	if err == nil {
		today, err = fingerprint.New(k.name, request, k.ignore)
	}
	return today, err == nil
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
