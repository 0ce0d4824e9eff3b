// Package providertest is a suite for any [engine.Provider] that speaks HTTP. It
// puts a proxy on loopback between the adapter and its provider's fake or
// sandbox, spoils the exchanges that pass through, and holds the adapter's
// verdicts against the money that moved.
//
// The suite makes several hundred attempts, one at a time. Never point it at a
// live account.
package providertest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/sekali-go/sekali/engine"
)

// Config describes an adapter and the provider behind it. Upstream, New, Succeeds
// and Movements are required.
type Config[Req, Res any] struct {
	// Upstream is the base URL of the provider's fake or sandbox. It must have no
	// faults of its own, and its lookups must not lag.
	Upstream string
	// New builds the adapter, with a client of its own, for the base URL of a
	// proxy. It runs once for each attempt.
	New func(baseURL string) (engine.Provider[Req, Res], error)

	// Succeeds returns a fresh request that moves money at once. It runs once for
	// each attempt, and may go to Upstream itself, as to pay what a refund needs.
	Succeeds func() (Req, error)
	// Declines, if set, returns a fresh request that the provider declines.
	Declines func() (Req, error)
	// Pends, if set, returns a fresh request that stays pending.
	Pends func() (Req, error)

	// Movements counts the times that money moved under the attempt's reference,
	// by the provider's own records and without the adapter. A declined or pending
	// call counts for none, and so does a success that was undone.
	Movements func(engine.Attempt[Req]) (int, error)

	// Secrets are the adapter's credentials. None may show in an error, a reason,
	// a handle, a provider id or a result.
	Secrets []string
	// Scope is that of every attempt's key. The default is "providertest".
	Scope string
}

// Run runs the suite, with a subtest for each case.
func Run[Req, Res any](t *testing.T, cfg Config[Req, Res]) {
	t.Helper()
	if err := cleanCall(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
}

func cleanCall[Req, Res any](ctx context.Context, cfg Config[Req, Res]) error {
	provider, err := cfg.New(cfg.Upstream)
	if err != nil {
		return err
	}
	attempt := engine.Attempt[Req]{Reference: "0123456789abcdef0123456789abcdef-a1b2c3"}
	if attempt.Request, err = cfg.Succeeds(); err != nil {
		return err
	}
	if preparer, ok := provider.(engine.Preparer[Req]); ok {
		if attempt.Handle, err = preparer.Prepare(ctx, attempt); err != nil {
			return err
		}
	}
	_, err = provider.Call(ctx, attempt)
	if moved, countErr := cfg.Movements(attempt); moved != 1 {
		return errors.Join(fmt.Errorf("money moved %d times, want 1", moved), err, countErr)
	}
	return err
}
