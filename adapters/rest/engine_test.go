package rest_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// reply is a provider's answer, in which REF stands for the latest call's reference.
type reply struct {
	code int
	body string
}

// scripted is a kind whose provider gives one answer to calls and one to lookups.
type scripted struct {
	*enginetest.Env
	*engine.Handle[json.RawMessage, json.RawMessage]
	provider  *rest.Provider
	calls     atomic.Int64
	reference atomic.Value
	lookup    atomic.Value
}

var order = operation.Key{Scope: "shop", Name: "order"}

func script(t *testing.T, call, lookup reply, change func(*rest.Config)) *scripted {
	s := &scripted{Env: enginetest.New(t, enginetest.Config{})}
	s.reference.Store("")
	s.lookup.Store(lookup)
	cfg := config(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, _ := s.lookup.Load().(reply)
		if r.Method == http.MethodPost {
			answer = call
			s.calls.Add(1)
			s.reference.Store(r.Header.Get("Idempotency-Key"))
		}
		latest, _ := s.reference.Load().(string)
		w.WriteHeader(answer.code)
		_, _ = io.WriteString(w, strings.ReplaceAll(answer.body, "REF", latest))
	})))
	change(&cfg)
	s.provider = build(t, cfg)
	var err error
	s.Handle, err = engine.Register(s.Engine, engine.Kind[json.RawMessage, json.RawMessage]{Name: "pay", Provider: s.provider, Retention: operation.Forever})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestARealProvidersEvidenceGivesTheRightRecord(t *testing.T) {
	ours := item("ours", "paid", "REF")
	paid, lost, duplicate := reply{200, ours}, reply{502, ""}, reply{400, `{"error":"duplicate reference"}`}
	notFound, list := reply{404, `{"error":"not found"}`}, func(items ...string) reply {
		return reply{200, `{"data":[` + strings.Join(items, ",") + `]}`}
	}
	asItIs := func(*rest.Config) {}
	indexed := func(c *rest.Config) { byQuery(c); c.Status.Field, c.IDField, c.Match = "data.0.status", "", nil }
	declined := func(c *rest.Config) { c.Call.Declined = []int{400} }
	for name, c := range map[string]struct {
		call, lookup reply
		change       func(*rest.Config)
		want         operation.Status
		conflict     bool
	}{
		"the call pays another amount": {reply{200, strings.Replace(ours, "500", "5", 1)}, notFound, asItIs, operation.StatusUnknown, true},
		"the call omits the amount":    {reply{200, `{"status":"paid"}`}, notFound, asItIs, operation.StatusCommitted, false},
		"the list has another's":       {lost, list(item("other", "paid", "another")), indexed, operation.StatusUnknown, false},
		"the list has ours too":        {lost, list(item("other", "declined", "another"), ours), indexed, operation.StatusCommitted, false},
		"the list has ours twice":      {lost, list(ours, item("second", "paid", "REF")), indexed, operation.StatusUnknown, true},
		"a duplicate, as declined":     {duplicate, paid, declined, operation.StatusCommitted, false},
		"a duplicate, as no effect":    {duplicate, paid, func(c *rest.Config) { c.Call.NoEffect = []int{400} }, operation.StatusCommitted, false},
		"a true decline":               {reply{400, `{}`}, notFound, declined, operation.StatusDeclined, false},
		"a decline with no lookup yet": {duplicate, lost, declined, operation.StatusUnknown, false},
		"a decline that cannot be checked": {reply{400, `{}`}, notFound, func(c *rest.Config) {
			c.Call.Declined, c.Lookup.Absent = []int{400}, rest.Absent{}
		}, operation.StatusDeclined, false},
		"a rejection": {reply{400, `{"code":"no_such_bank"}`}, lost, func(c *rest.Config) {
			c.Call.Rules = []rest.Rule{{Field: "code", Values: []string{"no_such_bank"}, Means: "rejected"}}
		}, operation.StatusDeclined, false},
		"a name in Latin-1": {reply{200, "{\"name\":\"Jos\xe9\"," + ours[1:]}, lost, asItIs, operation.StatusCommitted, false},
		"half an emoji":     {lost, reply{200, `{"name":"\ud83d",` + ours[1:]}, asItIs, operation.StatusCommitted, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := script(t, c.call, c.lookup, c.change)
			_, _ = s.Do(t.Context(), order, json.RawMessage(payment))
			result, _ := s.Do(t.Context(), order, json.RawMessage(payment))
			if r := result.Record; r == nil || r.Status != c.want || (r.Review == operation.Conflict) != c.conflict || s.calls.Load() != 1 {
				t.Fatalf("after %d calls, the record is %+v", s.calls.Load(), r)
			}
			if c.want == operation.StatusCommitted && !jsontext.Value(result.Value).IsValid() {
				t.Errorf("the result is %q", result.Value)
			}
		})
	}
}

func TestAnEventMakesALookupDueByAnyName(t *testing.T) {
	for name, c := range map[string]struct {
		form             operation.ReferenceForm
		mediaType, event string
	}{
		"the reference":     {"", "application/json", `{"data":{"ref":"REF"}}`},
		"a UUID":            {operation.ReferenceUUID, "application/json", `{"data":{"ref":"REF"}}`},
		"a short reference": {operation.ReferenceShort, "text/plain", "\uFEFF" + `{"data":{"ref":"REF"}}`},
		"the provider's id": {"", "application/json", `{"id":"ours"}`},
		"an id in a form":   {"", "application/x-www-form-urlencoded; charset=utf-8", `id=ours`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			paid := reply{200, item("ours", "paid", "REF")}
			s := script(t, paid, paid, func(cfg *rest.Config) {
				cfg.Reference, cfg.Status.Reversed = c.form, []string{"returned"}
				cfg.Webhook = rest.WebhookConfig{Secret: secret, ReferenceField: "data.ref", IDField: "id"}
			})
			result, err := s.Do(t.Context(), order, json.RawMessage(payment))
			if err != nil || result.Record.ReferenceForm != c.form {
				t.Fatalf("%+v, %v", result.Record, err)
			}
			handler, err := rest.Webhook(s.Engine, s.provider)
			if err != nil {
				t.Fatal(err)
			}
			s.lookup.Store(reply{200, item("ours", "returned", "REF")})
			for _, given := range []string{"wrong", secret} {
				req := httptest.NewRequest(http.MethodPost, "/hook/"+given, strings.NewReader(strings.ReplaceAll(c.event, "REF", result.Record.Reference())))
				req.Header.Set("Content-Type", c.mediaType)
				answer := httptest.NewRecorder()
				handler.ServeHTTP(answer, req)
				s.Advance(time.Minute)
				s.Reconcile()
				after, _ := s.Get(t.Context(), order)
				if right := given == secret; (answer.Code == http.StatusOK) != right || after.Reversed != right {
					t.Errorf("with the secret %q: HTTP %d, and reversed is %v", given, answer.Code, after.Reversed)
				}
			}
		})
	}
}
