package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// migrator returns the store's migrator. With no pin in the settings, the marker is one.
func (s *Store) migrator(ctx context.Context) (m table.Migrator, err error) {
	m = table.Migrator{
		Dir: "sqlite", Skip: s.config.SkipMigrations, Pin: s.config.Installation, Adopt: s.config.Adopt,
		Read: func() (table.Schema, error) { return readSchema(ctx, s.readers) },
		Locked: func(work func(table.Migration) error) error {
			return s.transact(ctx, ctx, func(tx *sql.Tx) error {
				return work(table.Migration{
					Read:  func() (table.Schema, error) { return readSchema(ctx, tx) },
					Apply: func(script string) error { _, err := tx.ExecContext(ctx, script); return err },
					Query: func(sql string, args []any, scan func(table.Scanner) error) error {
						return table.Each(ctx, tx, sql, args, scan)
					},
				})
			})
		},
	}
	if m.Pin == (operation.Installation{}) {
		m.Pin, err = s.marker.pin()
	}
	return m, err
}

// explainPin adds to a refusal that rests on the marker, of which the user may not know.
func (s *Store) explainPin(err error) error {
	if errors.Is(err, engine.ErrWrongDatabase) && s.config.Installation == (operation.Installation{}) {
		return fmt.Errorf("%w. The pin is the file %s; delete it only to start anew, where every earlier key is sent again", err, s.marker.path)
	}
	return err
}

func readSchema(ctx context.Context, db interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
},
) (table.Schema, error) {
	var exists bool
	err := db.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'sekali_schema')").Scan(&exists)
	if err != nil || !exists {
		return table.Schema{}, err
	}
	return table.ScanSchemaOrColumns(db.QueryRowContext(ctx, table.SelectSchema), func() (has bool, err error) {
		err = db.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM pragma_table_info('sekali_schema') WHERE name = 'recovery')").Scan(&has)
		return has, err
	})
}
