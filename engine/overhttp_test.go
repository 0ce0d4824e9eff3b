package engine_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var httpCharge = json.RawMessage(`{"amount":500,"currency":"USD"}`)

// httpProvider is the fake provider on a loopback socket.
type httpProvider struct {
	*restfake.Provider
	server *httptest.Server
	// These, if set, replace the HTTP status of each answer.
	callStatus, lookupStatus atomic.Int64
}

type restatus struct {
	http.ResponseWriter
	status int
}

func (w restatus) WriteHeader(int) { w.ResponseWriter.WriteHeader(w.status) }

func newHTTPProvider(t *testing.T, config restfake.Config) *httpProvider {
	p := &httpProvider{Provider: restfake.New(config)}
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := p.lookupStatus.Load()
		if r.Method == http.MethodPost {
			status = p.callStatus.Load()
		}
		if status != 0 {
			w = restatus{w, int(status)}
		}
		p.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { p.Release(); p.server.Close() })
	return p
}

func (p *httpProvider) register(f *fixture, kind rawJSONKind) *engine.Handle[json.RawMessage, json.RawMessage] {
	f.t.Helper()
	provider, err := rest.New(rest.Config{
		Call:   rest.Call{URL: p.server.URL + "/charges"},
		Lookup: rest.Lookup{URL: p.server.URL + "/charges/{reference}", Absent: rest.Absent{Field: "error", Values: []string{"not found"}}},
		Status: rest.Status{Field: "status", Succeeded: []string{"paid"}, Declined: []string{"declined"}, Pending: []string{"pending"}},
		Match:  []string{"amount", "currency"}, IDField: "id",
	})
	wantErr(f.t, err, nil)
	kind.Provider, kind.Retention = provider, 24*time.Hour
	if kind.Name == "" {
		kind.Name = "charge"
	}
	handle, err := engine.Register(f.Engine, kind)
	wantErr(f.t, err, nil)
	return handle
}

// wantOnce checks a key's status, and that one request came under its reference.
func (p *httpProvider) wantOnce(f *fixture, name string, status operation.Status, movements int) {
	f.t.Helper()
	entry := p.Entry(f.wantStatus(key(name), status).Reference())
	wantSame(f.t, name+": requests and movements", [2]int{entry.Requests, entry.Movements}, [2]int{1, movements})
}

func TestAnswerThatTimesOutIsSettledByALookup(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		p := newHTTPProvider(t, restfake.Config{})
		hurried := p.register(f.another(), rawJSONKind{Timeout: 2 * time.Second})
		p.FailCalls(restfake.Hang)
		p.lookupStatus.Store(http.StatusInternalServerError)
		for range 2 {
			wantTypedDo(t, hurried, "k", httpCharge, operation.ErrUnresolved)
			p.wantOnce(f, "k", operation.StatusUnknown, 1)
		}
		p.lookupStatus.Store(0)
		f.Advance(time.Minute)
		wantTypedDo(t, p.register(f, rawJSONKind{}), "k", httpCharge, nil)
		p.wantOnce(f, "k", operation.StatusCommitted, 1)
		wantSame(t, "references", p.Summary().References, 1)
	})
}

func TestUnclearHTTPAnswerIsNeverSentAgain(t *testing.T) {
	cases := []struct {
		name      string
		fault     restfake.Fault
		status    int64
		movements int
	}{
		{"a reused connection closes after the charge", restfake.DropAnswer, 0, 1},
		{"a reused connection closes with no charge", restfake.DropRequest, 0, 0},
		{"the body is cut off", restfake.Truncate, 0, 1},
		{"409", restfake.Conflict, 0, 1},
		{"500 after the charge", restfake.ErrorAfter, 0, 1},
		{"500 with no charge", restfake.ErrorBefore, 0, 0},
		{"502 after the charge", restfake.BadGateway, 0, 1},
		{"502 with no charge", restfake.ErrorBefore, 502, 0},
		{"504 after the charge", restfake.ErrorAfter, 504, 1},
		{"504 with no charge", restfake.ErrorBefore, 504, 0},
	}
	eachStore(t, func(t *testing.T, f *fixture) {
		p := newHTTPProvider(t, restfake.Config{})
		charge := p.register(f, rawJSONKind{})
		for _, c := range cases {
			p.callStatus.Store(0)
			wantTypedDo(t, charge, "warms the connection for "+c.name, httpCharge, nil)
			p.FailCalls(c.fault)
			p.callStatus.Store(c.status)
			p.lookupStatus.Store(http.StatusInternalServerError)
			for range 2 {
				res, err := charge.Do(t.Context(), key(c.name), httpCharge)
				wantErr(t, err, operation.ErrUnresolved)
				wantSame(t, "value", string(res.Value), "")
			}
			p.wantOnce(f, c.name, operation.StatusUnknown, c.movements)

			p.lookupStatus.Store(0)
			f.reconcileAfter(time.Minute)
			p.wantOnce(f, c.name, []operation.Status{operation.StatusUnknown, operation.StatusCommitted}[c.movements], c.movements)
		}
		wantSame(t, "requests", p.Summary().Requests, 2*len(cases))
	})
}

func TestDeclineWith402Or200IsReplayedByteForByte(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		p := newHTTPProvider(t, restfake.Config{})
		charge, declined := p.register(f, rawJSONKind{}), json.RawMessage(`{"amount":500,"currency":"USD","simulate":"declined"}`)
		for _, status := range []int64{402, 200} {
			p.callStatus.Store(status)
			first, firstErr := charge.Do(t.Context(), key(fmt.Sprint(status)), declined)
			second, secondErr := charge.Do(t.Context(), key(fmt.Sprint(status)), declined)
			wantErr(t, firstErr, operation.ErrDeclined)
			wantErr(t, secondErr, operation.ErrDeclined)
			wantSame(t, "has the provider's answer", strings.Contains(string(first.Value), `"declined"`), true)
			wantSame(t, "replay", fmt.Sprint(secondErr, string(second.Value)), fmt.Sprint(firstErr, string(first.Value)))
			p.wantOnce(f, fmt.Sprint(status), operation.StatusDeclined, 0)
		}
	})
}

func TestRefusedConnectionIsNoEffectAndTheKeyThenSucceeds(t *testing.T) {
	// It is not parallel, so that no other test's server takes the closed port.
	eachStoreInTurn(t, func(t *testing.T, f *fixture) {
		up, down := newHTTPProvider(t, restfake.Config{}), newHTTPProvider(t, restfake.Config{})
		down.server.Close()
		wantTypedDo(t, down.register(f.another(), rawJSONKind{}), "k", httpCharge, operation.ErrNoEffect)
		wantTypedDo(t, up.register(f, rawJSONKind{}), "k", httpCharge, nil)
		up.wantOnce(f, "k", operation.StatusCommitted, 1)
	})
}

func TestEveryKindIsLookedUpByTheReferenceThatItsCallCarried(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		p := newHTTPProvider(t, restfake.Config{})
		for i, name := range []string{"charge", "capture", "refund"} {
			p.FailCalls(restfake.DropAnswer)
			res, err := p.register(f, rawJSONKind{Name: name}).Do(t.Context(), key("order").Child(name), httpCharge)
			wantErr(t, err, nil)
			entry := p.Ledger()[i]
			wantSame(t, "reference", entry.Reference, res.Record.Reference())
			wantSame(t, "provider id", entry.ID, res.Record.ProviderID)
			wantSame(t, "requests and lookups", [2]int{entry.Requests, entry.Lookups}, [2]int{1, 1})
		}
	})
}

func TestErrorsOpenOneProvidersBreakerAndDeclinesDoNot(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		a, b := newHTTPProvider(t, restfake.Config{}), newHTTPProvider(t, restfake.Config{})
		failing := a.register(f, rawJSONKind{Name: "a", Breaker: engine.Breaker{Cooldown: time.Hour}})
		healthy := b.register(f, rawJSONKind{Name: "b"})
		for i := range 20 {
			wantTypedDo(t, failing, fmt.Sprint("declined ", i), []byte(`{"amount":5,"currency":"USD","simulate":"declined"}`), operation.ErrDeclined)
		}
		for i := range 20 {
			a.FailCalls(restfake.ErrorBefore)
			wantTypedDo(t, failing, fmt.Sprint("error ", i), httpCharge, []error{operation.ErrUnresolved, operation.ErrUnavailable}[i/10])
		}
		wantSame(t, "requests", a.Summary().Requests, 30)
		wantTypedDo(t, healthy, "k", httpCharge, nil)
		b.wantOnce(f, "k", operation.StatusCommitted, 1)
	})
}

func TestLookupThatFailsIsNoEvidenceAndIsRepeated(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		p := newHTTPProvider(t, restfake.Config{})
		kind := rawJSONKind{AbsentAfter: time.Second}
		p.FailCalls(restfake.DropAnswer)
		p.FailLookups(restfake.ErrorBefore)
		wantTypedDo(t, p.register(f, kind), "k", httpCharge, operation.ErrUnresolved)

		for i, status := range []int64{0, 401, 429, 500} {
			checking, hurried := f.another(), kind
			if p.lookupStatus.Store(status); status == 0 {
				p.FailLookups(restfake.Hang)
				hurried.Lookups.Timeout = 200 * time.Millisecond
			}
			p.register(checking, hurried)
			checking.reconcileAfter(5 * time.Minute)
			p.Heal()
			wantSame(t, "checks", f.wantStatus(key("k"), operation.StatusUnknown).Notes.Checks, i+2)
		}
		p.lookupStatus.Store(0)
		f.reconcileAfter(5 * time.Minute)
		p.wantOnce(f, "k", operation.StatusCommitted, 1)
	})
}

func TestChargeThatLookupsMissForTwentySecondsCommits(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		var seconds atomic.Int64
		p := newHTTPProvider(t, restfake.Config{Lag: 20 * time.Second, Now: func() time.Time { return time.Unix(seconds.Load(), 0) }})
		charge := p.register(f, rawJSONKind{AbsentAfter: time.Minute, Backoff: engine.Backoff{Max: time.Second}})
		p.FailCalls(restfake.DropAnswer)
		for ; seconds.Load() < 20; seconds.Add(5) {
			wantTypedDo(t, charge, "k", httpCharge, operation.ErrUnresolved)
			f.reconcileAfter(5 * time.Second)
			p.wantOnce(f, "k", operation.StatusUnknown, 1)
		}
		f.reconcileAfter(5 * time.Second)
		p.wantOnce(f, "k", operation.StatusCommitted, 1)
	})
}
