package table

import (
	"errors"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/sekali-go/sekali/engine"
)

// Queued is what both stores know about statements that the application has queued.
type Queued struct {
	size int
	// Err says why they cannot be run.
	Err error
}

var (
	// rowStatement is the start of one that reads or writes rows, after any comments.
	rowStatement = regexp.MustCompile(`(?is)^(?:[\s(]|--[^\n]*\n|/\*[^*]*\*+(?:[^*/][^*]*\*+)*/)*(?:INSERT|UPDATE|DELETE|MERGE|REPLACE|SELECT|WITH)\b`)
	// laterEnd finds the end of a transaction in a text of several statements.
	laterEnd = regexp.MustCompile(`(?i);\s*(?:COMMIT|END|ROLLBACK)\b`)

	errNotRowStatement = errors.New("a queued statement has to be an INSERT, UPDATE, DELETE, MERGE, SELECT or WITH, since it shares its transaction")

	// accepted holds some of the texts that have passed, each in the slot of its length.
	accepted [256]atomic.Pointer[string]
)

// Add counts a statement. One that could end or change the transaction is refused:
// that would undo or split the writes of other callers.
func (q *Queued) Add(sql string, args []any) {
	if slot := &accepted[len(sql)%len(accepted)]; slot.Load() == nil || *slot.Load() != sql {
		if !rowStatement.MatchString(sql) || strings.Contains(sql, ";") && laterEnd.MatchString(sql) {
			q.Err = errNotRowStatement
			return
		}
		slot.Store(new(sql))
	}
	q.size += len(sql)
	for _, arg := range args {
		switch arg := arg.(type) {
		case string:
			q.size += len(arg)
		case []byte:
			q.size += len(arg)
		}
	}
}

// Size implements [engine.Statements].
func (q *Queued) Size() int { return q.size }

// ErrNoFunction refuses a With that has none.
var ErrNoFunction = errors.New("the function is nil")

// BatchHook is a hook whose statements can share the verdict's commit. Its Hook runs
// them in a transaction of their own.
type BatchHook[Req, Res any] struct {
	engine.Hook[Req, Res]
	Queue func(engine.Settled[Req, Res]) (engine.Statements, error)
}

// Statements returns what the hook queues for a settlement.
func (h BatchHook[Req, Res]) Statements(settled engine.Settled[Req, Res]) (engine.Statements, error) {
	return h.Queue(settled)
}
