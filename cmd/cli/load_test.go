//go:build linux

package cli

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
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
	megabytes := s.peakMegabytes()
	t.Logf("%d paid in %s; at most %d whole requests unanswered, %d calls at the provider, %d database connections and %d MB resident",
		paid.Load(), took.Round(time.Millisecond), open.peak, calls.peak, connections, megabytes)
	if paid.Load() != requests || connections > maxConnections || megabytes >= maxMegabytes {
		t.Errorf("want %d paid, on at most %d connections and under %d MB; the log starts:\n%.2000s", requests, maxConnections, maxMegabytes, s.command)
	}
	s.stop()
	f.wantLedger(requests, requests)
}

// peakMegabytes returns the most memory that the server has had resident.
func (s *server) peakMegabytes() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	must(s.f, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	kibibytes, err := strconv.Atoi(strings.Fields(peak)[0])
	must(s.f, err)
	return kibibytes * 1024 / 1e6
}

// It measures too. docs/scaling.md has its figures.
func TestLargePayloadsFitTheBudget(t *testing.T) {
	if os.Getenv("SEKALI_TEST_LOAD") == "" {
		t.Skip("set SEKALI_TEST_LOAD=1")
	}
	const operations, maxMegabytes = 700, 400
	padding := strings.Repeat("x", 1_000_000)
	for name, test := range map[string]func(*fixture, *atomic.Int64) *server{
		"answers": func(f *fixture, _ *atomic.Int64) *server {
			f.extend(clients + "    kinds: [charge]")
			s := f.startServer()
			s.postAll(operations, http.StatusOK, `{"amount":1}`)
			s.postAll(operations, http.StatusOK, `{"amount":1}`) // The replays.
			return s
		},
		"queued": func(f *fixture, calls *atomic.Int64) *server {
			f.configure("limit: {per_second: 0.001}")
			f.extend(clients + "    kinds: [charge]")
			s := f.startServer()
			s.postAll(operations, http.StatusAccepted, `{"amount":1,"note":"`+padding+`"}`, "Prefer", "respond-async")
			f.Logf("%d MB resident while they were queued", s.peakMegabytes())
			want(f, "under the budget", s.peakMegabytes() < maxMegabytes, true)
			s.stop()
			f.configure()
			f.extend(clients + "    kinds: [charge]")
			s = f.startServer()
			for calls.Load() < operations && f.Context().Err() == nil {
				time.Sleep(100 * time.Millisecond)
			}
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.Database) {
				f := newFixture(t, db)
				var calls atomic.Int64
				f.url = f.host(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodGet && name == "queued" {
						http.Error(w, `{"error":"not found"}`, http.StatusNotFound)
						return
					}
					if _, _ = io.Copy(io.Discard, r.Body); r.Method == http.MethodPost {
						calls.Add(1)
						time.Sleep(200 * time.Millisecond)
					}
					_, _ = io.WriteString(w, `{"status":"paid","amount":1,"id":"1","note":"`)
					if name == "answers" {
						_, _ = io.WriteString(w, padding)
					}
					_, _ = io.WriteString(w, `"}`)
				}))
				f.configure()
				began := time.Now()
				s := test(f, &calls)
				megabytes := s.peakMegabytes()
				t.Logf("%d calls in %s; at most %d MB resident", calls.Load(), time.Since(began).Round(time.Second), megabytes)
				s.stop()
				if calls.Load() != operations || megabytes >= maxMegabytes {
					t.Errorf("want %d calls and under %d MB", operations, maxMegabytes)
				}
			})
		})
	}
}

// postAll posts so many keys at once, each until it gets the status.
func (s *server) postAll(keys, status int, body string, headers ...string) {
	var (
		callers sync.WaitGroup
		retries atomic.Int64
	)
	for i := range keys {
		callers.Go(func() {
			for s.f.Context().Err() == nil {
				if a, _ := s.try(http.MethodPost, "/v1/charge", body, append([]string{"Idempotency-Key", strconv.Itoa(i)}, headers...)...); a.status == status {
					return
				}
				retries.Add(1)
				time.Sleep(time.Second)
			}
		})
	}
	callers.Wait()
	s.f.Logf("%d requests had to be sent again", retries.Load())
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
