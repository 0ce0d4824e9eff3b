package cli

import (
	"os"
	"testing"

	"github.com/sekali-go/sekali/internal/testdb"
)

func TestDistributeSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.sekali(exitBadInput, "migrate", "--distribute").says("needs PostgreSQL with Citus")
	f.wantNoFile()

	if os.Getenv(testdb.CitusVariable) == "" {
		newFixture(t, testdb.Postgres(t)).sekali(exitFailure, "migrate", "--distribute").says("CREATE EXTENSION citus")
	}
}

func TestDistributeKeepsEveryAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.Citus(t))
	f.run(exitOK, payments(20))
	f.sekali(exitOK, "migrate", "--distribute", "--json").says(`"distributed":true`)
	f.sekali(exitOK, "migrate", "--distribute").says("up to date, distributed already")
	f.run(exitOK, payments(30))
	f.wantLedger(30, 30)
}
