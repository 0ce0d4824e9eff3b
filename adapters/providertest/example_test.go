package providertest_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/providertest"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type Request struct {
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	Simulate string `json:"simulate,omitempty"` // The fake's way to ask for a decline.
}

type Charge struct {
	ID       string `json:"id"`
	Status   string `json:"status"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

type Acme struct {
	baseURL, token string
	client         *http.Client
}

func NewAcme(baseURL, token string) *Acme {
	return &Acme{baseURL, token, sendonce.NewClient(sendonce.Config{})}
}

func (a *Acme) Call(ctx context.Context, attempt engine.Attempt[Request]) (engine.Outcome[Charge], error) {
	body, err := json.Marshal(attempt.Request)
	if err != nil {
		return engine.Outcome[Charge]{}, err
	}
	out, err := a.send(ctx, http.MethodPost, "/charges", attempt.Reference, body)
	if errors.Is(err, sendonce.ErrNotSent) {
		return engine.Outcome[Charge]{Verdict: operation.NoEffect, KeepReference: true, Reason: err.Error()}, nil
	}
	return out, err // Any other error means unknown.
}

func (a *Acme) Lookup(ctx context.Context, attempt engine.Attempt[Request]) (engine.Outcome[Charge], error) {
	return a.send(ctx, http.MethodGet, "/charges/"+attempt.Reference, attempt.Reference, nil)
}

func (a *Acme) Match(request Request, charge Charge) error {
	if charge.Amount != request.Amount || charge.Currency != request.Currency {
		return errors.New("the amount or the currency differs")
	}
	return nil
}

// A status that is not listed gives the zero verdict, which is unknown.
var verdicts = map[string]operation.Verdict{
	"paid": operation.Succeeded, "declined": operation.Declined, "pending": operation.Pending, "reversed": operation.Reversed,
}

func (a *Acme) send(ctx context.Context, method, path, reference string, body []byte) (out engine.Outcome[Charge], err error) {
	req, err := http.NewRequestWithContext(ctx, method, a.baseURL+path, bytes.NewReader(body))
	if err != nil {
		return out, sendonce.Scrub(err)
	}
	req.Header.Set("Authorization", "Bearer "+a.token)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", reference)
	resp, err := a.client.Do(req)
	if err != nil {
		return out, sendonce.Scrub(err)
	}
	defer resp.Body.Close()
	out.HTTPStatus, out.RetryAfter = resp.StatusCode, sendonce.RetryAfter(resp)
	out.Reason = fmt.Sprint("HTTP ", resp.StatusCode)
	if body, err = sendonce.ReadBody(resp, 1<<20); err != nil {
		return out, err
	}

	var answer struct {
		Charge
		Error string `json:"error"`
	}
	switch {
	case json.Unmarshal(body, &answer) != nil:
		out.Reason += ": not the provider's JSON"
	case method == http.MethodGet && resp.StatusCode == http.StatusNotFound && answer.Error == "not found":
		out.Verdict = operation.Absent // A wrong URL gives a 404 too, with another body.
	case resp.StatusCode == http.StatusUnprocessableEntity && answer.Error == "rejected":
		out.Verdict = operation.Rejected
	case resp.StatusCode/100 == 2, resp.StatusCode == http.StatusPaymentRequired:
		out.Verdict, out.Value, out.ProviderID = verdicts[answer.Status], answer.Charge, answer.ID
	}
	return out, nil
}

func TestAcmePassesTheSuite(t *testing.T) {
	const token = "test-token-7f3a"
	fake := restfake.New(restfake.Config{Token: token})
	server := httptest.NewServer(fake)
	defer server.Close()

	providertest.Run(t, providertest.Config[Request, Charge]{
		Upstream: server.URL,
		New: func(baseURL string) (engine.Provider[Request, Charge], error) {
			return NewAcme(baseURL, token), nil
		},
		Succeeds: func() (Request, error) { return Request{500, "USD", ""}, nil },
		Declines: func() (Request, error) { return Request{500, "USD", "declined"}, nil },
		Pends:    func() (Request, error) { return Request{500, "USD", "pending"}, nil },
		Rejects:  func() (Request, error) { return Request{500, "USD", "rejected"}, nil },
		Reverse:  func(attempt engine.Attempt[Request]) error { fake.Reverse(attempt.Reference); return nil },
		Movements: func(attempt engine.Attempt[Request]) (int, error) {
			return fake.Entry(attempt.Reference).Movements, nil
		},
		Secrets: []string{token},
	})
}

func Webhook(eng *engine.Engine, secret []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		var event struct{ Reference, Status string }
		if err != nil || !hmac.Equal([]byte(r.Header.Get("Acme-Signature")), sign(secret, body)) ||
			json.Unmarshal(body, &event) != nil {
			http.Error(w, "not a signed event", http.StatusBadRequest)
			return
		}
		id, err := eng.Locate(r.Context(), event.Reference)
		if err == nil && event.Status == "paid" {
			err = eng.HintEffect(r.Context(), event.Reference, "")
		} else if err == nil {
			err = eng.Hint(r.Context(), id)
		}
		// The account has other payments too.
		if err != nil && !errors.Is(err, operation.ErrNotFound) && !errors.Is(err, operation.ErrInvalid) {
			http.Error(w, "send it again", http.StatusServiceUnavailable)
		}
	}
}

func sign(secret, body []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(body)
	return hex.AppendEncode(nil, mac.Sum(nil))
}

func TestAcmeWebhookIsOnlyAHint(t *testing.T) {
	fake := restfake.New(restfake.Config{})
	server := httptest.NewServer(fake)
	defer server.Close()
	env := enginetest.New(t, enginetest.Config{})
	charge, err := engine.Register(env.Engine, engine.Kind[Request, Charge]{
		Name: "charge", Provider: NewAcme(server.URL, "token"), Retention: operation.Forever,
		Backoff: engine.Backoff{Min: time.Hour}, // Only a hint makes a lookup due.
	})
	if err != nil {
		t.Fatal(err)
	}
	key := operation.Key{Scope: "shop", Name: "pay-1"}
	if _, err := charge.Do(t.Context(), key, Request{500, "USD", "pending"}); !errors.Is(err, operation.ErrPending) {
		t.Fatalf("Do = %v, want pending", err)
	}
	reference, secret := fake.Ledger()[0].Reference, []byte("webhook-secret")
	notify := func(reference string, signedWith []byte, wantStatus int, wantErr error) {
		t.Helper()
		body := fmt.Sprintf(`{"reference":%q,"status":"paid"}`, reference)
		r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("Acme-Signature", string(sign(signedWith, []byte(body))))
		Webhook(env.Engine, secret)(w, r)
		env.Drain()
		if _, err := charge.Get(t.Context(), key); w.Code != wantStatus || !errors.Is(err, wantErr) {
			t.Fatalf("answered %d and Get = %v, want %d and %v", w.Code, err, wantStatus, wantErr)
		}
	}
	notify(reference, secret, http.StatusOK, operation.ErrPending) // The lookup disagrees with the event.
	fake.Complete(reference, restfake.Paid)
	notify(reference, []byte("another secret"), http.StatusBadRequest, operation.ErrPending)
	notify("not-ours", secret, http.StatusOK, operation.ErrPending)
	notify("0123456789abcdef0123456789abcdef-a1b2c3", secret, http.StatusOK, operation.ErrPending)
	notify(reference, secret, http.StatusOK, nil)
}
