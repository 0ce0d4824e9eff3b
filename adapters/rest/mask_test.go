package rest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestACredentialThatTheProviderEchoesIsMasked(t *testing.T) {
	cfg := config(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"id":"1","status":"paid","amount":500,"currency":"USD","auth":%q,"version":%q}`,
			r.Header.Get("Authorization"), r.Header.Get("Version"))
	})))
	cfg.Call.Headers = map[string]string{"Authorization": "Bearer hunter2-hunter2", "Version": "2026-01-01"}
	p, err := rest.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	attempt := engine.Attempt[json.RawMessage]{Reference: "r", Request: json.RawMessage(payment)}
	called, _ := p.Call(t.Context(), attempt)
	found, _ := p.Lookup(t.Context(), attempt)
	for _, out := range []engine.Outcome[json.RawMessage]{called, found} {
		if out.Verdict != operation.Succeeded || !strings.HasSuffix(string(out.Value), `"auth":"Bearer [masked]","version":"2026-01-01"}`) {
			t.Errorf("the outcome is %s: %s", out.Verdict, out.Value)
		}
	}
}
