package sqlite_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
)

func TestStoreKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Database {
		db := testdb.SQLite(t)
		return storetest.Database{Open: db.Open, Advance: db.Advance, Transact: transact}
	})
}

func transact(ctx context.Context, store engine.Store, work func(context.Context, engine.Tx) error) error {
	s, _ := store.(*sqlite.Store)
	return s.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error { return work(ctx, sqlite.Tx(tx)) })
}
