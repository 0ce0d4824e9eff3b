package browsertest

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/sekali-go/sekali/adapters/dashboard"
	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	token  = "the-admin-token-0123456789"
	prefix = "/admin/"
)

type payment struct {
	Note   string
	Amount int `json:"amount,omitempty"`
}

type receipt struct{ Status string }

// shop has the dashboard under a prefix, and a hook that places an order once it is paid.
type shop struct {
	*enginetest.Env
	provider *enginetest.Provider[payment, receipt]
	charge   *engine.Handle[payment, receipt]
	placed   chan string
	url      string
	// withhold keeps the answer to the next form back until the browser has left.
	withhold atomic.Bool
}

func newShop(b *browser, kind string) *shop {
	s := &shop{Env: enginetest.New(b.T, enginetest.Config{}), provider: &enginetest.Provider[payment, receipt]{}, placed: make(chan string, 64)}
	var err error
	s.charge, err = engine.Register(s.Engine, engine.Kind[payment, receipt]{
		Name: kind, Provider: s.provider, Retention: operation.Forever,
		OnSettled: sqlite.Hook(func(_ context.Context, _ *sql.Tx, settled engine.Settled[payment, receipt]) error {
			s.placed <- settled.Record.Subject
			return nil
		}),
	})
	b.must(err)
	handler, err := dashboard.New(s.Engine, dashboard.Config{Token: token, Logger: slog.New(slog.DiscardHandler)})
	b.must(err)
	mux := http.NewServeMux()
	mux.HandleFunc(prefix, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && s.withhold.Swap(false) {
			handler.ServeHTTP(httptest.NewRecorder(), r)
			<-r.Context().Done()
			return
		}
		http.StripPrefix(prefix, handler).ServeHTTP(w, r)
	})
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)
	s.url = server.URL + prefix
	return s
}

// strand makes a payment that the customer finishes while lookups fail, until it is overdue.
func (s *shop) strand(b *browser, key operation.Key, subject, note, failure string) *operation.Record {
	s.provider.Script(enginetest.Pend)
	result, err := s.charge.Do(b.Context(), key, payment{Note: note}, engine.Subject(subject))
	if !errors.Is(err, operation.ErrPending) {
		b.Fatal(err)
	}
	s.provider.Finish(key, operation.Succeeded)
	s.provider.FailLookups(errors.New(failure))
	s.Advance(8 * 24 * time.Hour)
	s.Drain()
	return result.Record
}

func TestFromTheProvidersIDToAResolvedOperationByKeyboard(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, 1200, "light")
	s := newShop(b, "charge")
	r := s.strand(b, operation.Key{Scope: "customer-7", Name: "pay-7f3a"}, "order:42", "a gift", "HTTP 503")

	b.open(401, s.url).paste("a guess").enter(401).says("That is not the token")
	b.paste(token).enter(200).says("Needs a person")
	b.tabTo("Subject, provider id").paste(r.ProviderID).enter(200).says("order:42", "pending", "overdue")
	b.tabTo("Skip to the content").press(kb.Enter).tabTo("pay-7f3a").enter(200)
	b.says("The provider holds the call", "lookup: unknown", "HTTP 503", "a person has to look at it")
	b.tabTo("Check now").enter(200).tabTo("Ask the provider").enter(200).says("The provider gave no answer")
	if lookups := s.provider.Lookups(); lookups != 2 {
		t.Errorf("%d lookups, want the reconciler's and this one", lookups)
	}

	b.tabTo("Resolve").enter(200)
	b.tabTo("Committed").press(" ").tabTo("Reason").paste("paid on the statement").tabTo("Result").paste(`{"Status": "paid"}`)
	b.tabTo("Continue").enter(200).says("Resolve as committed?", "its hooks run")

	// A reconciler gets there first, so the page is stale.
	s.Advance(2 * time.Hour)
	s.Drain()
	b.tabTo("Resolve as committed").enter(409).says("has changed since you read it", "paid on the statement", `{"Status": "paid"}`)
	if len(s.placed) > 0 {
		t.Fatal("the stale page settled it")
	}
	b.tabTo("Continue").enter(200).tabTo("Resolve as committed").enter(200)
	b.says("Resolved.", "The call took effect", "resolved as committed", "paid on the statement")

	result, err := s.charge.Do(t.Context(), r.Key, payment{Note: "a gift"})
	if err != nil || result.Value.Status != "paid" || len(s.provider.Ledger()) != 1 || len(s.placed) != 1 || <-s.placed != "order:42" {
		t.Errorf("the customer gets %+v, %v; the provider has %d calls", result.Value, err, len(s.provider.Ledger()))
	}
	b.tabTo("Review").enter(200).says("Nothing needs a person")
	if cookies := b.eval("document.cookie"); cookies != "" {
		t.Errorf("a script could read %q", cookies)
	}
	b.tabTo("Sign out").enter(401).open(401, s.url+"review")
}

func TestHostileTextStaysTextOnAPhoneInTheDark(t *testing.T) {
	const markup = `"'></title></textarea></pre><img src=x onerror=alert(1)><script>alert(1)</script>{{.}}`
	hostile := func(name string) string { return name + markup + strings.Repeat("W", 140) }
	t.Parallel()
	b := newBrowser(t, 320, "dark")
	s := newShop(b, hostile("kind"))
	key := operation.Key{Scope: hostile("scope"), Name: hostile("key") + "\u202e"}
	s.strand(b, key, hostile("subject"), hostile("note"), hostile("failure"))
	s.provider.Script(enginetest.Refuse)
	if _, err := s.charge.Do(t.Context(), key.Child(markup), payment{}); !errors.Is(err, operation.ErrNoEffect) {
		t.Fatal(err)
	}

	b.open(401, s.url).paste(token).enter(200).says(hostile("kind"))
	b.tabTo("The chart as a table").press(kb.Enter).says("From (UTC)")
	if found := b.eval(flaws); found != "" {
		t.Error(found)
	}
	b.open(200, s.url+"search?status=no-effect").tabTo("key").enter(200).tabTo("Cancel").enter(200)
	b.tabTo("Reason").paste(markup).enter(200).says("No money moved", markup)
	b.open(200, s.url+"search?q="+url.QueryEscape(hostile("nothing"))).says(hostile("nothing"), "No operation matches")

	b.tabTo("Review").enter(200).says(hostile("key")+`\u202e`, hostile("scope"), hostile("subject"))
	b.tabTo("key").enter(200).says(hostile("failure"))
	b.tabTo("Show the request").enter(200).says(strings.Repeat("W", 140) + `"`)
	b.tabTo("subject").enter(200).tabTo("key").enter(200).tabTo("Resolve").enter(200)
	b.tabTo("Committed").press(" " + kb.ArrowDown).tabTo("Reason").paste("reason" + markup).tabTo("Result").paste(markup)
	b.tabTo("Provider id").paste("id"+markup).enter(422).says("result is not JSON", "\n"+markup)
	b.eval(`document.getElementById("result").value = '{"Status": "</pre><img src=x>"}'`)
	b.tabTo("Continue").enter(200).says("reason"+markup, "id"+markup, "</pre><img src=x>")
	b.tabTo("Resolve as declined").enter(409).tabTo("Resolve it even if").press(" ")
	b.tabTo("Resolve as declined").enter(200).says("resolved as declined", "reason"+markup, "id"+markup)
}

func TestAnUnpaidResolutionARetryAndAReversalByKeyboard(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, 800, "light")
	s := newShop(b, "charge")
	key := operation.Key{Scope: "customer-7", Name: "pay-7f3a"}
	s.provider.Script(enginetest.LoseRequest)
	s.provider.FailLookups(errors.New("HTTP 503"))
	lost, _ := s.charge.Do(t.Context(), key, payment{})
	s.Advance(time.Minute)
	page := s.url + "operation?id=" + lost.Record.ID.String()

	b.open(401, page).paste(token).enter(200).tabTo("Resolve").enter(200)
	b.tabTo("Committed").press(" " + kb.ArrowUp).tabTo("Reason").paste("not on the statement").tabTo("Continue").enter(200)
	b.tabTo("Resolve as no-effect").enter(409).says("Not resolved")
	b.tabTo("Resolve it even if").press(" ").tabTo("Resolve as no-effect").enter(200).says("Resolved on your word alone")

	s.provider.FailLookups(nil)
	b.tabTo("Retry").enter(200).tabTo("Reason").paste("the outage is over").enter(200).says("Retry asked for")
	s.Drain()
	if calls, effects := len(s.provider.Ledger()), s.provider.Effects(); calls != 2 || effects != 1 {
		t.Errorf("%d calls had %d effects", calls, effects)
	}

	s.provider.Finish(key, operation.Reversed)
	_, err := s.Engine.Recover(t.Context(), 0)
	b.must(err)
	b.open(200, page).says("In recovery")
	b.tabTo("Check now").enter(200).tabTo("Ask the provider").enter(200).says("money has come back")
}
