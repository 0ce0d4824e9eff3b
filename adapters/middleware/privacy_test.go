package middleware_test

import (
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/engine"
)

func TestARedactedRequestIsNotRunAgainAndSaysThatItWasCarriedOut(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		f.serve(middleware.Config{}, f.echo)
		f.post("k", `{"a":1}`).wantFirst(201)
		if _, err := f.Engine.Redact(t.Context(), engine.Redaction{Scope: "shop", Key: "k"}); err != nil {
			t.Fatal(err)
		}
		for _, body := range []string{`{"a":1}`, `{"a":2}`} {
			if a := f.post("k", body).wantProblem(409, "redacted", false); !strings.Contains(a.body, `"outcome":"committed"`) {
				t.Errorf("no outcome in %s", a.body)
			}
		}
		f.wantRuns(1)
	})
}

func TestAServerThatLacksTheEncryptionKeyAsksForARetry(t *testing.T) {
	eachMode(t, func(t *testing.T, f *fixture) {
		f.serve(middleware.Config{}, f.echo)
		lacking := *f
		var err error
		f.Engine, err = engine.New(f.Store, engine.Config{EncryptionKeys: []engine.EncryptionKey{{ID: "k1", Secret: []byte("0123456789abcdefghijklmnopqrstuv")}}})
		if err != nil {
			t.Fatal(err)
		}
		f.serve(middleware.Config{}, f.echo)
		first := f.post("k", "{}").wantFirst(201)
		lacking.post("k", "{}").wantProblem(503, "unavailable", true)
		f.post("k", "{}").wantReplayOf(first)
		f.wantRuns(1)
	})
}
