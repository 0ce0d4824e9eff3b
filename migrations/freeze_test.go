package migrations_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

var freeze = flag.Bool("freeze", false, "write the newest schema version's databases into testdata")

func TestFreeze(t *testing.T) {
	if !*freeze {
		t.Skip("it runs only with -freeze")
	}
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		// Long ago, so that a test which leans on the real clock fails at once.
		db.Advance(time.Until(time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)))
		s := fill(t, db)

		page := must(s.Find(t.Context(), engine.Filter{}))
		m := manifest{At: page.Now.UTC(), Response: s.post(nil)}
		for _, r := range page.Records {
			m.Operations = append(m.Operations, describe(r))
		}
		slices.SortFunc(m.Operations, func(a, b frozen) int { return strings.Compare(a.Key, b.Key) })

		databasePath, manifestPath := paths(storeOf(db), len(sources(storeOf(db))))
		check(t, os.MkdirAll(filepath.Dir(databasePath), 0o755))
		check(t, os.WriteFile(databasePath, dump(t, db, s.store), 0o644))
		check(t, os.WriteFile(manifestPath, append(must(json.MarshalIndent(m, "", "\t")), '\n'), 0o644))
	})
}

// fill stores an operation for each of fates. Two are still under way when it
// returns, as they would be at a crash.
func fill(t *testing.T, db *testdb.Database) shop {
	ctx := t.Context()
	held := make(chan struct{})
	holdIf := func(a attempt, name string) {
		if a.Key.Name == name {
			held <- struct{}{}
			<-ctx.Done()
		}
	}
	bank := &enginetest.Provider[payment, json.RawMessage]{
		Respond: func(c enginetest.Call[payment]) json.RawMessage {
			return fmt.Appendf(nil, `{"z":1.50,"status":"%s","for":"%s é"}`, c.Verdict, c.Key.Name)
		},
		OnCall: func(_ context.Context, a attempt) { holdIf(a, "in-flight") },
	}
	slowBank := preparer{bank, func(a attempt) { holdIf(a, "preparing") }}
	hook := func(s settled) error {
		if s.Record.Key.Name == "owes-hook" {
			return errors.New("the shop is down")
		}
		return nil
	}
	plain, encrypted := openShop(t, db, slowBank, nil, hook), openShop(t, db, slowBank, encryptionKeys, hook)

	// Errors are left to the test of the frozen database, which knows what each key should hold.
	do := func(s shop, kind string, k operation.Key, step enginetest.Step, opts ...engine.Option) {
		bank.Script(step)
		_, _ = s.kinds[kind].Do(ctx, k, request, opts...)
	}
	charge, down := plain.kinds["charge"], errors.New("the bank is down")

	bank.FailLookups(down)
	do(plain, "charge", key("overdue"), enginetest.LoseAnswer)
	db.Advance(2 * time.Hour)
	plain.reconcile(t)

	bank.FailLookups(nil)
	do(plain, "transfer", key("owed-recheck"), enginetest.Delay, engine.Exclusive("order:1"))
	db.Advance(2 * timeout)
	must(plain.Check(ctx, plain.ID(key("owed-recheck"))))
	do(plain, "charge", key("conflict"), enginetest.Succeed)
	bank.Finish(key("conflict"), operation.Declined)
	must(plain.Check(ctx, plain.ID(key("conflict"))))

	bank.FailLookups(down)
	do(plain, "order", key("committed"), enginetest.Succeed, engine.Subject("customer:7"))
	do(plain, "order", key("owes-hook"), enginetest.Succeed)
	do(plain, "top-up", key("expiring"), enginetest.Succeed)
	do(plain, "charge", key("exclusive"), enginetest.Succeed, engine.Exclusive("order:2"))
	do(plain, "charge", key("derived").Child("refund", "re/1 é"), enginetest.Succeed)
	do(plain, "charge", key("declined"), enginetest.Decline, engine.Exclusive("order:3"))
	do(plain, "charge", key("pending"), enginetest.Pend)
	do(plain, "charge", key("no-effect"), enginetest.Refuse)
	do(plain, "charge", key("unknown"), enginetest.LoseAnswer, engine.Exclusive("order:4"))
	do(plain, "charge", key("second-attempt"), enginetest.Refuse)
	do(plain, "charge", key("second-attempt"), enginetest.LoseAnswer)
	do(encrypted, "charge", key("encrypted"), enginetest.Succeed)
	do(encrypted, "charge", key("encrypted-unknown"), enginetest.LoseAnswer)
	do(plain, "charge", key("redacted"), enginetest.Succeed, engine.Exclusive("order:5"))
	must(plain.Redact(ctx, engine.Redaction{ID: plain.ID(key("redacted"))}))

	must(charge.Submit(ctx, key("queued"), request))
	must(charge.Submit(ctx, key("cancelled"), request))
	must(charge.Cancel(ctx, key("cancelled")))
	must(charge.Cancel(ctx, key("tombstone")))
	plain.post(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/orders/7")
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write([]byte("order 7 \x00\xff"))
	})

	for _, name := range []string{"in-flight", "preparing"} {
		go do(plain, "card", key(name), enginetest.Succeed)
		<-held
	}
	return encrypted
}

// dump returns a SQLite database's file, or the SQL that rebuilds a PostgreSQL one.
func dump(t *testing.T, db *testdb.Database, store engine.Store) []byte {
	// An upgrade is no restore, so the copy must not remember where it was.
	const forget = "UPDATE sekali_schema SET recovery = ''"
	if file, ok := store.(*sqlite.Store); ok {
		must(file.DB().ExecContext(t.Context(), forget))
		check(t, file.Scrub(t.Context())) // Nothing is left in the write-ahead log.
		return must(os.ReadFile(db.Source))
	}
	pool := must(sql.Open("pgx", db.Source))
	defer pool.Close()
	must(pool.ExecContext(t.Context(), forget))
	lines := []string{strings.Join(sources("postgres"), "") + rowsFollow + "DELETE FROM sekali_schema;"}
	for _, table := range column(t, pool, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1 DESC") {
		lines = append(lines, column(t, pool, fmt.Sprintf(`
			SELECT (
				SELECT format('INSERT INTO %[1]s (%%s) VALUES (%%s);',
					string_agg(name, ', ' ORDER BY n), string_agg(quote_nullable(value), ', ' ORDER BY n))
				FROM json_each_text(row_to_json(t)) WITH ORDINALITY AS c (name, value, n)
			) FROM %[1]s t ORDER BY 1`, table))...)
	}
	return []byte(strings.Join(lines, "\n") + "\n")
}

// rowsFollow parts the schema in a PostgreSQL dump from its rows.
const rowsFollow = "\n-- The rows.\n"
