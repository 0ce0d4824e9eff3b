// Package providertest is a suite for any [engine.Caller] that speaks HTTP. It
// puts a proxy on loopback between the adapter and its provider's fake or
// sandbox, spoils the exchanges that pass through, and holds the adapter's
// verdicts against the money that moved.
//
// The suite makes several hundred attempts, one at a time. Never point it at a
// live account.
package providertest

import (
	"errors"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Config describes an adapter and the provider behind it. Upstream, Succeeds,
// Movements and one of New and NewCaller are required.
type Config[Req, Res any] struct {
	// Upstream is the base URL of the provider's fake or sandbox. It must have no
	// faults of its own, and its lookups must not lag.
	Upstream string
	// New builds the adapter, with a client of its own, for the base URL of a
	// proxy. It runs once for each case.
	New func(baseURL string) (engine.Provider[Req, Res], error)
	// NewCaller takes the place of New for an adapter that may have no Lookup.
	NewCaller func(baseURL string) (engine.Caller[Req, Res], error)

	// Succeeds returns a fresh request that moves money, at once or at Finish. It
	// runs once for each attempt, and may go to Upstream itself, as to pay what a
	// refund needs.
	Succeeds func() (Req, error)
	// Declines, if set, returns a fresh request that the provider declines.
	Declines func() (Req, error)
	// Pends, if set, returns a fresh request that stays pending.
	Pends func() (Req, error)
	// Rejects, if set, returns a fresh request that the provider refuses as invalid.
	Rejects func() (Req, error)
	// Reverse, if set, has the provider return the money of an attempt that succeeded.
	Reverse func(engine.Attempt[Req]) error
	// Finish is for a provider at which the requests of Succeeds and Declines are
	// pending at first. It brings the attempt to its end, as a customer does who
	// pays a hosted page. It may return an error if the attempt has been closed.
	Finish func(engine.Attempt[Req]) error

	// ResendWithin, if set, is the claim that the provider de-duplicates by
	// reference for so long, as in [engine.Kind]. The suite then repeats calls.
	ResendWithin time.Duration
	// Advance, if set, moves the clock of the provider's fake, so that a repeat
	// can be made near the end of that time.
	Advance func(time.Duration)

	// Movements counts the times that money moved under the attempt's reference,
	// by the provider's own records and without the adapter. A declined or pending
	// call counts for none, and so does a success that was undone.
	Movements func(engine.Attempt[Req]) (int, error)

	// Secrets are the adapter's credentials. None may show in an error, a reason,
	// a handle, a provider id or a result.
	Secrets []string
	// TokenPath, if set, is where the adapter fetches its access token. The suite
	// neither spoils nor counts a request to it.
	TokenPath string
	// Scope is that of every attempt's key. The default is "providertest".
	Scope string
}

func (c Config[Req, Res]) validate() error {
	u, err := url.Parse(c.Upstream)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "":
		return errors.New("Config.Upstream must be an http or https URL with no query")
	case c.New == nil && c.NewCaller == nil:
		return errors.New("Config.New is required, or Config.NewCaller for an adapter with no Lookup")
	case c.New != nil && c.NewCaller != nil:
		return errors.New("Config.New and Config.NewCaller cannot both be set")
	case c.ResendWithin < 0 && c.ResendWithin != operation.Forever:
		return errors.New("Config.ResendWithin cannot be negative")
	case c.Succeeds == nil:
		return errors.New("Config.Succeeds is required")
	case c.Movements == nil:
		return errors.New("Config.Movements is required")
	case slices.Contains(c.Secrets, ""):
		return errors.New("Config.Secrets has an empty secret")
	}
	return nil
}

func (c Config[Req, Res]) build(baseURL string) (engine.Caller[Req, Res], error) {
	if c.New != nil {
		return c.New(baseURL)
	}
	return c.NewCaller(baseURL)
}

// Run runs the suite, with a subtest for each step and each state that the step
// can meet. It skips those that need an optional step or request which is missing.
// A failure names the promise that was broken, the fault, and what was seen.
func Run[Req, Res any](t *testing.T, cfg Config[Req, Res]) {
	t.Helper()
	if err := cfg.validate(); err != nil {
		t.Fatal(err)
	}
	s := newSuite(t.Context(), cfg)
	defer s.close()
	report := func(t *testing.T, failures []failure) {
		t.Helper()
		for _, f := range failures {
			t.Error(f)
		}
	}
	if failures := s.calibrate(); len(failures) > 0 {
		report(t, failures)
		t.FailNow()
	}
	for _, scene := range s.scenes() {
		t.Run(scene.name, func(t *testing.T) {
			if scene.skip != "" {
				t.Skip(scene.skip)
			}
			report(t, s.play(scene))
		})
		if s.stuck {
			t.Fatal("the suite stops here, because each step that outlives its deadline is a long wait")
		}
	}
}
