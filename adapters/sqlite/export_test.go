package sqlite

import (
	"database/sql"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
)

// Pools lets tests see the store's own connections.
func (s *Store) Pools() []*sql.DB { return []*sql.DB{s.writer, s.readers, s.searchers, s.app} }

// Searches returns the statements of List and Tally.
func (s *Store) Searches(filter engine.Filter) (list, count string) {
	list, _ = s.query(s.now()).List(filter)
	count, _ = s.query(s.now()).Tally(filter, 0)
	return list, count
}

// Statements returns each other statement that finds rows, with the index for it.
func Statements() map[string]string {
	const key = "sqlite_autoindex_sekali_operations_1 (bucket=? AND id=?)"
	statements := map[string]string{
		getStatement: key, writeStatement(table.Update.Widest()): key, writeStatement(table.Delete.Widest()): key,
		expiredStatement: "sekali_expiry (expires_at<?)", purgeStatement: "sekali_expiry (expires_at<?)",
	}
	for _, work := range []string{"check", "dispatch", "hook"} {
		index := "sekali_" + work + " (kind=? AND " + work + "_at<?)"
		statements[dueStatement(work+"_at")], statements[leaseStatement(work+"_at")] = index, index
	}
	return statements
}
