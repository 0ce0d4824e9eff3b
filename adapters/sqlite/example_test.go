package sqlite_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sekali-go/sekali/adapters/sqlite"
)

// Open makes the file and its tables. Pass the store to engine.New.
func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "shop")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	store, err := sqlite.Open(ctx, filepath.Join(dir, "shop.db"), sqlite.Config{})
	if err != nil {
		panic(err)
	}
	defer store.Close()

	// Your own tables go into the same file, so that they can share a transaction.
	if _, err := store.DB().ExecContext(ctx, "CREATE TABLE orders (id text PRIMARY KEY)"); err != nil {
		panic(err)
	}
	var tables string
	row := store.DB().QueryRowContext(ctx, "SELECT group_concat(name, ' ' ORDER BY name) FROM sqlite_schema WHERE type = 'table'")
	if err := row.Scan(&tables); err != nil {
		panic(err)
	}
	fmt.Println(tables)
	// Output: orders sekali_operations sekali_schema
}
