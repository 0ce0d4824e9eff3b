//go:build linux

package cli

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

// It measures, so it runs only when asked. docs/deploying.md has its figures.
func TestTenThousandConcurrentRequestsFitTheBudget(t *testing.T) {
	if os.Getenv("SEKALI_TEST_LOAD") == "" {
		t.Skip("set SEKALI_TEST_LOAD=1, on an idle machine that allows 20,000 open files")
	}
	const requests, maxConnections, maxMegabytes = 10_000, 8, 500
	f := newFixture(t, testdb.Postgres(t))
	name := "load-" + rand.Text()
	watcher, err := pgx.Connect(t.Context(), f.db.Source)
	must(f, err)
	defer watcher.Close(context.Background())
	f.db = &testdb.Database{Source: f.db.Source + "&application_name=" + name, Postgres: true}

	var calls, open gauge
	f.fake = restfake.New(restfake.Config{Latency: 200 * time.Millisecond})
	f.url = f.host(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.add(1)
		defer calls.add(-1)
		f.fake.ServeHTTP(w, r)
	}))
	f.configure()
	f.extend(clients+"    kinds: [charge]\nmax_requests: %d", requests)
	s := f.startServer()

	conns := make([]net.Conn, requests)
	for i := range conns {
		conns[i], err = net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		must(f, err)
		defer conns[i].Close()
	}
	// The server waits for each body's last byte, so all are open before any is answered.
	for i, conn := range conns {
		body := charge(i + 1)
		_, err := fmt.Fprintf(conn, "POST /v1/charge HTTP/1.1\r\nHost: sekali\r\nAuthorization: Bearer shop-token\r\nIdempotency-Key: %d\r\n"+
			"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", i, len(body), strings.TrimSuffix(body, "}"))
		must(f, err)
	}
	var (
		callers sync.WaitGroup
		paid    atomic.Int64
		began   = time.Now()
	)
	for _, conn := range conns {
		_, err := conn.Write([]byte("}"))
		must(f, err)
		callers.Go(func() {
			open.add(1)
			defer open.add(-1)
			if res, err := http.ReadResponse(bufio.NewReaderSize(conn, 512), nil); err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK {
				paid.Add(1)
			}
		})
	}
	callers.Wait()
	took := time.Since(began)

	// The store keeps an idle connection for half an hour, so these are all that it opened.
	var connections int
	must(f, watcher.QueryRow(t.Context(), "SELECT count(*) FROM pg_stat_activity WHERE application_name = $1", name).Scan(&connections))
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	must(f, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	kibibytes, err := strconv.Atoi(strings.Fields(peak)[0])
	must(f, err)
	megabytes := kibibytes * 1024 / 1e6
	t.Logf("%d paid in %s; at most %d whole requests unanswered, %d calls at the provider, %d database connections and %d MB resident",
		paid.Load(), took.Round(time.Millisecond), open.peak, calls.peak, connections, megabytes)
	if paid.Load() != requests || connections > maxConnections || megabytes >= maxMegabytes {
		t.Errorf("want %d paid, on at most %d connections and under %d MB; the log starts:\n%.2000s", requests, maxConnections, maxMegabytes, s.command)
	}
	s.stop()
	f.wantLedger(requests, requests)
}

type gauge struct {
	mu        sync.Mutex
	now, peak int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.peak = max(g.peak, g.now)
}
