package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// fixture is a user's directory, with a config for a fake provider.
type fixture struct {
	*testing.T
	db     *testdb.Database
	dir    string
	config string
	url    string
	fake   *restfake.Provider
	stdin  io.Reader
	own    Program
}

// each runs test on both stores.
func each(t *testing.T, test func(*fixture)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) { test(newFixture(t, db)) })
}

func newFixture(t *testing.T, db *testdb.Database) *fixture {
	f := &fixture{T: t, db: db, dir: t.TempDir()}
	f.serve(restfake.Config{})
	return f
}

// serve starts a new provider, and points the config at it.
func (f *fixture) serve(config restfake.Config) {
	f.fake = restfake.New(config)
	server := httptest.NewServer(f.fake)
	f.Cleanup(server.Close)
	f.Cleanup(f.fake.Release)
	f.url = server.URL
	f.configure()
}

// configure writes the config. The lines override the kind's settings.
func (f *fixture) configure(lines ...string) {
	f.config = f.write("sekali.yaml", fmt.Sprintf(`database: %q
reconcile: {schedule: "@every 20ms"}
kinds:
  charge:
    <<:
      adapter: rest
      retention: forever
      backoff: {min: 5ms, max: 20ms}
      call: {url: "%[2]s/charges", no_effect: [429]}
      lookup: {url: "%[2]s/charges/{reference}", absent: {field: error, values: [not found]}}
      status: {field: status, succeeded: [paid], declined: [declined], pending: [pending]}
      id_field: id
      match: [amount]
    %s
`, f.db.Source, f.url, strings.Join(lines, "\n    ")))
}

// extend adds to the config, which ends among its kinds.
func (f *fixture) extend(format string, args ...any) {
	f.Helper()
	text, err := os.ReadFile(f.config)
	if err != nil {
		f.Fatal(err)
	}
	f.write("sekali.yaml", string(text)+fmt.Sprintf(format, args...)+"\n")
}

// clients are the config's lines for a gateway on a free port. Shop's kinds come next.
const clients = `listen: 127.0.0.1:0
clients:
  - {scope: rival, token: rival-token, kinds: [charge]}
  - scope: shop
    token: shop-token
`

func (f *fixture) write(name, text string) string {
	f.Helper()
	path := filepath.Join(f.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		f.Fatal(err)
	}
	return path
}

// payment is a line of a file. simulate is "paid", "declined" or "pending".
func payment(n int, simulate string) string {
	request := fmt.Sprintf(`"amount":%d,"card":"%s"`, n, cardNumber)
	if simulate != "paid" {
		request += fmt.Sprintf(`,"simulate":%q`, simulate)
	}
	return fmt.Sprintf(`{"key":"pay-%d","subject":"order:%[1]d","request":{%s}}`+"\n", n, request)
}

// cardNumber is in every request, and must be in no error or log.
const cardNumber = "4242-private"

func payments(count int) string {
	var text strings.Builder
	for n := 1; n <= count; n++ {
		text.WriteString(payment(n, "paid"))
	}
	return text.String()
}

// output is a stream that a test can wait on.
type output struct {
	mu      sync.Mutex
	text    bytes.Buffer
	changed chan struct{}
}

func newOutput() *output { return &output{changed: make(chan struct{}, 1)} }

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.changed <- struct{}{}:
	default:
	}
	return o.text.Write(text)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// command is a command that has been started.
type command struct {
	f              *fixture
	stdout, stderr *output
	interrupt      func()
	done           chan struct{}
	code           int
}

func (f *fixture) newCommand() *command {
	return &command{f: f, stdout: newOutput(), stderr: newOutput(), done: make(chan struct{})}
}

func (f *fixture) start(args ...string) *command {
	ctx, stop := context.WithCancelCause(f.Context())
	c := f.newCommand()
	c.interrupt = func() { stop(errInterrupted) }
	p := &program{Program: f.own, stdin: f.stdin, stdout: c.stdout, stderr: c.stderr}
	args = append(args, "--config", f.config)
	go func() {
		defer close(c.done)
		c.code = p.execute(ctx, args)
	}()
	return c
}

func (f *fixture) sekali(code int, args ...string) *command {
	f.Helper()
	return f.start(args...).exits(code)
}

func (f *fixture) runArgs(file string, flags ...string) []string {
	return append([]string{"run", "charge", f.write("payments.jsonl", file), "--scope", "shop"}, flags...)
}

func (f *fixture) run(code int, file string, flags ...string) summary {
	f.Helper()
	return f.sekali(code, f.runArgs(file, append(flags, "--json")...)...).summary()
}

func (c *command) String() string { return c.stdout.String() + c.stderr.String() }

func (c *command) exits(code int) *command {
	c.f.Helper()
	if <-c.done; c.code != code {
		c.f.Fatalf("exit code %d, want %d:\n%s", c.code, code, c)
	}
	if strings.Contains(c.stderr.String(), cardNumber) {
		c.f.Errorf("a payload is on standard error:\n%s", c)
	}
	return c
}

// logs waits until standard error has text.
func (c *command) logs(text string) {
	c.f.Helper()
	for !strings.Contains(c.stderr.String(), text) {
		select {
		case <-c.stderr.changed:
		case <-c.done:
			c.says(text)
			return
		}
	}
}

// says requires each text in the output, however that is aligned.
func (c *command) says(texts ...string) *command {
	c.f.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(c.String()), " "), text) {
			c.f.Fatalf("the output lacks %q:\n%s", text, c)
		}
	}
	return c
}

// wantAligned requires the first cell with this text to stand under its heading.
func wantAligned(f *fixture, c *command, heading, cell string) {
	f.Helper()
	column := func(text string) int {
		before, _, _ := strings.Cut(c.String(), "  "+text)
		return len(before) - strings.LastIndexByte(before, '\n')
	}
	if c.says(heading, cell); column(heading) != column(cell) {
		f.Errorf("%q does not stand under %q:\n%s", cell, heading, c)
	}
}

type summary struct {
	Operations, Repeats, Committed, Declined, Cancelled, Replayed, Unsettled, Unreached int

	Stopped string
	Lines   []struct {
		Line                    int
		Key, ID, Status, Reason string
	} `json:"unsettled_lines"`
}

func (c *command) summary() summary { c.f.Helper(); return decode[summary](c.f, c.stdout.String()) }

// statuses spells the unsettled lines, such as "2:pending 5:unknown".
func (s summary) statuses() string {
	var all []string
	for _, l := range s.Lines {
		all = append(all, fmt.Sprint(l.Line, ":", l.Status))
	}
	return strings.Join(all, " ")
}

type op struct {
	ID, Reference, Key, State, Detail, Review string
	ProviderID                                string `json:"provider_id"`
	Attempt, Version                          int
	Request, Result                           json.RawMessage
	Next                                      []struct{ Work string }
}

func decode[T any](f *fixture, text string) (value T) {
	f.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		f.Fatalf("%v:\n%s", err, text)
	}
	return value
}

// list returns the operations by key.
func (f *fixture) list(filters ...string) map[string]op {
	f.Helper()
	ops := map[string]op{}
	for line := range strings.Lines(f.sekali(exitOK, append([]string{"ops", "list", "--json"}, filters...)...).stdout.String()) {
		o := decode[op](f, line)
		ops[o.Key] = o
	}
	return ops
}

func (f *fixture) show(id string) op {
	f.Helper()
	return decode[op](f, f.sekali(exitOK, "ops", "show", id, "--json").stdout.String())
}

// wantLedger requires that so many requests reached the provider, and moved money.
func (f *fixture) wantLedger(requests, movements int) {
	f.Helper()
	if got := f.fake.Summary(); got.Requests != requests || got.Movements != movements || got.SentTwice != 0 {
		f.Fatalf("ledger = %+v, want %d requests and %d movements", got, requests, movements)
	}
}

func want[T comparable](f *fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

// holdCalls starts a provider that reports each charge, and answers it once released.
func (f *fixture) holdCalls() (charged <-chan struct{}, release func()) {
	reached, released := make(chan struct{}, 1000), make(chan struct{})
	f.serve(restfake.Config{AfterCharge: func(restfake.Entry) { reached <- struct{}{}; <-released }})
	release = sync.OnceFunc(func() { close(released) })
	f.Cleanup(release)
	return reached, release
}

func (f *fixture) host(handler http.Handler) string {
	server := httptest.NewServer(handler)
	f.Cleanup(server.Close)
	return server.URL
}

func must(f *fixture, err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// await returns once a condition holds.
func (f *fixture) await(condition func() bool) {
	f.Helper()
	for giveUp := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(giveUp) {
			f.Fatalf("the wait never ended; the operations are:\n%s", f.sekali(exitOK, "ops", "list"))
		}
	}
}

// passDeadlines waits until no call can be on its way any more.
func (f *fixture) passDeadlines() {
	f.Helper()
	e := f.application()
	f.await(func() bool {
		page, err := e.Find(f.Context(), engine.Filter{Limit: 1000})
		must(f, err)
		return !slices.ContainsFunc(page.Records, func(r *operation.Record) bool { return page.Now.Before(r.Deadline) })
	})
}
