package config

import (
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/operation"
)

// Database says where operations are stored.
type Database struct {
	// Source is a PostgreSQL URL, or the absolute path of a SQLite file.
	Source   string
	Postgres bool
	// Schema is where PostgreSQL has the tables. By default the search path decides.
	Schema string
	// Installation, unless it is zero, is the only one that the database may have.
	Installation operation.Installation
}

// String names the database without its URL, which may hold a password.
func (d Database) String() string {
	if d.Postgres {
		return "PostgreSQL"
	}
	return "SQLite at " + d.Source
}

// notAPath matches what was meant as a connection string. Taken for a file's
// name, it would start an empty database, in which every key is new.
var notAPath = regexp.MustCompile(`^[\w+.-]{2,}:|://|^:memory:|^\w+\s*=|^[\s"'$]|\s$`)

func readDatabase(s *section, dir string) Database {
	d := readSource(s.need("database"), dir)
	schema := s.get("schema")
	if d.Schema = schema.text(); d.Schema != "" && d.Source != "" && !d.Postgres {
		schema.fail("is for PostgreSQL, and the database is a SQLite file")
	}
	d.Installation = scalar(s.get("installation"), `the UUID that "sekali migrate --json" prints`, func(text string) (operation.Installation, bool) {
		installation, err := operation.ParseInstallation(text)
		return installation, err == nil
	})
	return d
}

func readSource(v value, dir string) Database {
	source := v.text()
	switch {
	case source == "":
	case strings.HasPrefix(source, "postgres://"), strings.HasPrefix(source, "postgresql://"):
		if _, err := pgxpool.ParseConfig(source); err != nil { // Its error quotes the URL.
			v.fail("is not a usable PostgreSQL URL; check its port, its parameters and the files that they name, and percent-encode its password")
		}
		return Database{Source: source, Postgres: true}
	case notAPath.MatchString(source):
		v.fail("must be a postgres:// URL or the path of a SQLite file")
	default:
		source = v.file(dir)
	}
	return Database{Source: source}
}
