package notify_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/notify"
	"github.com/sekali-go/sekali/operation"
)

var (
	signingKey = []byte("thirty-two bytes, for tests only")
	secret     = "whsec_" + base64.StdEncoding.EncodeToString(signingKey)
	settled    = &operation.Record{Key: operation.Key{Scope: "shop", Name: "k"}, Kind: "charge", Status: operation.StatusCommitted}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func target(url string) notify.Target {
	return notify.Target{Scope: "shop", Kinds: []string{"charge"}, URL: url, Secret: secret}
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

type message struct {
	id, body string
}

// verify checks a signature by the specification's formula, and by its library.
func verify(t *testing.T, r *http.Request) message {
	m := message{r.Header.Get("webhook-id"), string(must(io.ReadAll(r.Body)))}
	mac := hmac.New(sha256.New, signingKey)
	fmt.Fprintf(mac, "%s.%s.%s", m.id, r.Header.Get("webhook-timestamp"), m.body)
	if r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) || strings.Contains(m.id, ".") {
		t.Errorf("a wrong signature or id: %v", r.Header)
	}
	if err := must(standardwebhooks.NewWebhook(secret)).Verify([]byte(m.body), r.Header); err != nil {
		t.Error(err)
	}
	return m
}

func TestASettlementIsSentUntilReceivedAndACorrectionHasANewID(t *testing.T) {
	t.Parallel()
	messages := make(chan message, 10)
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if messages <- verify(t, r); len(messages) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	env := enginetest.New(t, enginetest.Config{Engine: engine.Config{Notifier: must(notify.New([]notify.Target{target(url), target(url)}))}})
	provider := &enginetest.Provider[int, int]{Respond: func(c enginetest.Call[int]) int { return c.Request }}
	register := func(name string) *engine.Handle[int, int] {
		return must(engine.Register(env.Engine, engine.Kind[int, int]{Name: name, Provider: provider, Retention: operation.Forever}))
	}
	charge := register("charge")
	id := must(charge.Do(t.Context(), operation.Key{Scope: "shop", Name: "k"}, 5)).Record.ID
	must(charge.Do(t.Context(), operation.Key{Scope: "rival", Name: "k"}, 5))
	must(register("refund").Do(t.Context(), operation.Key{Scope: "shop", Name: "r"}, 5))
	for range 3 {
		env.Drain()
		env.Advance(time.Minute)
	}
	correction := operation.Resolution{
		Version: must(env.Engine.Get(t.Context(), id)).Version, Status: operation.StatusCommitted, Reason: "a typo", Result: []byte("6"),
	}
	must(env.Engine.Resolve(t.Context(), id, correction))
	env.Drain()

	if len(messages) != 3 {
		t.Fatalf("%d messages, want 3", len(messages))
	}
	first, again, corrected := <-messages, <-messages, <-messages
	if again != first || corrected.id == first.id {
		t.Fatalf("first %v\nagain %v\ncorrected %v", first, again, corrected)
	}
	for result, m := range map[float64]message{5: first, 6: corrected} {
		var event struct {
			Type, Timestamp string
			Data            map[string]any
		}
		err := json.Unmarshal([]byte(m.body), &event)
		if d := event.Data; err != nil || event.Type != "operation.settled" || event.Timestamp != d["settled_at"] ||
			d["id"] != id.String() || d["state"] != "committed" || d["result"] != result {
			t.Errorf("got %s", m.body)
		}
	}
}

func TestAFailureNamesItsCauseButNotTheURL(t *testing.T) {
	t.Parallel()
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "/refuse":
			http.Error(w, "s3cret", http.StatusGone)
		case "/drop":
			panic(http.ErrAbortHandler)
		default:
			t.Error("a redirect was followed")
		}
	})
	for path, want := range map[string]string{"/redirect": "answered 307", "/refuse": "answered 410", "/drop": "connection was closed"} {
		err := must(notify.New([]notify.Target{target(url + path + "?token=s3cret")})).Notify(t.Context(), settled)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "s3cret") || strings.Contains(text, "127.0.0.1") {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestAnEndlessAnswerIsNotReadToItsEnd(t *testing.T) {
	t.Parallel()
	written := make(chan int, 1)
	url := listen(t, func(w http.ResponseWriter, _ *http.Request) {
		mebibytes := 0
		for chunk := make([]byte, 1<<20); mebibytes < 256; mebibytes++ {
			if _, err := w.Write(chunk); err != nil {
				break
			}
		}
		written <- mebibytes
	})
	if err := must(notify.New([]notify.Target{target(url)})).Notify(t.Context(), settled); err != nil || <-written == 256 {
		t.Fatalf("all was read, or it failed: %v", err)
	}
}

func TestASilentListenerTimesOut(t *testing.T) {
	t.Parallel()
	url := listen(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	notifier := must(notify.New([]notify.Target{target(url)}))
	notifier.ShortenTimeout()
	if err := notifier.Notify(t.Context(), settled); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
}

func TestTheDebtStaysUntilEveryTargetHasHeard(t *testing.T) {
	t.Parallel()
	var heard atomic.Int64
	down := listen(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	up := listen(t, func(http.ResponseWriter, *http.Request) { heard.Add(1) })
	if err := must(notify.New([]notify.Target{target(down), target(up)})).Notify(t.Context(), settled); err == nil || heard.Load() != 1 {
		t.Errorf("got %v, and the second target heard %d times", err, heard.Load())
	}
	if must(notify.New(nil)).Notify(t.Context(), settled) == nil {
		t.Error("a process with no target marked it done")
	}
}

func TestABadTargetIsRefusedWithoutBeingQuoted(t *testing.T) {
	t.Parallel()
	ofSize := func(n int) string { return "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, n)) }
	const url = "https://shop.example/hook"
	for _, bad := range [][2]string{
		{"ftp://s3cret", secret}, {"https:///s3cret", secret}, {"https://s3cret/%zz", secret},
		{url, ""}, {url, "whsec_s3cret!"}, {url, secret[6:]}, {url, ofSize(23)}, {url, ofSize(65)},
	} {
		if _, err := notify.New([]notify.Target{{URL: bad[0], Secret: bad[1]}}); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
	if err := errors.Join(notify.ValidateSecret(ofSize(24)), notify.ValidateSecret(ofSize(64))); err != nil {
		t.Error(err)
	}
}

func TestAReversalIsToldAfterItsSettlementAsAnEventOfItsOwn(t *testing.T) {
	t.Parallel()
	messages := make(chan message, 10)
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if messages <- verify(t, r); len(messages)%2 == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	env := enginetest.New(t, enginetest.Config{Engine: engine.Config{Notifier: must(notify.New([]notify.Target{target(url)}))}})
	provider := &enginetest.Provider[int, int]{}
	charge := must(engine.Register(env.Engine, engine.Kind[int, int]{Name: "charge", Provider: provider, Retention: operation.Forever}))
	must(charge.Do(t.Context(), settled.Key, 5))
	provider.Finish(settled.Key, operation.Reversed)
	must(charge.Check(t.Context(), settled.Key))
	for range 4 {
		env.Drain()
		env.Advance(time.Minute)
	}

	if len(messages) != 4 {
		t.Fatalf("%d messages, want two tries of each event", len(messages))
	}
	first, again, reversal, repeated := <-messages, <-messages, <-messages, <-messages
	if first.id != again.id || !strings.Contains(again.body, `"type":"operation.settled"`) || reversal != repeated || reversal.id == first.id {
		t.Fatalf("got %v\n%v\n%v\n%v", first, again, reversal, repeated)
	}
	var event struct {
		Type, Timestamp string
		Data            map[string]any
	}
	if err := json.Unmarshal([]byte(reversal.body), &event); err != nil || event.Type != "operation.reversed" ||
		event.Timestamp != event.Data["reversed_at"] || event.Data["reversal_reason"] != "the money came back" {
		t.Errorf("got %s", reversal.body)
	}
}

// A listener that saw a try from the first release has to know the next as the same event.
func TestASettlementsIDKeepsItsFormula(t *testing.T) {
	t.Parallel()
	r := *settled
	r.SettledAt, r.Result = time.UnixMicro(7), []byte(`{"a":1}`)
	sum := sha256.Sum256([]byte(`00000000-0000-0000-0000-000000000000 7 committed {"a":1}`))
	url := listen(t, func(_ http.ResponseWriter, req *http.Request) {
		if got, want := verify(t, req).id, fmt.Sprintf("msg_%x", sum[:16]); got != want {
			t.Errorf("id = %s, want %s", got, want)
		}
	})
	if err := must(notify.New([]notify.Target{target(url)})).Notify(t.Context(), &r); err != nil {
		t.Error(err)
	}
}
