package table

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/google/uuid"

	"github.com/sekali-go/sekali/adapters/internal/recovery"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/migrations"
	"github.com/sekali-go/sekali/operation"
)

// Schema is the row of sekali_schema. The zero value is a database with no schema.
// With a Version and no Installation, it has the tables and lacks that row.
type Schema struct {
	Version, OldestVersion int
	Installation           operation.Installation
}

func (s Schema) installed() bool { return s.Installation != operation.Installation{} }

// SelectSchema reads what ScanSchema scans.
const SelectSchema = "SELECT version, oldest_version, installation FROM sekali_schema"

var (
	errDamaged = errors.New("the table sekali_schema is damaged; restore its one row, on which every operation's ID depends")
	errNoRow   = fmt.Errorf("%w", errDamaged)
)

// ScanSchema scans the row of SelectSchema.
func ScanSchema(row Scanner) (s Schema, err error) {
	var installation []byte
	switch err := row.Scan(&s.Version, &s.OldestVersion, &installation); {
	case errors.Is(err, sql.ErrNoRows): // pgx's matches database/sql's.
		return s, errNoRow
	case err != nil:
		return s, err
	case s.Version < 1 || len(installation) != len(s.Installation):
		return s, errDamaged
	}
	s.Installation = operation.Installation(installation)
	return s, nil
}

// ScanSchemaOrColumns is ScanSchema for tables that may have no rows, as after a dump of
// the schema alone. Their version then shows in a column that migration 002 adds.
func ScanSchemaOrColumns(row Scanner, hasRecoveryColumn func() (bool, error)) (Schema, error) {
	if s, err := ScanSchema(row); !errors.Is(err, errNoRow) {
		return s, err
	}
	has, err := hasRecoveryColumn()
	if has {
		return Schema{Version: 2, OldestVersion: 1}, err
	}
	return Schema{Version: 1, OldestVersion: 1}, err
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
	Dir string
	// Skip, Pin and Adopt are the store's SkipMigrations, Installation and Adopt.
	Skip  bool
	Pin   operation.Installation
	Adopt bool

	Read func() (Schema, error)
	// Locked runs work in a transaction that no other migration overlaps.
	Locked func(work func(Migration) error) error
}

// Migration is the transaction of a [Migrator].
type Migration struct {
	Read func() (Schema, error)
	// Apply runs a migration's file.
	Apply func(script string) error
	// Query runs one statement, and gives each row to scan, which may be nil.
	Query func(sql string, args []any, scan func(Scanner) error) error
}

// Open returns a schema that this program can use. It takes no lock and writes
// nothing if the schema is up to date.
func (m Migrator) Open() (Schema, error) {
	schema, err := m.Read()
	if err != nil {
		return schema, err
	}
	if pending, err := m.Pending(schema); err != nil || len(pending) == 0 && schema.installed() && m.fitsPin(schema) {
		return schema, err
	}
	if err = m.Locked(func(tx Migration) error { schema, err = m.migrate(tx); return err }); err != nil {
		return schema, fmt.Errorf("migrating: %w", err)
	}
	return schema, nil
}

func (m Migrator) fitsPin(schema Schema) bool {
	return m.Pin == operation.Installation{} || m.Pin == schema.Installation
}

// Pending returns the migrations that Open would apply to a schema, or why it would
// refuse that schema.
func (m Migrator) Pending(schema Schema) ([]string, error) {
	switch {
	case m.fitsPin(schema), m.Adopt:
	case !schema.installed():
		return nil, fmt.Errorf("%w: installation %s is pinned, and this database has none; check the database's address, "+
			"or restore it, or run `sekali recover` to go on with an empty one", engine.ErrWrongDatabase, m.Pin)
	default:
		return nil, m.otherInstallation(schema)
	}
	pending, err := schema.pendingIn(m.Dir)
	if err == nil && len(pending) > 0 && m.Skip {
		if schema.Version == 0 {
			return nil, engine.ErrNoTables
		}
		return nil, engine.ErrMigrationNeeded
	}
	return pending, err
}

func (m Migrator) otherInstallation(schema Schema) error {
	return fmt.Errorf("%w: installation %s is pinned, and this database holds %s; check the database's address and the pin, "+
		"or run `sekali recover` on a database that has no operations", engine.ErrWrongDatabase, m.Pin, schema.Installation)
}

func (m Migrator) migrate(tx Migration) (Schema, error) {
	// Another process may have migrated while this one waited.
	schema, err := tx.Read()
	if err != nil {
		return schema, err
	}
	pending, err := m.Pending(schema)
	if err == nil && schema.Version > 0 && !schema.installed() {
		err = install(tx, schema)
	}
	for i := 0; err == nil && i < len(pending); i++ {
		err = tx.Apply(pending[i])
	}
	if err == nil {
		schema, err = tx.Read()
	}
	if err != nil || m.fitsPin(schema) {
		return schema, err
	}
	// Each stored ID depends on the installation, so only an empty table can take another.
	err = tx.Query("SELECT 1 FROM sekali_operations LIMIT 1", nil, func(Scanner) error { return m.otherInstallation(schema) })
	if err == nil {
		schema.Installation = m.Pin
		err = tx.Query("UPDATE sekali_schema SET installation = $1, recovery = $2", []any{m.Pin[:], recovery.Adopted}, nil)
	}
	return schema, err
}

// install makes a new installation of tables that have no rows. That changes no table,
// so SkipMigrations allows it.
func install(tx Migration, schema Schema) error {
	if err := tx.Query("SELECT 1 FROM sekali_operations LIMIT 1", nil, func(Scanner) error { return errDamaged }); err != nil {
		return err
	}
	installation := uuid.New()
	return tx.Query("INSERT INTO sekali_schema (version, oldest_version, installation) VALUES ($1, $2, $3)",
		[]any{schema.Version, schema.OldestVersion, installation[:]}, nil)
}
