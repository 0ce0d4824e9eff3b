package rules

import (
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// StartLocal takes a new key for work in the caller's transaction. Nobody else sees the
// record unless the work succeeds, so it is committed at once. Its result then changes
// nothing that a store has in an index.
type StartLocal struct {
	Owner   op.Token
	Request []byte
}

func (e StartLocal) apply(s state) error {
	if s.Version > 0 {
		return op.ErrRefused
	}
	err := Start{Owner: e.Owner, Request: e.Request}.apply(s)
	if err == nil {
		s.settle(op.StatusCommitted, nil)
	}
	return err
}

// slowLocalWork is how much of its retention work may use up. After slower work, the
// retention starts anew, or the record could expire before its commit.
const slowLocalWork = time.Second

// FinishLocal gives that record its result.
type FinishLocal struct{ Result []byte }

func (e FinishLocal) apply(s state) error {
	if !awaitsResult(s.Record) {
		return op.ErrRefused
	}
	s.Result = e.Result
	if s.now.Sub(s.SettledAt) > slowLocalWork {
		s.SettledAt = s.now
	}
	return nil
}

func awaitsResult(r *op.Record) bool {
	return r.Status == op.StatusCommitted && len(r.Result) == 0 && !r.Notes.Redacted && !r.Notes.ByOperator && r.Unreadable() == nil
}

// LocalAnswer is [Answer] for local work, which can ask for its own key.
func LocalAnswer(r *op.Record, now time.Time) error {
	if awaitsResult(r) {
		return op.ErrInProgress
	}
	return Answer(r, now)
}
