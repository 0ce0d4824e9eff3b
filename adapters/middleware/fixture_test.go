package middleware_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// fixture is one process of an application, with a table of orders.
type fixture struct {
	*enginetest.Env
	t    *testing.T
	db   *sql.DB
	mode middleware.Mode
	url  string
	runs *atomic.Int64 // How often a handler ran, in any process.
}

func eachStore(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, store := range []string{"sqlite", "postgres"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			var config enginetest.Config
			if store == "postgres" {
				config.PostgresURL = testdb.Server(t)
			}
			f := newFixture(t, enginetest.New(t, config), new(atomic.Int64))
			if _, err := f.db.ExecContext(t.Context(), "CREATE TABLE orders (name text)"); err != nil {
				t.Fatal(err)
			}
			test(t, f)
		})
	}
}

func eachMode(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, mode := range map[string]func(*fixture) middleware.Mode{
		"once":      func(*fixture) middleware.Mode { return middleware.Once() },
		"resumable": func(*fixture) middleware.Mode { return middleware.Resumable() },
		"tx":        (*fixture).inTx,
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				f.mode = mode(f)
				test(t, f)
			})
		})
	}
}

func newFixture(t *testing.T, env *enginetest.Env, runs *atomic.Int64) *fixture {
	f := &fixture{Env: env, t: t, runs: runs}
	if store, ok := env.Store.(*sqlite.Store); ok {
		f.db = store.DB()
		return f
	}
	db, err := sql.Open("pgx", env.Database)
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxOpenConns(4)
	t.Cleanup(func() { db.Close() })
	f.db = db
	return f
}

func (f *fixture) another() *fixture { return newFixture(f.t, f.Another(), f.runs) }

func (f *fixture) inTx() middleware.Mode {
	if store, ok := f.Store.(*sqlite.Store); ok {
		return middleware.InTx(store.Transact, sqlite.Tx)
	}
	return middleware.InTx(postgres.SQLTransact(f.db), postgres.SQLTx)
}

// wrap returns the middleware, whose scope is by default "shop" or the Shop header.
func (f *fixture) wrap(config middleware.Config) func(http.Handler) http.Handler {
	f.t.Helper()
	config.Mode = f.mode
	config.Logger = slog.New(slog.NewTextHandler(f.t.Output(), nil))
	config.Scope = func(r *http.Request) string {
		if shop, ok := r.Header["Shop"]; ok {
			return shop[0]
		}
		return "shop"
	}
	wrap, err := middleware.New(f.Engine, config)
	if err != nil {
		f.t.Fatal(err)
	}
	return wrap
}

func (f *fixture) counted(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f.runs.Add(1)
		handler(w, r)
	}
}

func (f *fixture) listen(handler http.Handler) {
	server := httptest.NewServer(handler)
	f.t.Cleanup(server.Close)
	f.url = server.URL
}

func (f *fixture) serve(config middleware.Config, handler http.HandlerFunc) {
	f.t.Helper()
	f.listen(f.wrap(config)(f.counted(handler)))
}

// echo answers 201 with the request's body and the number of the run.
func (f *fixture) echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintf(w, "run %d: %s", f.runs.Load(), body)
}

// answer is a response, read whole.
type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// client neither retries, nor follows a redirect, nor decodes.
var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// post sends JSON to /orders. headers are pairs of a name and a value.
func (f *fixture) post(key, body string, headers ...string) answer {
	f.t.Helper()
	return f.send(f.request(http.MethodPost, "/orders", key, body, headers...))
}

func (f *fixture) request(method, target, key, body string, headers ...string) *http.Request {
	f.t.Helper()
	r, err := http.NewRequestWithContext(f.t.Context(), method, f.url+target, strings.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Idempotency-Key", key)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

// send gives status 0 for a broken connection.
func (f *fixture) send(r *http.Request) answer {
	resp, err := client.Do(r)
	if err != nil {
		return answer{t: f.t, body: err.Error()}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return answer{t: f.t, body: err.Error()}
	}
	return answer{f.t, resp.StatusCode, resp.Header, string(body)}
}

// start posts {} under the key k, in the background.
func (f *fixture) start() <-chan answer {
	r, done := f.request(http.MethodPost, "/orders", "k", "{}"), make(chan answer, 1)
	go func() { done <- f.send(r) }()
	return done
}

func (a answer) replayed() bool { return a.header.Get("Idempotent-Replayed") == "true" }

func (a answer) wantFirst(status int) answer {
	a.t.Helper()
	if a.status != status || a.replayed() {
		a.t.Fatalf("got %d, replayed %t: %.200s; want a first %d", a.status, a.replayed(), a.body, status)
	}
	return a
}

func (a answer) wantReplayOf(first answer) answer {
	a.t.Helper()
	if a.status != first.status || a.body != first.body || !a.replayed() {
		a.t.Fatalf("got %d, replayed %t: %.200q; want a replay of %d: %.200q", a.status, a.replayed(), a.body, first.status, first.body)
	}
	return a
}

func (a answer) wantProblem(status int, code string, retry bool) answer {
	a.t.Helper()
	var problem struct {
		Type, Title, Code string
		Status            int
		Retry             bool
	}
	err := json.Unmarshal([]byte(a.body), &problem)
	if err != nil || a.status != status || a.header.Get("Content-Type") != "application/problem+json" ||
		problem.Status != status || problem.Code != code || problem.Title == "" || !strings.HasSuffix(problem.Type, "#"+code) ||
		problem.Retry != retry || (a.header.Get("Retry-After") != "") != retry {
		a.t.Fatalf("got %d %v: %.300s; want the problem %d %s, retry %t", a.status, a.header, a.body, status, code, retry)
	}
	return a
}

func (f *fixture) wantRuns(want int64) {
	f.t.Helper()
	if got := f.runs.Load(); got != want {
		f.t.Fatalf("the handler ran %d times, want %d", got, want)
	}
}

func (f *fixture) wantRecords(want int) (records []*operation.Record) {
	f.t.Helper()
	for record, err := range f.Engine.List(f.t.Context(), engine.Filter{}) {
		if err != nil {
			f.t.Fatal(err)
		}
		records = append(records, record)
	}
	if len(records) != want {
		f.t.Fatalf("%d records are stored, want %d", len(records), want)
	}
	return records
}

// barrier holds a handler until it is opened.
type barrier struct{ reached, opened chan struct{} }

func newBarrier() barrier { return barrier{make(chan struct{}, 100), make(chan struct{})} }

func (g barrier) pass(t *testing.T) {
	g.reached <- struct{}{}
	select {
	case <-g.opened:
	case <-t.Context().Done():
	}
}
