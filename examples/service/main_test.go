//go:build unix

package main

import (
	"bufio"
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/internal/testdb"
)

// The test's binary is the service too.
func TestMain(m *testing.M) {
	if os.Getenv("SEKALI_EXAMPLE_SERVICE") != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestTheGoKindIsServedAndItsHookRuns(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		fake := bank.Start(restfake.Config{})
		defer fake.Close()
		text, err := os.ReadFile("sekali.yaml")
		must(err)
		config := filepath.Join(t.TempDir(), "sekali.yaml")
		text = []byte(strings.NewReplacer("sekali.db", strconv.Quote(db.Source), ":8080", ":0").Replace(string(text)))
		must(os.WriteFile(config, text, 0o600))
		self, err := os.Executable()
		must(err)

		service := exec.CommandContext(t.Context(), self, "serve", "--config", config)
		service.Env = append(os.Environ(), "SEKALI_EXAMPLE_SERVICE=1", "SHOP_TOKEN=secret", "BANK_URL="+fake.URL)
		stderr, err := service.StderrPipe()
		must(err)
		must(service.Start())
		log := bufio.NewReader(stderr)
		line, _ := log.ReadBytes('\n')
		var listening struct{ Address string }
		if json.Unmarshal(line, &listening) != nil {
			t.Fatalf("the log starts with %s", line)
		}

		fake.FailCalls(restfake.DropAnswer)
		for range 2 {
			req, err := http.NewRequest(http.MethodPost, "http://"+listening.Address+"/v1/charge", strings.NewReader(`{"amount":2500,"currency":"usd"}`))
			must(err)
			req.Header = http.Header{"Authorization": {"Bearer secret"}, "Idempotency-Key": {"pay-1"}, "Content-Type": {"application/json"}}
			res, err := http.DefaultClient.Do(req)
			must(err)
			if res.Body.Close(); res.StatusCode != http.StatusOK {
				t.Errorf("status = %d", res.StatusCode)
			}
		}
		must(service.Process.Signal(syscall.SIGTERM))
		_, _ = io.Copy(t.Output(), log)
		must(service.Wait())

		tables, err := sql.Open(map[bool]string{true: "pgx", false: "sqlite"}[db.Postgres], db.Source)
		must(err)
		defer tables.Close()
		var paid int
		must(tables.QueryRow("SELECT sum(amount) FROM receipts WHERE status = 'committed'").Scan(&paid))
		if ledger := fake.Summary(); paid != 2500 || ledger.Requests != 1 || ledger.Movements != 1 {
			t.Errorf("the receipts add up to %d, and the ledger is %+v", paid, ledger)
		}
	})
}
