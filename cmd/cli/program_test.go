package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

func TestAProgramsKindTakesOnlyItsOwnType(t *testing.T) {
	t.Parallel()
	type payout struct {
		Amount int `json:"amount"`
	}
	f := newFixture(t, testdb.SQLite(t))
	var hooked []int
	f.own.Setup = func(e *engine.Engine) error {
		_, err := engine.Register(e, engine.Kind[payout, struct{}]{
			Name: "payout", Provider: new(enginetest.Provider[payout, struct{}]), Retention: operation.Forever,
			OnSettled: engine.AtLeastOnce(func(_ context.Context, s engine.Settled[payout, struct{}]) error {
				hooked = append(hooked, s.Request.Amount)
				return nil
			}),
		})
		return err
	}
	in := f.addClients("payout")
	f.sekali(exitOK, "config", "check").says("kinds charge, payout")
	f.wantNoFile()

	f.sekali(exitBadInput, "run", "payout", f.write("bad.jsonl", `{"key":"a","request":{"sum":5}}`), "--scope", "shop").says(`"sum"`)
	f.sekali(exitOK, "run", "payout", f.write("good.jsonl", `{"key":"a","request":{"amount":5}}`), "--scope", "shop")
	want(f, "hooks and notifications", fmt.Sprintf("%v %v", hooked, in.state("a")), "[5] committed")
}

func TestResolveReachesAMiddlewaresRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	quiet := slog.New(slog.DiscardHandler)
	once := middleware.Config{Mode: middleware.Once(), Scope: func(*http.Request) string { return "shop" }, Timeout: time.Second, Logger: quiet}
	app, err := engine.New(f.db.Open(t), engine.Config{Logger: quiet})
	must(f, err)
	wrap, err := middleware.New(app, once)
	must(f, err)
	post := func() int {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/orders", nil)
		r.Header.Set("Idempotency-Key", "k")
		wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("halfway") })).ServeHTTP(w, r)
		return w.Code
	}
	f.db.Advance(-time.Minute) // So the commands find the deadline passed.
	post()
	o := f.list()["k"]
	resolve := []string{"ops", "resolve", o.ID, "--as", "committed", "--version", fmt.Sprint(o.Version), "--reason", "shipped", "--result", `{"status":201}`}
	f.sekali(exitRefused, resolve...).says("no provider for kind")

	f.own.Setup = func(e *engine.Engine) error {
		_, err := middleware.New(e, once)
		return err
	}
	f.sekali(exitOK, resolve...)
	want(f, "the replay", post(), http.StatusCreated)
}
