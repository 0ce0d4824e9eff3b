package engine

import (
	"sync"
	"time"

	"github.com/sekali-go/sekali/operation"
)

const (
	// Past either bound of a backlog, a record waits out its lease instead.
	maxLines      = 10_000
	maxLineLength = 1 << 20

	// A record's lease grows with its place in the line, up to maxLineLease. That
	// is how long it can be late if its dispatcher stops.
	leasePerPlace = 10 * time.Millisecond
	maxLineLease  = 5 * time.Minute
)

// backlog remembers, in a line for each scope, the leased records that wait for
// that scope's limit or breaker. It holds no payloads, and losing it only delays
// them. The zero value is empty.
type backlog struct {
	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	order []operation.ID
	// attempts holds each record's count of attempts when it was last due.
	attempts map[operation.ID]int
}

func (b *backlog) has(scope string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines[scope] != nil
}

// add puts a record in its line unless it is there, and says how long the line
// was. Whoever opens a line has to call next until it ends, or drop.
func (b *backlog) add(r *operation.Record) (length int, opened bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.lines[r.Key.Scope]
	if opened = l == nil; opened {
		if len(b.lines) == maxLines {
			return 0, false
		}
		if b.lines == nil {
			b.lines = map[string]*line{}
		}
		l = &line{attempts: map[operation.ID]int{}}
		b.lines[r.Key.Scope] = l
	}
	length = len(l.order)
	if _, there := l.attempts[r.ID]; !there {
		if length == maxLineLength {
			return length, false
		}
		l.order = append(l.order, r.ID)
	}
	l.attempts[r.ID] = r.Attempt
	return length, opened
}

// next takes the first record of a line, or ends the line if it is empty.
func (b *backlog) next(scope string) (id operation.ID, attempt int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.lines[scope]
	if len(l.order) == 0 {
		delete(b.lines, scope)
		return id, 0, false
	}
	id, l.order = l.order[0], l.order[1:]
	attempt = l.attempts[id]
	delete(l.attempts, id)
	return id, attempt, true
}

func (b *backlog) drop(scope string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.lines, scope)
}
