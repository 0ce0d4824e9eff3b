package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/migrations"
	"github.com/sekali-go/sekali/operation"
)

// migrationScript selects the SQL that `migrate --print` writes.
type migrationScript struct {
	sqlite bool
	schema string
	from   uint
}

// printMigrations needs no config file unless one was named, since a Go service has none.
func (p *program) printMigrations(script migrationScript, configNamed bool) error {
	if _, err := os.Stat(p.configPath); configNamed || !errors.Is(err, fs.ErrNotExist) {
		cfg, err := p.loadConfig()
		if err != nil {
			return err
		}
		script.sqlite, script.schema = !cfg.Database.Postgres, cmp.Or(script.schema, cfg.Database.Schema)
	}
	text, err := script.text()
	if err != nil {
		return badInput(err)
	}
	_, err = io.WriteString(p.stdout, text)
	return err
}

// text marks the SQL up for goose, in comments that other tools pass over. It has no
// down migration, which would make every paid key look new.
func (m migrationScript) text() (string, error) {
	dir := "postgres"
	if m.sqlite {
		dir = "sqlite"
	}
	names, err := fs.Glob(migrations.Files, dir+"/*.sql")
	if err != nil {
		return "", err
	}
	if m.from >= uint(len(names)) {
		return "", fmt.Errorf("there is no migration after version %d: this program's schema is version %d", m.from, len(names))
	}
	enter, leave, err := m.inSchema()
	if err != nil {
		return "", err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "-- sekali's tables for %s, from version %d to %d. Apply this file in one transaction.\n", dir, m.from, len(names))
	text.WriteString("-- +goose Up\n-- +goose StatementBegin\n" + enter)
	for _, name := range names[m.from:] {
		sql, err := migrations.Files.ReadFile(name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&text, "\n%s", sql)
	}
	text.WriteString(leave + "-- +goose StatementEnd\n")
	return text.String(), nil
}

// inSchema returns the SQL that goes before and after the migrations. The search_path
// is put back, since the tool then writes to a table of its own.
func (m migrationScript) inSchema() (enter, leave string, err error) {
	switch {
	case m.schema == "":
		return "", "", nil
	case m.sqlite:
		return "", "", errors.New("--schema is for PostgreSQL, and the config's database is a SQLite file")
	}
	if err := operation.ValidateText("schema", m.schema, 63); err != nil {
		return "", "", err
	}
	enter = fmt.Sprintf(`CREATE SCHEMA IF NOT EXISTS %[1]s;
SELECT set_config('sekali.search_path', current_setting('search_path'), false);
SET search_path = %[1]s;
`, pgx.Identifier{m.schema}.Sanitize())
	return enter, "\nSELECT set_config('search_path', current_setting('sekali.search_path'), false);\n", nil
}
