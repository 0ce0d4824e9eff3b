package limit

import (
	"sync"

	"github.com/sekali-go/sekali/operation"
)

const (
	// Past either bound of the queues, a record waits out its lease instead.
	maxQueues = 10_000
	maxQueued = 1 << 18 // In all of them together.
)

// ScopeQueues remembers, in a queue for each scope, the leased records that wait for
// that scope's limit or breaker. It holds no payloads, and losing it only delays
// them. The zero value is empty.
type ScopeQueues struct {
	mu     sync.Mutex
	queues map[string]*queue
	queued int
}

type queue struct {
	order []operation.ID
	// attempts holds each record's count of attempts when it was last due.
	attempts map[operation.ID]int
}

// Has reports whether a scope has a queue.
func (s *ScopeQueues) Has(scope string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queues[scope] != nil
}

// Add puts a record in its queue unless it is there, and says how long the queue
// was. Whoever opens a queue has to call Next until it ends, or Drop.
func (s *ScopeQueues) Add(r *operation.Record) (length int, opened bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[r.Key.Scope]
	if opened = q == nil; opened {
		if len(s.queues) == maxQueues {
			return 0, false
		}
		if s.queues == nil {
			s.queues = map[string]*queue{}
		}
		q = &queue{attempts: map[operation.ID]int{}}
		s.queues[r.Key.Scope] = q
	}
	length = len(q.order)
	if _, there := q.attempts[r.ID]; !there {
		// A queue grows only while it is shorter than the space that is left, so
		// that a long one leaves some for the scopes that come later.
		if length >= maxQueued-s.queued {
			return length, opened
		}
		s.queued++
		q.order = append(q.order, r.ID)
	}
	q.attempts[r.ID] = r.Attempt
	return length, opened
}

// Next takes the first record of a queue, or ends the queue if it is empty.
func (s *ScopeQueues) Next(scope string) (id operation.ID, attempt int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[scope]
	if len(q.order) == 0 {
		delete(s.queues, scope)
		return id, 0, false
	}
	id, q.order = q.order[0], q.order[1:]
	attempt = q.attempts[id]
	delete(q.attempts, id)
	s.queued--
	return id, attempt, true
}

// Drop ends a scope's queue, and forgets its records.
func (s *ScopeQueues) Drop(scope string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued -= len(s.queues[scope].order)
	delete(s.queues, scope)
}
