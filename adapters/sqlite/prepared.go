package sqlite

import (
	"context"
	"database/sql"
	"sync"

	"github.com/sekali-go/sekali/adapters/internal/table"
)

// maxShapes bounds the statements that are kept prepared.
const maxShapes = 256

// prepared holds the writer's statements.
type prepared struct {
	mu    sync.RWMutex
	stmts map[table.Shape]*sql.Stmt
}

func (p *prepared) get(shape table.Shape) (stmt *sql.Stmt, full bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.stmts[shape], len(p.stmts) >= maxShapes
}

// prepare makes sure of the statements for rows, up to maxShapes. It
// needs the writer, so it has to come before the transaction.
func (s *Store) prepare(ctx context.Context, rows []table.Row) error {
	for i := range rows {
		shape := rows[i].Shape
		if stmt, full := s.writes.get(shape); stmt != nil || full {
			continue
		}
		err := s.retryBusy(ctx, func(ctx context.Context) error {
			stmt, err := s.writer.PrepareContext(ctx, writeStatement(shape))
			if err == nil {
				s.writes.mu.Lock()
				defer s.writes.mu.Unlock()
				s.writes.stmts[shape] = stmt // One that it replaces in a race is closed with the writer.
			}
			return err
		})
		if err != nil {
			return classify(err)
		}
	}
	return nil
}

// execRow runs a row's statement in a transaction of the writer's.
func (s *Store) execRow(ctx context.Context, tx *sql.Tx) func(table.Shape, []any) (sql.Result, error) {
	bound := map[table.Shape]*sql.Stmt{}
	return func(shape table.Shape, args []any) (sql.Result, error) {
		if bound[shape] == nil {
			stmt, _ := s.writes.get(shape)
			if stmt == nil {
				return tx.ExecContext(ctx, writeStatement(shape), args...)
			}
			bound[shape] = tx.StmtContext(ctx, stmt)
		}
		return bound[shape].ExecContext(ctx, args...)
	}
}
