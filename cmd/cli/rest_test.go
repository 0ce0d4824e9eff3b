//go:build unix

package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/sekali-go/sekali/internal/testdb"
)

// docsBank is the API that docs/rest.md describes by hand. A transfer's amount decides
// what goes wrong with it.
type docsBank struct {
	mu sync.Mutex
	// token is the only one that is accepted.
	token     int
	transfers map[string]*transfer // By request id.
	// paid counts movements of money by amount.
	paid map[int]int
}

type transfer struct {
	ID        string `json:"id"`
	RequestID string `json:"request_id"`
	State     string `json:"state"`
	Amount    string `json:"amount"`
	Currency  string `json:"currency"`
	account   string
	lookups   int
}

// What the bank does, by an amount's last digit.
const (
	answerIsLost = iota + 1
	arrivesTwice
	noSuchBank
	fails
	paidLater
	revokesTheToken
	errorAfterPaying
	// returnedLater shows only in the second lookup, as when the event is ahead of the API.
	returnedLater
)

var version4 = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)

func (b *docsBank) handler() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, answer func(*http.Request) (int, any)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			b.mu.Lock()
			defer b.mu.Unlock()
			status, body := http.StatusUnauthorized, any(nil)
			if r.URL.Path == "/oauth/token" || r.Header.Get("Authorization") == fmt.Sprint("Bearer bank-token-", b.token) {
				status, body = answer(r)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	route("POST /oauth/token", func(r *http.Request) (int, any) {
		if id, secret, _ := r.BasicAuth(); id != "BANK_ID" || secret != "BANK_SECRET" {
			return http.StatusUnauthorized, nil
		}
		return http.StatusOK, map[string]any{"access_token": fmt.Sprint("bank-token-", b.token), "expires_in": 3600}
	})
	route("POST /accounts/{account}/transfers", b.create)
	route("GET /accounts/{account}/transfers", func(r *http.Request) (int, any) {
		found, other := b.transfers[r.FormValue("request_id")], transfer{ID: "other", RequestID: "other", State: "paid"}
		switch {
		case found != nil && found.account == r.PathValue("account"):
			return http.StatusOK, map[string]any{"items": []any{other, found}}
		case len(b.transfers) == 0:
			return refusal("nothing_found")
		}
		return http.StatusOK, map[string]any{"items": []any{}}
	})
	route("GET /transfers/{id}", func(r *http.Request) (int, any) {
		found := b.transfers[strings.TrimPrefix(r.PathValue("id"), "tr_")]
		if found.lookups++; found.State == "accepted" {
			found.State = "paid"
		} else if found.Amount == fmt.Sprint(returnedLater, ".00") && found.lookups > 1 {
			found.State = "returned"
		}
		return http.StatusOK, map[string]any{"transfer": found}
	})
	return mux
}

func refusal(code string) (int, any) {
	return http.StatusBadRequest, map[string]any{"error": map[string]string{"code": code}}
}

func (b *docsBank) create(r *http.Request) (int, any) {
	var request struct {
		Amount   struct{ Value int }
		Currency string
	}
	id := r.Header.Get("X-Request-Id")
	if json.NewDecoder(r.Body).Decode(&request) != nil || !version4.MatchString(id) {
		return refusal("bad_request")
	}
	amount := request.Amount.Value
	if b.transfers[id] != nil {
		return refusal("already_done")
	} else if amount%10 == noSuchBank {
		return refusal("no_such_bank")
	}
	made := &transfer{"tr_" + id, id, "paid", fmt.Sprint(amount, ".00"), request.Currency, r.PathValue("account"), 0}
	b.transfers[id] = made
	if amount%10 != fails {
		b.paid[amount]++
	}
	switch amount % 10 {
	case answerIsLost:
		panic(http.ErrAbortHandler)
	case arrivesTwice:
		return refusal("already_done")
	case errorAfterPaying:
		return http.StatusBadGateway, nil
	case fails:
		made.State = "failed"
	case paidLater:
		made.State = "accepted"
	case revokesTheToken:
		b.token++
	}
	return http.StatusCreated, map[string]any{"transfer": made}
}

// useBank configures the kind "transfer" with the text of the docs.
func (f *fixture) useBank() *docsBank {
	b := &docsBank{transfers: map[string]*transfer{}, paid: map[int]int{}}
	page, err := os.ReadFile("../../docs/rest.md")
	must(f, err)
	_, kind, _ := strings.Cut(string(page), "kinds:\n  transfer:\n")
	kind, _, _ = strings.Cut(kind, "```")
	kind = strings.ReplaceAll(os.Expand(kind, func(name string) string { return name }), "https://bank.example", f.host(b.handler()))
	f.extend("  transfer:\n%s    backoff: {min: 5ms, max: 20ms}\n    breaker: {failures: 1000}", kind)
	return b
}

func transferOf(amount int) string {
	return fmt.Sprintf(`{"account":"a/%d","amount":{"value":%d},"currency":"EUR"}`, amount%3, amount)
}

func TestAnAPIThatIsConfiguredFromTheDocsAgreesWithItsLedger(t *testing.T) {
	each(t, func(f *fixture) {
		b := f.useBank()
		f.sekali(exitOK, "config", "check", "--probe", "transfer", "--request", transferOf(1)).says("is absent", "HTTP 400")
		var file strings.Builder
		for amount := 1; amount <= 40; amount++ {
			fmt.Fprintf(&file, `{"key":"%d","request":%s}`+"\n", amount, transferOf(amount))
		}
		args := []string{"run", "transfer", f.write("transfers.jsonl", file.String()), "--scope", "shop", "--json"}
		first, again := f.sekali(exitOK, args...).summary(), f.sekali(exitOK, args...).summary()
		want(f, "committed, declined and replayed", [3]int{first.Committed, first.Declined, again.Replayed}, [3]int{32, 8, 40})
		f.sekali(exitOK, "config", "check", "--probe", "transfer", "--request", transferOf(1)).says("is absent", "HTTP 200")

		b.mu.Lock()
		defer b.mu.Unlock()
		recorded := map[int]int{}
		for _, o := range f.list("--state", "committed") {
			recorded[decode[int](f, o.Key)] = 1
			want(f, "the provider's id", o.ProviderID, "tr_"+o.Reference)
			want(f, "the flag", o.Review, "")
		}
		if !maps.Equal(recorded, b.paid) {
			f.Errorf("the records have %v, and the ledger has %v", recorded, b.paid)
		}
	})
}

func TestARestWebhookBringsAReversalToTheClient(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.useBank()
	f.extend(clients + "    kinds: [transfer]")
	s := f.startServer()
	s.post(http.StatusOK, "transfer", "k", transferOf(returnedLater))
	reference := s.get(http.StatusOK, "/v1/operations?key=k").op().Reference
	event := fmt.Sprintf(`{"data":{"request_id":%q,"name":"Jos%s"}}`, reference, "\xe9")

	for _, path := range []string{"", "/BANK_HOOk", "/BANK_HOOK_", "/BANK_HOOK/x"} {
		s.send(http.StatusNotFound, http.MethodPost, "/webhooks/transfer"+path, event)
	}
	const url = "/webhooks/transfer/BANK_HOOK"
	s.send(http.StatusBadRequest, http.MethodPost, url, "<event/>")
	s.send(http.StatusOK, http.MethodPost, url, `{"data":{"request_id":"another's"}}`)

	s.send(http.StatusOK, http.MethodPost, url, event)
	s.await("k", `"reversed_at":"`)
	want(f, "Sekali-Reversed", s.post(http.StatusOK, "transfer", "k", transferOf(returnedLater)).header.Get("Sekali-Reversed"), "true")

	s.stop()
	if log := s.String(); strings.Contains(log, "BANK_HOO") || strings.Contains(log, "BANK_SECRET") {
		t.Errorf("a secret is in the log:\n%s", log)
	}
}
