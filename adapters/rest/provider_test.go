package rest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	reference = "0123456789abcdef0123456789abcdef-a1b2c3"
	payment   = `{"amount":500,"currency":"USD"}`
	secret    = "s3cret"
)

type outcome = engine.Outcome[json.RawMessage]

func config(url string) rest.Config {
	return rest.Config{
		Call: rest.Call{URL: url + "/charges", Headers: map[string]string{"Authorization": "Bearer " + secret}},
		Lookup: rest.Lookup{
			URL:    url + "/charges/{reference}",
			Absent: rest.Absent{Field: "error", Values: []string{"not found"}},
		},
		Status:  rest.Status{Field: "status", Succeeded: []string{"paid"}, Declined: []string{"declined"}, Pending: []string{"pending"}},
		IDField: "id",
		Match:   []string{"amount", "currency"},
	}
}

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func build(t testing.TB, cfg rest.Config) *rest.Provider {
	t.Helper()
	p, err := rest.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func withFake(t testing.TB, cfg restfake.Config) (*rest.Provider, *restfake.Provider) {
	cfg.Token = secret
	fake := restfake.New(cfg)
	return build(t, config(serve(t, fake))), fake
}

func attempt(reference, request string) engine.Attempt[json.RawMessage] {
	return engine.Attempt[json.RawMessage]{Reference: reference, Request: json.RawMessage(request)}
}

// expect runs a call or a lookup, and checks its verdict and that its reason is fit to log.
func expect(t *testing.T, step func(context.Context, engine.Attempt[json.RawMessage]) (outcome, error), request string, want operation.Verdict) outcome {
	t.Helper()
	out, err := step(t.Context(), attempt(reference, request))
	if err != nil || out.Verdict != want {
		t.Errorf("got %v (%s), %v, want %v", out.Verdict, out.Reason, err, want)
	}
	if out.Reason == "" || strings.Contains(out.Reason, secret) || strings.Contains(out.Reason, "127.0.0.1") {
		t.Errorf("reason = %q", out.Reason)
	}
	return out
}

func TestEveryFaultIsSentOnceAndLookedUp(t *testing.T) {
	for fault, movements := range map[restfake.Fault]int{
		restfake.DropRequest: 0, restfake.ErrorBefore: 0, restfake.RateLimit: 0, restfake.Hold: 0,
		restfake.DropAnswer: 1, restfake.ErrorAfter: 1, restfake.Conflict: 1, restfake.Truncate: 1, restfake.BadGateway: 1,
	} {
		t.Run(string(fault), func(t *testing.T) {
			p, fake := withFake(t, restfake.Config{})
			expect(t, p.Lookup, payment, operation.Absent) // The call reuses this connection.
			fake.FailCalls(fault)
			expect(t, p.Call, payment, operation.Unknown)
			expect(t, p.Lookup, payment, []operation.Verdict{operation.Absent, operation.Succeeded}[movements])
			if e := fake.Entry(reference); e.Requests != 1 || e.Movements != movements {
				t.Errorf("%d requests and %d movements, want 1 and %d", e.Requests, e.Movements, movements)
			}
		})
	}
}

func TestCallAndLookupAgreeWithTheLedger(t *testing.T) {
	for simulate, want := range map[string]operation.Verdict{"": operation.Succeeded, "declined": operation.Declined, "pending": operation.Pending} {
		p, fake := withFake(t, restfake.Config{})
		request := fmt.Sprintf(`{"amount":5.50,"currency":"USD","simulate":%q}`, simulate)
		called, found := expect(t, p.Call, request, want), expect(t, p.Lookup, request, want)
		if id := fake.Entry(reference).ID; id == "" || called.ProviderID != id || found.ProviderID != id {
			t.Errorf("ids %q and %q, want %q", called.ProviderID, found.ProviderID, id)
		}
		if err := p.Match(json.RawMessage(request), found.Value); err != nil {
			t.Error(err)
		}
	}
}

func TestCallThatIsAbandonedAfterTheChargeIsUnknown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p, fake := withFake(t, restfake.Config{AfterCharge: func(restfake.Entry) { cancel() }})
	fake.FailCalls(restfake.Hang)
	if out, _ := p.Call(ctx, attempt(reference, payment)); out.Verdict != operation.Unknown {
		t.Errorf("got %v (%s), want unknown", out.Verdict, out.Reason)
	}
	expect(t, p.Lookup, payment, operation.Succeeded)
}

func TestCallThatNeverLeftHasNoEffect(t *testing.T) {
	fake := restfake.New(restfake.Config{})
	cfg := config(serve(t, fake))
	cfg.Call.URL += "?key=" + secret
	var up atomic.Bool
	cfg.HTTP.Dial = func(_ context.Context, network, address string) (net.Conn, error) {
		if !up.Load() {
			return nil, fmt.Errorf("no route to %s", address)
		}
		return net.Dial(network, address)
	}
	p := build(t, cfg)
	expect(t, p.Call, payment, operation.NoEffect)
	expect(t, p.Lookup, payment, operation.Unknown)

	up.Store(true)
	expect(t, p.Call, `{"currency":"USD"}`, operation.NoEffect)
	expect(t, p.Call, payment, operation.Succeeded)
	if got := fake.Summary().Requests; got != 1 {
		t.Errorf("%d requests, want 1", got)
	}
}

func TestRateLimitAsksForAWait(t *testing.T) {
	for header, want := range map[string]time.Duration{"": time.Second, "30": 30 * time.Second} {
		cfg := config(serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		})))
		unlisted := build(t, cfg)
		cfg.Call.NoEffect = []int{429}
		listed := build(t, cfg)
		for _, out := range []outcome{
			expect(t, unlisted.Call, payment, operation.Unknown),
			expect(t, listed.Call, payment, operation.NoEffect),
			expect(t, listed.Lookup, payment, operation.Unknown),
		} {
			if out.RetryAfter != want {
				t.Errorf("RetryAfter = %v, want %v", out.RetryAfter, want)
			}
		}
	}
}

type received struct {
	*http.Request
	body string
}

// recorder answers every request with a success, and hands it over.
func recorder(t *testing.T) (string, <-chan received) {
	requests := make(chan received, 1)
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- received{r, string(body)}
		_, _ = io.WriteString(w, `{"status":"paid","amount":500,"currency":"USD"}`)
	})), requests
}

func TestCallPostsTheRequestUnderItsReference(t *testing.T) {
	url, requests := recorder(t)
	const request = ` {"currency": "USD", "amount": 5.00e2, "note": "<\u00e9>"} `
	expect(t, build(t, config(url)).Call, request, operation.Succeeded)
	r := <-requests
	got := []string{r.Method, r.RequestURI, r.body, r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization"), r.Header.Get("Content-Type")}
	want := []string{"POST", "/charges", request, reference, "Bearer " + secret, "application/json"}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReferenceStaysTextInTheLookupURL(t *testing.T) {
	url, requests := recorder(t)
	cfg := config(url)
	cfg.Lookup.URL = url + "/a%2Fb/{reference}/status?ref={reference}&x=1"
	_, _ = build(t, cfg).Lookup(t.Context(), attempt("a/b c&d?#+", payment))
	const want = "/a%2Fb/a%2Fb%20c&d%3F%23+/status?ref=a%2Fb+c%26d%3F%23%2B&x=1"
	if r := <-requests; r.Method != http.MethodGet || r.RequestURI != want || r.Header.Get("Idempotency-Key") != "" {
		t.Errorf("got %s %s with %v, want GET %s", r.Method, r.RequestURI, r.Header, want)
	}
}

func TestLookupInheritsHeadersOnlyWithinTheOrigin(t *testing.T) {
	url, requests := recorder(t)
	for _, c := range []struct {
		name, call, lookup string
		own                map[string]string
		inherits           bool
	}{
		{"same origin", "http://localhost:81", "http://localhost:81", nil, true},
		{"spelt differently", "http://LOCALHOST:80", "http://localhost", nil, true},
		{"its own headers", "http://localhost", "http://localhost", map[string]string{"X-Key": "k"}, false},
		{"another port", "http://localhost:81", "http://localhost:82", nil, false},
		{"another host", "http://127.0.0.1", "http://localhost", nil, false},
		{"another scheme", "https://localhost:81", "http://localhost:81", nil, false},
	} {
		cfg := config(c.call)
		cfg.Lookup.URL, cfg.Lookup.Headers = c.lookup+"/{reference}", c.own
		cfg.HTTP.Dial = func(_ context.Context, network, _ string) (net.Conn, error) {
			return net.Dial(network, strings.TrimPrefix(url, "http://"))
		}
		expect(t, build(t, cfg).Lookup, payment, operation.Succeeded)
		if h := (<-requests).Header; (h.Get("Authorization") != "") != c.inherits || h.Get("X-Key") != c.own["X-Key"] {
			t.Errorf("%s: headers = %v", c.name, h)
		}
	}
}

// BenchmarkCall has 256 callers, and the fake in the same process.
func BenchmarkCall(b *testing.B) {
	p, fake := withFake(b, restfake.Config{})
	var next atomic.Int64
	var callers sync.WaitGroup
	b.ResetTimer()
	for range 256 {
		callers.Go(func() {
			for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
				if out, _ := p.Call(b.Context(), attempt(fmt.Sprint(n), payment)); out.Verdict != operation.Succeeded {
					b.Error(out.Reason)
				}
			}
		})
	}
	callers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
	b.StopTimer()
	if got := fake.Summary().Movements; got != b.N {
		b.Errorf("%d movements, want %d", got, b.N)
	}
}
