package table

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/migrations"
	"github.com/sekali-go/sekali/operation"
)

// Schema is the row of sekali_schema. The zero value is a database with no schema.
type Schema struct {
	Version, OldestVersion int
	Installation           operation.Installation
}

// SelectSchema reads what ScanSchema scans.
const SelectSchema = "SELECT version, oldest_version, installation FROM sekali_schema"

// ScanSchema scans the row of SelectSchema.
func ScanSchema(row Scanner) (s Schema, err error) {
	var installation []byte
	// pgx's ErrNoRows matches database/sql's.
	if err := row.Scan(&s.Version, &s.OldestVersion, &installation); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return s, err
	}
	if s.Version < 1 || len(installation) != len(s.Installation) {
		return s, errors.New("the table sekali_schema is damaged; restore its one row, on which every operation's ID depends")
	}
	s.Installation = operation.Installation(installation)
	return s, nil
}

// pendingIn returns the SQL of the migrations in dir that the schema lacks, or an
// error if the schema is too new for this program.
func (s Schema) pendingIn(dir string) ([]string, error) {
	names, err := fs.Glob(migrations.Files, dir+"/*.sql")
	if err != nil {
		return nil, err
	}
	if s.OldestVersion > len(names) {
		return nil, fmt.Errorf("the database needs a newer sekali: it takes schema version %d or later, and this program has %d",
			s.OldestVersion, len(names))
	}
	var pending []string
	for _, name := range names[min(s.Version, len(names)):] {
		text, err := migrations.Files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		pending = append(pending, string(text))
	}
	return pending, nil
}

// Migrator is how a store reads and changes its schema.
type Migrator struct {
	Dir  string
	Read func() (Schema, error)
	// Locked runs migrate in a transaction that no other migration overlaps.
	Locked func(migrate func(read func() (Schema, error), exec func(sql string) error) error) error
}

// Open returns a schema that this program can use. It takes no lock and writes
// nothing if the schema is up to date.
func (m Migrator) Open(skipMigrations bool) (Schema, error) {
	schema, err := m.Read()
	if err != nil {
		return schema, err
	}
	if pending, err := schema.pendingIn(m.Dir); err != nil || len(pending) == 0 {
		return schema, err
	}
	if skipMigrations {
		return schema, engine.ErrMigrationNeeded
	}
	err = m.Locked(func(read func() (Schema, error), exec func(string) error) error {
		// Another process may have migrated while this one waited.
		if schema, err = read(); err != nil {
			return err
		}
		pending, err := schema.pendingIn(m.Dir)
		for i := 0; err == nil && i < len(pending); i++ {
			err = exec(pending[i])
		}
		if err == nil {
			schema, err = read()
		}
		return err
	})
	if err != nil {
		return schema, fmt.Errorf("migrating: %w", err)
	}
	return schema, nil
}
