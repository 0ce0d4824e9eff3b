//go:build unix

package cli

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/testdb"
)

// backUp copies a database that no process has open, and returns what restores the copy.
func (f *fixture) backUp() (restore func()) {
	f.Helper()
	source := f.db.Source
	if !f.db.Postgres {
		backup := f.readFile(source)
		return func() { must(f, os.WriteFile(source, []byte(backup), 0o600)) }
	}
	if os.Getenv(testdb.CitusVariable) != "" {
		f.Skip("a distributed table cannot be copied like this")
	}
	// Like pg_restore, this puts the old rows into new tables.
	forEachTable := func(statements string) {
		testdb.Exec(f, source, `DO $$ DECLARE t text; BEGIN
			FOR t IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename LIKE 'sekali%' LOOP
				EXECUTE format('`+statements+`', t, 'copy_' || t);
			END LOOP; END $$`)
	}
	forEachTable("CREATE TABLE %2$I (LIKE %1$I INCLUDING ALL); INSERT INTO %2$I SELECT * FROM %1$I")
	return func() { forEachTable("DROP TABLE %1$I; ALTER TABLE %2$I RENAME TO %1$I") }
}

// deleteFiles deletes a SQLite database, and what is beside it if its name fits the pattern.
func (f *fixture) deleteFiles(pattern string) {
	files, _ := filepath.Glob(f.db.Source + pattern)
	for _, file := range append(files, f.db.Source) {
		_ = os.Remove(file)
	}
}

type recovery struct {
	Installation, Cause string
	Active              bool
	Since, Until        time.Time
}

func (f *fixture) recover(flags ...string) recovery {
	f.Helper()
	return decode[recovery](f, f.sekali(exitOK, append([]string{"recover", "--json"}, flags...)...).stdout.String())
}

func (f *fixture) installation() string {
	f.Helper()
	return decode[recovery](f, f.sekali(exitOK, "migrate", "--json").stdout.String()).Installation
}

func TestRecoverStartsExtendsAndEndsARecovery(t *testing.T) {
	each(t, func(f *fixture) {
		f.sekali(exitFailure, "recover").says("sekali migrate")
		f.sekali(exitBadInput, "recover", "--for", "1h", "--end")
		f.sekali(exitBadInput, "recover", "--for", "0").says("above zero")
		installation := f.installation()
		f.sekali(exitOK, "recover", "--for", "1h").says("In recovery", installation, "cause manual", "the database has no operations")

		hours := func(r recovery) float64 { return r.Until.Sub(r.Since).Truncate(time.Hour).Hours() }
		want(f, "hours", hours(f.recover()), 24)
		want(f, "hours", hours(f.recover("--for", "2h")), 24)
		want(f, "hours", hours(f.recover("--for", "72h")), 72)
		want(f, "active", f.recover("--end").Active, false)
		f.sekali(exitOK, "recover", "--end").says("No recovery")

		f.run(exitOK, payments(2))
		want(f, "lookups outside a recovery", f.fake.Summary().Lookups, 0)
	})
}

func TestRestoredQueuedOperationsAreNotPaidAgain(t *testing.T) {
	each(t, func(f *fixture) {
		const count = 200
		f.configure(shortDeadline)
		f.extend(clients + "    kinds: [charge]")
		f.sekali(exitOK, "migrate")
		cfg, err := (&program{configPath: f.config}).loadConfig()
		must(f, err)
		in, err := open(f.Context(), cfg, refuseOldSchema, nil)
		must(f, err)
		for n := range count {
			f.submit(in.engine, "payroll", fmt.Sprint("pay-", n))
		}
		in.close()

		restore := f.backUp()
		for range 2 {
			want(f, "queued", len(f.list("--detail", "queued")), count)
			s := f.startServer()
			f.await(func() bool { return len(f.list("--state", "committed")) == count })
			s.stop()
			f.wantLedger(count, count)
			if restore != nil {
				restore()
				restore = nil
			}
		}
	})
}

func TestKeysThatARestoreForgotAreNotPaidAgain(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure(shortDeadline)
		f.extend(clients + "    kinds: [charge]")
		f.run(exitOK, payments(2))
		restore := f.backUp()
		f.run(exitOK, payments(8))
		restore()
		want(f, "operations after the restore", len(f.list()), 2)

		s := f.startServer()
		for n := 1; n <= 4; n++ {
			f.await(func() bool {
				a, err := s.try(http.MethodPost, "/v1/charge", charge(n), "Idempotency-Key", fmt.Sprint("pay-", n))
				return err == nil && a.status == http.StatusOK
			})
		}
		s.stop()
		want(f, "committed", f.run(exitOK, payments(9)).Committed, 9)
		f.wantLedger(9, 9)
	})
}

func TestRunAsksForARecoveryWhenItsRecordsAreLost(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure(shortDeadline)
		f.sekali(exitOK, "migrate")
		restore := f.backUp()
		f.run(exitOK, payments(3))
		restore()
		f.recover("--end") // As after a restore that nothing noticed.
		f.refuses(f.runArgs(payments(3)), `was committed, and the database has lost that`)

		// No recovery can protect a kind that has no lookup.
		f.recover()
		f.configureWithoutLookup("at_most_once: true")
		f.refuses(f.runArgs(payments(3)), "no lookup by reference")

		f.configure(shortDeadline)
		f.run(exitOK, payments(4))
		f.wantLedger(4, 4)
	})
}

func TestAPinnedDatabaseThatIsLostIsRefusedUntilRecover(t *testing.T) {
	each(t, func(f *fixture) {
		f.run(exitOK, payments(3))
		pin := f.rows()[1][11]
		want(f, "the installation in the results", pin, f.installation())
		f.loseDatabase()
		f.refuses(f.runArgs(payments(3)), pin)

		for _, migrated := range []bool{true, false} {
			if !migrated {
				f.loseDatabase()
			}
			f.configure(shortDeadline)
			f.extend("installation: %s\n%s    kinds: [charge]", pin, clients)
			for _, args := range [][]string{{"migrate"}, {"serve"}, {"ops", "list"}, {"recover", "--end"}, f.runArgs(payments(3), "--results", os.DevNull)} {
				f.sekali(exitBadInput, args...).says("sekali recover")
			}
			r := f.recover()
			want(f, "recovery", r, recovery{Installation: pin, Cause: "adopted", Active: true, Since: r.Since})
			want(f, "committed", f.run(exitOK, payments(4)).Committed, 4)
			f.wantLedger(4, 4)
		}

		// A database that is in use adopts nothing.
		f.configure()
		f.extend("installation: %s", exampleID)
		f.sekali(exitBadInput, "recover")
	})
}

func TestTablesInAnotherSchemaAreNotCreatedAgain(t *testing.T) {
	t.Parallel()
	// Other tests have tables in the server's usual database.
	server, name := testdb.Server(t), "test_"+strings.ToLower(rand.Text())
	testdb.Exec(t, server, "CREATE DATABASE "+name)
	t.Cleanup(func() { testdb.Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	source, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	source.Path = name
	testdb.Exec(t, source.String(), "CREATE SCHEMA billing")
	f := newFixture(t, &testdb.Database{Source: source.String(), Postgres: true})
	f.extend("schema: billing")
	f.run(exitOK, payments(3))

	f.configure()
	f.sekali(exitBadInput, f.runArgs(payments(3), "--results", os.DevNull)...).says("billing")
	f.extend("schema: billing")
	want(f, "replayed", f.run(exitOK, payments(3)).Replayed, 3)
	f.wantLedger(3, 3)
}

func TestServeStopsSendingWhenItsFilesAreDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.extend(clients + "    kinds: [charge]")
	s := f.startServer()
	s.post(http.StatusOK, "charge", "pay-1", charge(1))
	f.deleteFiles("-[ws][ah][lm]")
	f.await(func() bool {
		a, err := s.try(http.MethodGet, "/healthz", "")
		return err == nil && a.status == http.StatusServiceUnavailable
	})
	a, err := s.try(http.MethodPost, "/v1/charge", charge(2), "Idempotency-Key", "pay-2")
	must(f, err)
	want(f, "a new payment succeeded", a.status == http.StatusOK, false)
	s.stop()

	f.sekali(exitBadInput, "serve").says("sekali recover")
	f.configure(shortDeadline)
	f.recover()
	f.run(exitOK, payments(2))
	f.wantLedger(2, 2)
}
