package providertest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const bankToken = "bank-token-51c9"

// order is a request. Ends is the status that confirming it leads to.
type order struct {
	Amount int
	Ends   string
}

type intent struct {
	ID, Status string
	Amount     int
}

// bank is a provider with two-step payments. It confirms an intent once, so a
// second send shows only at the proxy.
type bank struct {
	mu      sync.Mutex
	intents map[string]*intent
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var o order
	_ = json.NewDecoder(r.Body).Decode(&o)
	b.mu.Lock()
	defer b.mu.Unlock()
	id, action := r.PathValue("id"), r.PathValue("action")
	if action == "create" && b.intents[id] == nil {
		b.intents[id] = &intent{id, "new", o.Amount}
	}
	in := b.intents[id]
	switch {
	case in == nil || (r.Method == http.MethodGet) != (action == "get"):
		http.NotFound(w, r)
		return
	case action == "confirm" && in.Status == "new":
		in.Status = o.Ends
	case action == "pay" && in.Status == "pending":
		in.Status = "paid"
	case action == "cancel" && in.Status != "paid", action == "void":
		in.Status = "cancelled"
	}
	_ = json.NewEncoder(w).Encode(in)
}

func (b *bank) movements(a engine.Attempt[order]) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if in := b.intents[a.Reference]; in != nil && in.Status == "paid" {
		return 1, nil
	}
	return 0, nil
}

type (
	attempt = engine.Attempt[order]
	outcome = engine.Outcome[intent]
	step    = func(context.Context, attempt) (outcome, error)
)

// teller is an adapter for the bank, with steps that a test can replace.
type teller struct {
	url                  string
	client               *http.Client
	prepare              func(context.Context, attempt) (string, error)
	call, lookup, cancel step
	match                func(order, intent) error
}

func (a *teller) Prepare(ctx context.Context, at attempt) (string, error) { return a.prepare(ctx, at) }
func (a *teller) Call(ctx context.Context, at attempt) (outcome, error)   { return a.call(ctx, at) }
func (a *teller) Lookup(ctx context.Context, at attempt) (outcome, error) { return a.lookup(ctx, at) }
func (a *teller) Cancel(ctx context.Context, at attempt) (outcome, error) { return a.cancel(ctx, at) }
func (a *teller) Match(o order, in intent) error                          { return a.match(o, in) }

// unreadable is an answer that is not an intent.
type unreadable struct {
	status int
	body   []byte
}

func (u unreadable) Error() string { return fmt.Sprint("HTTP ", u.status) }

func (a *teller) do(ctx context.Context, action string, at attempt) (outcome, error) {
	method, body := http.MethodGet, []byte(nil)
	if action != "get" {
		method = http.MethodPost
		body, _ = json.Marshal(at.Request)
	}
	req, err := http.NewRequestWithContext(ctx, method, a.url+"/"+at.Reference+"/"+action, bytes.NewReader(body))
	if err != nil {
		return outcome{}, err
	}
	req.Header.Set("Idempotency-Key", at.Reference+action)
	resp, err := a.client.Do(req) //nolint:bodyclose // ReadBody closes it.
	if err != nil {
		return outcome{}, sendonce.Scrub(err)
	}
	if body, err = sendonce.ReadBody(resp, 1<<20); err != nil {
		return outcome{}, err
	}
	var in intent
	if resp.StatusCode != http.StatusOK || json.Unmarshal(body, &in) != nil || in.ID == "" {
		return outcome{}, unreadable{resp.StatusCode, body}
	}
	verdict := map[string]operation.Verdict{
		"new": operation.Absent, "paid": operation.Succeeded, "pending": operation.Pending,
		"refused": operation.Declined, "cancelled": operation.Declined,
	}[in.Status]
	return outcome{Verdict: verdict, Value: in, ProviderID: in.ID, Open: in.Status == "refused"}, nil
}

func (a *teller) action(name string) step {
	return func(ctx context.Context, at attempt) (outcome, error) { return a.do(ctx, name, at) }
}

// closeBy reads the intent, and closes it if it is not paid.
func (a *teller) closeBy(action string) step {
	return func(ctx context.Context, at attempt) (outcome, error) {
		out, err := a.do(ctx, "get", at)
		if err == nil && out.Verdict != operation.Succeeded {
			out, err = a.do(ctx, action, at)
		}
		if out.Value.Status == "cancelled" {
			out.Verdict = operation.Closed
		}
		return out, err
	}
}

func newTeller(url string) *teller {
	a := &teller{url: url, client: sendonce.NewClient(sendonce.Config{})}
	a.call, a.lookup, a.cancel = a.action("confirm"), a.action("get"), a.closeBy("cancel")
	a.prepare = func(ctx context.Context, at attempt) (string, error) {
		out, err := a.do(ctx, "create", at)
		return out.ProviderID, err
	}
	a.match = func(o order, in intent) error {
		if o.Amount != in.Amount {
			return errors.New("the amount differs")
		}
		return nil
	}
	return a
}

func ends(status string) func() (order, error) {
	return func() (order, error) { return order{500, status}, nil }
}

// bankConfig starts a bank, and describes a teller that change has altered.
func bankConfig(t *testing.T, change func(*teller)) Config[order, intent] {
	b := &bank{intents: map[string]*intent{}}
	mux := http.NewServeMux()
	mux.Handle("/{id}/{action}", b)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return Config[order, intent]{
		Upstream: server.URL,
		New: func(baseURL string) (engine.Provider[order, intent], error) {
			a := newTeller(baseURL)
			change(a)
			return a, nil
		},
		Succeeds: ends("paid"), Declines: ends("refused"), Pends: ends("pending"),
		Movements: b.movements, Secrets: []string{bankToken},
	}
}
