package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sekali-go/sekali/engine"
)

// A statement that is slower than this must not hold up the writes that share its commit.
var limitQueued = set(true, setting{"statement_timeout", "100ms"})

var errCannotShare = errors.New("it needs a transaction of its own")

// runPlan makes writes in one commit with the statements of those that are made. That
// takes a second round trip, except for a lone write.
func (s *Store) runPlan(ctx context.Context, p *plan) (time.Time, error) {
	queues := make([]*queued, len(p.writes))
	for i, w := range p.writes {
		switch queues[i], _ = w.Statements.(*queued); {
		case queues[i] == nil:
		case s.Distributed(): // Only a transaction of its own commits a worker's row and the coordinator's together.
			return time.Time{}, &engine.StatementsError{Write: -1, Err: errCannotShare}
		case queues[i].hasCallback:
			return time.Time{}, &engine.StatementsError{Write: i, Err: errCannotShare}
		}
	}
	switch {
	case !slices.ContainsFunc(queues, func(q *queued) bool { return q != nil }):
		return s.roundTrip(ctx, toWrite, p.statements...)
	case len(queues) == 1:
		return s.framed(ctx, toWrite, []statement{orFail(p.statements[0], limitQueued)}, func(ctx context.Context, conn *pgx.Conn, framed []statement) error {
			return s.sendQueued(ctx, conn, framed, queues)
		})
	}
	return s.framed(ctx, toWrite, p.statements, func(ctx context.Context, conn *pgx.Conn, framed []statement) error {
		if err := s.send(ctx, conn, slices.Concat([]statement{{sql: "BEGIN"}}, framed, []statement{{sql: "SELECT " + limitQueued}})...); err != nil {
			return err
		}
		for i, made := range p.made {
			if !made {
				queues[i] = nil
			}
		}
		defer s.turns.take()()
		return s.sendQueued(ctx, conn, nil, queues, statement{sql: commit})
	})
}

// sendQueued sends the statements of each write between some of the store's own, in the
// round trip that commits. If they are why nothing was written, it says whose.
func (s *Store) sendQueued(ctx context.Context, conn *pgx.Conn, before []statement, queues []*queued, after ...statement) (err error) {
	defer func() {
		// pgx encodes every argument, with the application's methods, before it sends any.
		if value := recover(); value != nil {
			err = &engine.StatementsError{Write: -1, Err: fmt.Errorf("panic with a %T", value)}
		}
	}()
	statements, ran := before, false
	for i, q := range queues {
		if q == nil {
			continue
		}
		statements = q.appendTo(statements, func(results pgx.BatchResults) error {
			_, err := results.Exec()
			// Any other error leaves open whether the server went on to commit.
			if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SeverityUnlocalized == "ERROR" {
				return &engine.StatementsError{Write: i, Err: err}
			}
			ran = true
			return err
		})
	}
	err = s.send(ctx, conn, append(statements, after...)...)
	if locked(err) {
		s.turns.begin()
	}
	if unsent, ok := errors.AsType[pgx.ErrPreprocessingBatch](err); ok {
		for i, q := range queues {
			if q != nil && slices.ContainsFunc(q.queries, func(query *pgx.QueuedQuery) bool { return query.SQL == unsent.SQL() }) {
				return &engine.StatementsError{Write: i, Err: err}
			}
		}
	}
	if ran && !blamed(err) && refusedAtCommit(err) {
		return &engine.StatementsError{Write: -1, Err: err}
	}
	return err
}

// turns keeps two batches from deadlocking over rows that many operations change, such
// as a balance. For a minute after a lock was missed, they run their statements in turn.
type turns struct {
	until atomic.Pointer[time.Time]
	turn  sync.Mutex
}

func (t *turns) begin() { t.until.Store(new(time.Now().Add(time.Minute))) }

// take waits for a turn if there is a need, and returns the function that ends it.
func (t *turns) take() (end func()) {
	if until := t.until.Load(); until == nil || time.Now().After(*until) {
		return func() {}
	}
	t.turn.Lock()
	return t.turn.Unlock
}
