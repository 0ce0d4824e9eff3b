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
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/notify"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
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
	return notify.Target{Scope: "shop", Kinds: []string{"charge"}, URL: url, Secrets: []string{secret}}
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
	provider.FailLookups(errors.New("down")) // The provider's own answer would outrank the typed one.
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
		if _, err := notify.New([]notify.Target{{URL: bad[0], Secrets: bad[1:]}}); err == nil || strings.Contains(err.Error(), "s3cret") {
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

// notifying returns an engine that tells the targets, and its kind.
func notifying(t *testing.T, targets ...notify.Target) (*enginetest.Env, *engine.Handle[int, int], *enginetest.Provider[int, int]) {
	env := enginetest.New(t, enginetest.Config{Engine: engine.Config{Notifier: must(notify.New(targets))}})
	provider := &enginetest.Provider[int, int]{}
	return env, must(engine.Register(env.Engine, engine.Kind[int, int]{Name: "charge", Provider: provider, Retention: operation.Forever})), provider
}

func TestAListenerThatHasHeardIsNotToldAgainAndHearsOfAReversal(t *testing.T) {
	t.Parallel()
	var tries, heard atomic.Int64
	up := listen(t, func(http.ResponseWriter, *http.Request) { heard.Add(1) })
	down := listen(t, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) <= 4 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	env, charge, provider := notifying(t, target(down), target(up))
	pass := func(n int, wantTries, wantHeard int64) {
		t.Helper()
		for range n {
			env.Drain()
			env.Advance(time.Minute)
		}
		if tries.Load() != wantTries || heard.Load() != wantHeard {
			t.Fatalf("the listeners got %d and %d, want %d and %d", tries.Load(), heard.Load(), wantTries, wantHeard)
		}
	}
	must(charge.Do(t.Context(), settled.Key, 5))
	pass(2, 2, 1)
	provider.Finish(settled.Key, operation.Reversed)
	must(charge.Check(t.Context(), settled.Key))
	pass(1, 3, 2)
	pass(4, 6, 2)
	if notes := must(charge.Get(t.Context(), settled.Key)).Record.Notes; notes.HooksOwed != 0 || notes.Told != nil {
		t.Errorf("left in the notes: %+v", notes)
	}
}

func TestAListenerThatHangsDelaysNoOther(t *testing.T) {
	t.Parallel()
	const backlog = 200 // More than one scope may send at once.
	for scope, want := range map[string]int{"rival": 1, "shop": backlog + 1} {
		t.Run(scope, func(t *testing.T) {
			t.Parallel()
			hanging, heard := make(chan struct{}, 2*backlog), make(chan struct{}, 2*backlog)
			hung := target(listen(t, func(http.ResponseWriter, *http.Request) { hanging <- struct{}{}; <-t.Context().Done() }))
			healthy := target(listen(t, func(http.ResponseWriter, *http.Request) { heard <- struct{}{} }))
			healthy.Scope = scope
			notifier, quiet := must(notify.New([]notify.Target{hung, healthy})), slog.New(slog.DiscardHandler)
			notifier.RemoveTimeout()
			env := enginetest.New(t, enginetest.Config{Engine: engine.Config{Notifier: notifier, Logger: quiet}})
			charge := must(engine.Register(env.Engine, engine.Kind[int, int]{
				Name: "charge", Provider: &enginetest.Provider[int, int]{}, Retention: operation.Forever, Timeout: time.Hour,
			}))
			var paying sync.WaitGroup
			for i := range backlog {
				paying.Go(func() { must(charge.Do(t.Context(), operation.Key{Scope: "shop", Name: fmt.Sprint(i)}, 5)) })
			}
			paying.Wait()
			go must(reconciler.New(env.Engine, reconciler.Config{Logger: quiet})).Run(t.Context())
			<-hanging
			must(charge.Do(t.Context(), operation.Key{Scope: scope, Name: "late"}, 5))
			for range want {
				select {
				case <-heard:
				case <-time.After(time.Minute):
					t.Fatal("the healthy listener was held up")
				}
			}
		})
	}
}

func TestRetryAfterIsObeyedForEveryOperationOfTheListener(t *testing.T) {
	t.Parallel()
	var tries atomic.Int64
	env, charge, _ := notifying(t, target(listen(t, func(w http.ResponseWriter, _ *http.Request) {
		tries.Add(1)
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})))
	for _, name := range []string{"first", "second"} {
		key := operation.Key{Scope: "shop", Name: name}
		must(charge.Do(t.Context(), key, 5))
		env.Drain()
		if r := must(charge.Get(t.Context(), key)).Record; tries.Load() != 1 || r.HookAt.Sub(r.SettledAt) < 9*time.Minute {
			t.Fatalf("%s: %d tries, and the next after %s", name, tries.Load(), r.HookAt.Sub(r.SettledAt))
		}
	}
}

func TestEachSecretVerifiesWhileOneIsRolled(t *testing.T) {
	t.Parallel()
	next := "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, 32))
	var verified atomic.Int64
	rolling := target(listen(t, func(_ http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		for _, secret := range []string{secret, next} {
			if must(standardwebhooks.NewWebhook(secret)).Verify(body, r.Header) == nil {
				verified.Add(1)
			}
		}
	}))
	rolling.Secrets = append(rolling.Secrets, next)
	if err := must(notify.New([]notify.Target{rolling})).Notify(t.Context(), settled); err != nil || verified.Load() != 2 {
		t.Fatalf("%d secrets verified: %v", verified.Load(), err)
	}
}
