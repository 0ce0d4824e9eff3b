package midtrans_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestAnUnclearOrUnsafeConfigIsRefused(t *testing.T) {
	keyFor := func(context.Context, string) (string, error) { return "k", nil }
	for i, c := range []struct {
		cfg  midtrans.Config
		want string
	}{
		{midtrans.Config{ServerKey: "SECRET"}, "the environment must be"},
		{midtrans.Config{ServerKey: "SECRET", Environment: "live"}, "the environment must be"},
		{midtrans.Config{ServerKey: "SECRET", Environment: midtrans.Sandbox, BaseURL: "https://pay.example"}, "not both"},
		{midtrans.Config{ServerKey: "SECRET", BaseURL: "http://pay.example"}, "must be https"},
		{midtrans.Config{ServerKey: "SECRET", BaseURL: "http://127.0.0.1.pay.example"}, "must be https"},
		{midtrans.Config{ServerKey: "SECRET", BaseURL: "ftp://localhost"}, "must be https"},
		{midtrans.Config{ServerKey: "SECRET", BaseURL: "pay.example"}, "must have a host"},
		{midtrans.Config{ServerKey: "SECRET", BaseURL: "https://SECRET@pay.example"}, "no user"},
		{midtrans.Config{ServerKey: "SECRET", BaseURL: "https://pay.example?SECRET"}, "no user, query"},
		{midtrans.Config{ServerKey: "SECRET", BaseURL: "https://pay.example/v2/"}, "/v2"},
		{midtrans.Config{Environment: midtrans.Sandbox}, "key is empty"},
		{midtrans.Config{Environment: midtrans.Sandbox, ServerKey: "SECRET\n"}, "line break"},
		{midtrans.Config{Environment: midtrans.Sandbox, ServerKey: "SB-Mid-client-SECRET"}, "is a client key"},
		{midtrans.Config{Environment: midtrans.Production, ServerKey: "SB-Mid-server-SECRET"}, "is for the sandbox"},
		{midtrans.Config{Environment: midtrans.Sandbox, ServerKey: "SECRET", ServerKeyFor: keyFor}, "not both"},
	} {
		_, err := midtrans.NewClient(c.cfg)
		wantRefusal(t, fmt.Sprint("config ", i), err, c.want)
	}
	for _, base := range []string{"https://pay.example/midtrans/", "http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1"} {
		_, err := midtrans.NewClient(midtrans.Config{BaseURL: base, ServerKey: "k"})
		must(t, err)
	}
}

func TestEachEnvironmentHasItsHost(t *testing.T) {
	for environment, want := range map[midtrans.Environment]string{
		midtrans.Sandbox:    "https://api.sandbox.midtrans.com https://app.sandbox.midtrans.com",
		midtrans.Production: "https://api.midtrans.com https://app.midtrans.com",
	} {
		client, err := midtrans.NewClient(midtrans.Config{Environment: environment, ServerKey: "k"})
		must(t, err)
		if got := client.URLs(); got != want {
			t.Errorf("%s is at %s, want %s", environment, got, want)
		}
	}
}

func TestTheDestinationIsTheServerAndTheKey(t *testing.T) {
	seen := map[string]bool{}
	for _, cfg := range []midtrans.Config{
		{Environment: midtrans.Sandbox, ServerKey: "a"}, {Environment: midtrans.Sandbox, ServerKey: "b"},
		{Environment: midtrans.Production, ServerKey: "a"},
	} {
		c, err := midtrans.NewClient(cfg)
		must(t, err)
		for _, p := range []engine.Describer{midtrans.Charges(c), midtrans.Snap(c), midtrans.Captures(c), midtrans.Refunds(c)} {
			seen[p.Traits().Destination] = true
		}
	}
	if len(seen) != 3 {
		t.Errorf("three accounts have %d destinations", len(seen))
	}
}

func keyOfScope(_ context.Context, scope string) (string, error) {
	switch scope {
	case "a", "b":
		return "key-" + scope, nil
	case "blank":
		return "", nil
	}
	return "", errors.New("SECRET")
}

func TestEachScopeUsesItsOwnAccount(t *testing.T) {
	accounts := map[string]*midtransfake.Server{
		"key-a": midtransfake.New(midtransfake.Config{ServerKey: "key-a"}),
		"key-b": midtransfake.New(midtransfake.Config{ServerKey: "key-b"}),
	}
	client, err := midtrans.NewClient(midtrans.Config{
		ServerKeyFor: keyOfScope,
		BaseURL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			user, _, _ := r.BasicAuth()
			accounts[user].ServeHTTP(w, r)
		})),
	})
	must(t, err)
	for scope, want := range map[string]operation.Verdict{"a": pending, "b": pending, "blank": noEffect, "missing": noEffect} {
		attempt := chargeAttempt{Key: operation.Key{Scope: scope}, Reference: "order-" + scope, Request: transfer()}
		out, err := midtrans.Charges(client).Call(t.Context(), attempt)
		wantVerdict(t, "Call in "+scope, out, err, want)
		if strings.Contains(out.Reason, "SECRET") {
			t.Errorf("the reason is %q", out.Reason)
		}
		if want == pending {
			out, err = midtrans.Charges(client).Cancel(t.Context(), attempt)
			wantVerdict(t, "Cancel in "+scope, out, err, closed)
		}
	}
	for _, scope := range []string{"a", "b"} {
		if ledger := accounts["key-"+scope].Ledger(); len(ledger) != 1 || ledger["order-"+scope].Status != "expire" {
			t.Errorf("account %s has %v", scope, ledger)
		}
	}
}
