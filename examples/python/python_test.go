package python_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/operation"
)

// proxy stands before the gateway for the first request.
type proxy func(w http.ResponseWriter, r *http.Request, gateway http.Handler)

func needPython(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal("CI is true and python3 is missing")
	} else if err != nil {
		t.Skip("python3 is missing")
	}
	for _, script := range []string{"pay.py", "sekali_client.py"} {
		if _, err := os.Stat(script); err != nil { // The test cache sees this, and not what Python reads.
			t.Fatal(err)
		}
	}
}

func TestThePythonClientKeepsItsKeyAndCallsOnly200Paid(t *testing.T) {
	needPython(t)
	for name, c := range map[string]struct {
		step          enginetest.Step
		first         proxy
		flag          string
		redacted      bool
		want          string
		exit, effects int
	}{
		"paid":                  {flag: "--order=order:4&2", want: "paid:", effects: 1},
		"declined":              {step: enginetest.Decline, want: "not paid: declined", exit: 1},
		"no effect":             {step: enginetest.Refuse, want: "paid:", effects: 1},
		"pending":               {step: enginetest.Pend, want: "unresolved: pending", exit: 3},
		"unknown":               {step: enginetest.LoseAnswer, flag: "--patience=2", want: "unresolved: no final answer", exit: 3, effects: 1},
		"rejected":              {step: enginetest.Reject, want: "not paid: declined", exit: 1},
		"the reason of a 503":   {step: enginetest.Refuse, flag: "--patience=0", want: "unresolved: no final answer (no-effect: ", exit: 3},
		"refused":               {flag: "--order=", want: "refused: invalid-request", exit: 2},
		"paid and redacted":     {redacted: true, want: "paid earlier:", effects: 1},
		"declined and redacted": {step: enginetest.Decline, redacted: true, want: "not paid: declined", exit: 1},
		"lost answer": {want: "paid:", effects: 1, first: func(_ http.ResponseWriter, r *http.Request, gateway http.Handler) {
			gateway.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}},
		"a proxy's 200": {step: enginetest.Decline, want: "not paid: declined", exit: 1, first: func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			fmt.Fprint(w, `{"status":"ok"}`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var provider enginetest.Provider[map[string]any, struct{}]
			provider.Script(c.step)
			provider.FailLookups(errors.New("down"))
			url, _ := serve(t, &provider, c.first, c.redacted)
			args := append([]string{"-B", "pay.py", "order-é", "5", "--url", url}, strings.Fields(c.flag)...)
			cmd := exec.CommandContext(t.Context(), "python3", args...)
			cmd.Env = append(os.Environ(), "SHOP_TOKEN=token")
			output, err := cmd.CombinedOutput()
			if !strings.HasPrefix(string(output), c.want) || cmd.ProcessState.ExitCode() != c.exit || provider.Effects() != c.effects {
				t.Fatalf("%d effects, %v: %s", provider.Effects(), err, output)
			}
		})
	}
}

func serve(t *testing.T, provider engine.Provider[map[string]any, struct{}], first proxy, redacted bool) (url string, eng *engine.Engine) {
	t.Helper()
	eng = enginetest.New(t, enginetest.Config{}).Engine
	charge, err := engine.Register(eng, engine.Kind[map[string]any, struct{}]{Name: "charge", Provider: provider, Retention: operation.Forever})
	if err == nil && redacted {
		_, _ = charge.Do(t.Context(), operation.Key{Scope: "shop", Name: "order-é"}, map[string]any{})
		_, err = eng.Redact(t.Context(), engine.Redaction{Scope: "shop", Key: "order-é"})
	}
	if err != nil {
		t.Fatal(err)
	}
	handler, err := gateway.New(eng, gateway.Config{Clients: []gateway.Client{{Scope: "shop", Token: "token", Kinds: []string{"charge"}}}})
	if err != nil {
		t.Fatal(err)
	}
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := r.Header.Get("Idempotency-Key"); key != "order-é" && r.URL.Path == "/v1/charge" {
			t.Errorf("the key is %q", key)
		}
		if requests.Add(1) == 1 && first != nil {
			first(w, r, handler)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, eng
}

// python runs statements that have the client's names, and returns what they print.
func python(t *testing.T, statements string, args ...string) string {
	t.Helper()
	script := "import sys\nfrom sekali_client import *\nclient = Client(sys.argv[1], 'token')\ntry:\n  " + statements +
		"\nexcept (SekaliError, BadSignature) as e:\n  print(type(e).__name__, e)"
	output, err := exec.CommandContext(t.Context(), "python3", append([]string{"-B", "-c", script}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return strings.TrimSpace(string(output))
}

var order = operation.Key{Scope: "shop", Name: "order-é"}

const perform = `client.perform("charge", "order-é", {"amount": 5}`

func TestThePythonClientWaitsAndHearsOfAReversal(t *testing.T) {
	needPython(t)
	for name, waiting := range map[string]string{"perform": perform + ", wait=True)", "wait": `client.wait("order-é")`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var (
				provider enginetest.Provider[map[string]any, struct{}]
				eng      *engine.Engine
				url      string
			)
			finish := func(verdict operation.Verdict) {
				provider.Finish(order, verdict)
				if _, err := eng.Check(t.Context(), eng.ID(order)); err != nil {
					t.Error(err)
				}
			}
			provider.Script(enginetest.Pend)
			url, eng = serve(t, &provider, func(w http.ResponseWriter, r *http.Request, gateway http.Handler) {
				gateway.ServeHTTP(w, r) // The first answer is that it is pending.
				finish(operation.Succeeded)
			}, false)
			charge, _ := eng.JSON("charge")
			_, _ = charge.Do(t.Context(), order, []byte(`{"amount":5}`))

			got := python(t, "print("+waiting+"['state']); client.cancel('order-é')", url)
			finish(operation.Reversed)
			got += "\n" + python(t, waiting, url)
			if !strings.HasPrefix(got, "committed\nAlreadyPaid it is too late to cancel\nReversed ") || provider.Effects() > 1 {
				t.Fatalf("%d effects: %s", provider.Effects(), got)
			}
		})
	}
}

func TestThePythonClientCancels(t *testing.T) {
	needPython(t)
	var provider enginetest.Provider[map[string]any, struct{}]
	provider.Script(enginetest.Pend)
	url, _ := serve(t, provider.WithCancel(), nil, false)
	got := python(t, `client.cancel("order-é")`, url) + "\n" + python(t, perform+")", url) + "\n" +
		python(t, `print(client.cancel("order-é")["detail"]); `+perform+")", url)
	if want := "Refused not-found: This client has no such operation.\nUnresolved pending\ncancelled\nNotPaid cancelled"; got != want || provider.Effects() != 0 {
		t.Fatalf("%d effects:\n%s\nwant:\n%s", provider.Effects(), got, want)
	}
}

func TestThePythonClientTrustsOnlyASignedNotification(t *testing.T) {
	needPython(t)
	const body = `{"type":"operation.settled","data":{"key":"é"}}`
	secret := "whsec_" + strings.Repeat("A", 32)
	sign := func(secret string, at time.Time) string {
		signer, _ := standardwebhooks.NewWebhook(secret)
		signature, _ := signer.Sign("msg_1", at, []byte(body))
		return signature
	}
	now, old := time.Now(), time.Now().Add(-time.Hour)
	another := sign("whsec_"+strings.Repeat("B", 32), now)
	for _, c := range []struct {
		at                     time.Time
		signatures, body, want string
	}{
		{now, another + " " + sign(secret, now), body, "operation.settled"},
		{now, another, body, "BadSignature no signature fits the secret"},
		{now, sign(secret, now), body + " ", "BadSignature no signature fits the secret"},
		{old, sign(secret, old), body, "BadSignature its time is over five minutes off"},
	} {
		const verify = `print(verify_notification(sys.argv[2], ` +
			`{"Webhook-Id": "msg_1", "Webhook-Timestamp": sys.argv[3], "Webhook-Signature": sys.argv[4]}, sys.argv[5].encode())["type"])`
		if got := python(t, verify, "", secret, fmt.Sprint(c.at.Unix()), c.signatures, c.body); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestThePythonClientRefusesAKeyThatAHeaderWouldChange(t *testing.T) {
	needPython(t)
	var provider enginetest.Provider[map[string]any, struct{}]
	url, _ := serve(t, &provider, nil, false)
	got := python(t, `for key in [" order-é", "order-é\t", '"order"']:
    try: client.perform("charge", key, {})
    except ValueError: print("refused")`, url)
	if got != "refused\nrefused\nrefused" || provider.Effects() != 0 {
		t.Fatalf("%d effects: %s", provider.Effects(), got)
	}
}
