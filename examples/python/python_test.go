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

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/operation"
)

// proxy stands before the gateway for the first request.
type proxy func(w http.ResponseWriter, r *http.Request, gateway http.Handler)

func TestThePythonClientKeepsItsKeyAndCallsOnly200Paid(t *testing.T) {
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
			args := append([]string{"-B", "pay.py", "order-é", "5", "--url", serve(t, &provider, c.first, c.redacted)}, strings.Fields(c.flag)...)
			cmd := exec.CommandContext(t.Context(), "python3", args...)
			cmd.Env = append(os.Environ(), "SHOP_TOKEN=token")
			output, err := cmd.CombinedOutput()
			if !strings.HasPrefix(string(output), c.want) || cmd.ProcessState.ExitCode() != c.exit || provider.Effects() != c.effects {
				t.Fatalf("%d effects, %v: %s", provider.Effects(), err, output)
			}
		})
	}
}

func serve(t *testing.T, provider engine.Provider[map[string]any, struct{}], first proxy, redacted bool) (url string) {
	t.Helper()
	eng := enginetest.New(t, enginetest.Config{}).Engine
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
		if key := r.Header.Get("Idempotency-Key"); key != "order-é" {
			t.Errorf("the key is %q", key)
		}
		if requests.Add(1) == 1 && first != nil {
			first(w, r, handler)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
