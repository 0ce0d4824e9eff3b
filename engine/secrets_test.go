package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// indiscreet is a provider that goes wrong in the way that its request names,
// each time with the secret at hand.
type indiscreet struct{}

type secretRequest struct{ Trouble, Card string }

func (p indiscreet) Lookup(ctx context.Context, a engine.Attempt[secretRequest]) (engine.Outcome[json.RawMessage], error) {
	return p.Call(ctx, a)
}

func (indiscreet) Call(_ context.Context, a engine.Attempt[secretRequest]) (out engine.Outcome[json.RawMessage], err error) {
	card := a.Request.Card
	out.Value = json.RawMessage(`"` + card + `"`)
	switch a.Request.Trouble {
	case "panic":
		panic(card)
	case "panic with an error":
		panic(fmt.Errorf("card %s", card))
	case "url":
		err = fmt.Errorf("charging: %w", &url.Error{Op: "Post", URL: "https://pay.example/?token=" + card, Err: context.DeadlineExceeded})
	case "broken result":
		out.Verdict, out.Value = operation.Succeeded, json.RawMessage(`{"`+card+`":`+card)
	case "declined":
		out.Verdict = operation.Declined
	case "unstored":
		out.Verdict = operation.Succeeded
	}
	return out, err
}

func TestNoKeyPayloadOrPanicValueReachesALogAnErrorOrAHistory(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		const secret = "s3cr3t"
		said, err := os.Create(filepath.Join(t.TempDir(), "said"))
		wantErr(t, err, nil)
		defer said.Close()
		f, store := f.tapped(engine.Config{WriteRetry: time.Millisecond, Logger: slog.New(slog.NewTextHandler(said, &slog.HandlerOptions{Level: slog.LevelDebug}))})
		store.onEvery(operation.StatusCommitted, loseWrite)
		charge, err := engine.Register(f.Engine, engine.Kind[secretRequest, json.RawMessage]{Name: "charge", Provider: indiscreet{}, Retention: operation.Forever})
		wantErr(t, err, nil)
		raw, _ := registerTyped(f, rawJSONKind{Name: "raw"})
		say := func(_ any, err error) {
			t.Helper()
			wantSame(t, "failed", err != nil, true)
			fmt.Fprintln(said, err)
		}

		ctx, taken := t.Context(), engine.Exclusive(secret+"url")
		for _, trouble := range []string{"panic", "panic with an error", "url", "broken result", "declined", "unstored"} {
			k := operation.Key{Scope: secret, Name: secret + trouble}
			say(charge.Do(ctx, k, secretRequest{trouble, secret}, engine.Exclusive(secret+trouble)))
			say(charge.Do(ctx, k, secretRequest{trouble, secret + "2"}))
		}
		k := operation.Key{Scope: secret, Name: secret}
		say(charge.Do(ctx, k, secretRequest{Card: secret}, taken))
		say(charge.Do(ctx, key(secret+"\n"), secretRequest{Card: secret}))
		say(charge.Get(ctx, k))
		say(raw.Do(ctx, k, []byte(secret)))
		say(raw.Do(ctx, k, []byte(`{"`+secret+`":1,"`+secret+`":2}`)))
		store.heal()
		f.reconcileAfter(2 * time.Hour)
		for record, err := range f.Engine.List(ctx, engine.Filter{}) {
			wantErr(t, err, nil)
			fmt.Fprintf(said, "%+v\n", record.Notes)
		}

		text, err := os.ReadFile(said.Name())
		wantErr(t, err, nil)
		for _, want := range []string{"panicked with a string", "could not record a call", "flagged for review", "deadline exceeded"} {
			wantSame(t, "has "+want, strings.Contains(string(text), want), true)
		}
		for line := range strings.Lines(string(text)) {
			if strings.Contains(line, secret) {
				t.Errorf("the secret is in %q", line)
			}
		}
	})
}
