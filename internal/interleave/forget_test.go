package interleave_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/internal/notes"
	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// restore puts a backup's row back, or none. It waits while a call is on its way, and
// leaves out a history that no search can follow.
func (s *search) restore(a *actor) bool {
	row, sends := a.seen, slices.ContainsFunc(s.actors[:], func(a actor) bool { return a.step == sending })
	if row == s.row || sends || s.ledger.has(s.use, onItsWay) || s.spent && s.row.Notes.Retired >= 2 {
		return false
	}
	s.tell("restores its copy")
	s.moveClock(s.clock().Add(time.Microsecond))
	s.ledger = s.ledgers.share(s.ledger.withoutLag(func(place) bool { return true }))
	s.replaceRow(row)
	s.witness, s.unsearched, s.unnoticed = a.kept, true, row == nil

	recovery := op.Recovery{Active: true, Since: s.clock(), TrustedSince: s.clock()}
	if row != nil {
		recovery.Survived = row.CreatedAt
	}
	if a.finish(); row != nil && row.Status == op.StatusQueued && s.choose(2) == 1 {
		s.tell("while no process runs, so no recovery starts")
		recovery = op.Recovery{TrustedSince: s.clock()}
		for i := range s.actors {
			s.actors[i].finish()
		}
	} else {
		a.step = recovering
	}
	s.policy = s.policyIn(recovery)
	return true
}

// endRecovery waits for the key to be stored, since it would count as new afterwards.
func (s *search) endRecovery(a *actor) bool {
	if s.row == nil || !s.unsearched {
		return false
	}
	s.tell("ends the recovery")
	recovery := s.policy.Recovery
	recovery.Active, recovery.Until = false, s.clock().Add(time.Microsecond)
	s.policy = s.policyIn(recovery)
	a.finish()
	return true
}

// firstLook is a finished [rules.Search] that can be compared.
type firstLook struct {
	began  *row
	at     time.Duration
	policy *rules.Policy
	found  [16]*finding
}

func (l *firstLook) begin() *rules.Search {
	return rules.NewSearch(l.began.Record, epoch.Add(l.at), l.policy)
}

func (l *firstLook) real() *rules.Search {
	search := l.begin()
	for _, f := range l.found[:slices.Index(l.found[:], nil)] {
		search.Add(f.real())
	}
	return search
}

func (l *firstLook) failed() bool {
	return slices.ContainsFunc(l.found[:], func(f *finding) bool { return f != nil && f.verdict == op.Unknown })
}

// lookFirst makes all of a search's lookups in one step.
func (s *search) lookFirst(a *actor, now time.Duration) {
	s.tell("looks first")
	look := firstLook{began: a.seen, at: now, policy: s.policy}
	for search, i := look.begin(), 0; ; i++ {
		target, more := search.Next()
		if !more {
			break
		}
		look.found[i] = s.lookUp(a, s.targets.share(target), now)
		search.Add(look.found[i].real())
	}
	switch a.seen, a.looked = nil, s.searches.share(look); {
	case a.role != operator:
		a.step = recordingSearch
	case a.target != nil:
		a.step = asking
	default:
		a.step = resolving
	}
}

// firstNotes are the members of the notes that the first release knows.
var firstNotes = strings.Fields(`reason review_reason handle trace exclusive shares_subject submitted tombstone cancel_asked
	redacted retired proved presumed closing held_decline failures since visible_at checks checked_at backoff_until hinted_at
	rechecks hooks hooks_owed hook_failures history`)

// dropNotes writes the row as the first release's binary does when it changes nothing.
func (s *search) dropNotes() bool {
	key := application{on: s.row, event: event{kind: forget}}
	if s.applied[key] == nil {
		var members map[string]json.RawMessage
		if err := json.Unmarshal(must(notes.Encode(&s.row.Notes)), &members); err != nil {
			panic(err)
		}
		maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return !slices.Contains(firstNotes, name) })
		record := *s.row.Record
		record.Notes = must(notes.Decode(must(json.Marshal(members))))
		s.applied[key] = s.share(&record)
	}
	next := s.applied[key]
	if next == s.row {
		return false
	}
	s.tell("drops the notes that it does not know")
	s.store(next, key.event, s.now)
	return true
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
