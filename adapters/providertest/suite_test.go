package providertest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestSoundAdapterWithEveryOptionalStepPasses(t *testing.T) {
	Run(t, bankConfig(t, func(*teller) {}))
}

func TestCallOfSeveralRequestsPasses(t *testing.T) {
	Run(t, bankConfig(t, func(a *teller) {
		a.call = func(ctx context.Context, at attempt) (outcome, error) {
			if _, err := a.do(ctx, "get", at); err != nil {
				return outcome{Verdict: operation.NoEffect}, nil //nolint:nilerr // Nothing was confirmed.
			}
			if _, err := a.do(ctx, "confirm", at); err != nil {
				return outcome{}, err
			}
			return a.do(ctx, "get", at)
		}
	}))
}

// failuresOf returns what Run would report up to the end of one scene.
func failuresOf[Req, Res any](t *testing.T, cfg Config[Req, Res], name string) []failure {
	s := newSuite(t.Context(), cfg)
	defer s.close()
	if failures := s.calibrate(); len(failures) > 0 {
		return failures
	}
	for _, sc := range s.scenes() {
		if sc.name == name && sc.skip == "" {
			return s.play(sc)
		}
	}
	t.Fatalf("no scene %q was played", name)
	return nil
}

func expectFailure(t *testing.T, failures []failure, broken promise, fault string) {
	t.Helper()
	if !slices.ContainsFunc(failures, func(f failure) bool { return f.promise == broken && strings.Contains(f.fault, fault) }) {
		t.Errorf("%q was not seen broken by %q; the failures are %v", broken, fault, failures)
	}
	if text := fmt.Sprint(failures); strings.Contains(text, bankToken) {
		t.Errorf("a failure shows the secret: %s", text)
	}
}

// rewrite changes what a step returns.
func rewrite(s *step, change func(outcome, error) (outcome, error)) {
	sound := *s
	*s = func(ctx context.Context, at attempt) (outcome, error) { return change(sound(ctx, at)) }
}

// guess gives a step a verdict for the errors that fit.
func guess(s *step, verdict operation.Verdict, fits func(error) bool) {
	rewrite(s, func(out outcome, err error) (outcome, error) {
		if err != nil && fits(err) {
			return outcome{Verdict: verdict, Value: intent{Amount: 500}}, nil
		}
		return out, err
	})
}

// mistake has a step give one verdict in place of another.
func mistake(s *step, right, wrong operation.Verdict) {
	rewrite(s, func(out outcome, err error) (outcome, error) {
		if out.Verdict == right {
			out.Verdict = wrong
		}
		return out, err
	})
}

func status(code int) func(error) bool {
	return func(err error) bool {
		u, ok := errors.AsType[unreadable](err)
		return ok && u.status == code
	}
}

func timedOut(err error) bool { return errors.Is(err, context.DeadlineExceeded) }

func plainClient(a *teller) { a.client = &http.Client{} }

func TestFlawIsCaught(t *testing.T) {
	const (
		call, lookup, early = "call that succeeds", "lookup of a success", "lookup before the call arrives"
		fence               = "cancel before the call arrives"
	)
	for _, c := range []struct {
		flaw, scene string
		broken      promise
		fault       string
		change      func(*teller)
	}{
		{"a plain client resends on a reused connection", call, oneSend, "reused connection", plainClient},
		{"a plain client follows a 307", call, oneSend, "307", plainClient},
		{"a plain client follows a 308", call, oneSend, "308", plainClient},
		{"a plain client follows a 302", call, oneSend, "302", plainClient},
		{"a 429 is retried", call, oneSend, "429", func(a *teller) {
			a.call = func(ctx context.Context, at attempt) (outcome, error) {
				if out, err := a.do(ctx, "confirm", at); !status(429)(err) {
					return out, err
				}
				return a.do(ctx, "confirm", at)
			}
		}},

		{"a timeout is no effect", call, noGuess, "no answer by the deadline", func(a *teller) { guess(&a.call, operation.NoEffect, timedOut) }},
		{"a timeout is no effect, and the call comes late", call, noGuess, "held", func(a *teller) { guess(&a.call, operation.NoEffect, timedOut) }},
		{"a 409 is a decline", call, noGuess, "409", func(a *teller) { guess(&a.call, operation.Declined, status(409)) }},
		{"a 502 is no effect", call, noGuess, "502", func(a *teller) { guess(&a.call, operation.NoEffect, status(502)) }},
		{"any 200 is a success", call, noGuess, "200 with HTML", func(a *teller) { guess(&a.call, operation.Succeeded, status(200)) }},
		{"any 202 is pending", call, noGuess, "202", func(a *teller) { guess(&a.call, operation.Pending, status(202)) }},
		{"a garbled decline is a success", "call that declines", noGuess, "garbled", func(a *teller) { guess(&a.call, operation.Succeeded, status(200)) }},
		{"a truncated answer is no effect", "call that pends", noGuess, "truncated", func(a *teller) {
			guess(&a.call, operation.NoEffect, func(err error) bool { return strings.Contains(err.Error(), "cut off") })
		}},
		{"pending is a success", "call that pends", clearAnswer, "none", func(a *teller) { mistake(&a.call, operation.Pending, operation.Succeeded) }},
		{"a success is unknown", call, clearAnswer, "none", func(a *teller) { mistake(&a.call, operation.Succeeded, operation.Unknown) }},

		{"Prepare confirms", "prepare", harmlessPrep, "none", func(a *teller) {
			create := a.prepare
			a.prepare = func(ctx context.Context, at attempt) (string, error) {
				_, _ = create(ctx, at)
				_, err := a.do(ctx, "confirm", at)
				return at.Reference, err
			}
		}},
		{"Prepare hides its failure", "prepare", noGuess, "401", func(a *teller) {
			create := a.prepare
			a.prepare = func(ctx context.Context, at attempt) (string, error) {
				handle, _ := create(ctx, at)
				return handle, nil
			}
		}},

		{"a lookup sends the call again", early, harmlessLookup, "none", func(a *teller) { a.lookup = a.call }},
		{"a lookup cancels", early, harmlessLookup, "none", func(a *teller) {
			a.lookup = func(ctx context.Context, at attempt) (outcome, error) {
				defer func() { _, _ = a.cancel(ctx, at) }()
				return a.do(ctx, "get", at)
			}
		}},
		{"a lookup needs the provider's id", call, lookupFinds, "none", func(a *teller) {
			a.lookup = func(ctx context.Context, at attempt) (outcome, error) {
				at.Reference = at.ProviderID
				return a.do(ctx, "get", at)
			}
		}},
		{"a lookup names another id", call, lookupFinds, "none", func(a *teller) {
			rewrite(&a.lookup, func(out outcome, err error) (outcome, error) { out.ProviderID += "x"; return out, err })
		}},
		{"any 404 is absent", lookup, notAbsent, "404", func(a *teller) { guess(&a.lookup, operation.Absent, status(404)) }},
		{"a timeout is absent", early, notAbsent, "deadline", func(a *teller) { guess(&a.lookup, operation.Absent, timedOut) }},
		{"a lookup's 401 is a decline", lookup, noGuess, "401", func(a *teller) { guess(&a.lookup, operation.Declined, status(401)) }},
		{"absent is a decline", early, noGuess, "none", func(a *teller) { mistake(&a.lookup, operation.Absent, operation.Declined) }},

		{"Cancel voids", "cancel of a success", neverUndone, "none", func(a *teller) { a.cancel = a.action("void") }},
		{"Cancel looks, then voids", fence, neverUndone, "overtaken", func(a *teller) { a.cancel = a.closeBy("void") }},
		{"a success is closed", "cancel of a success", closedIsFinal, "none", func(a *teller) { mistake(&a.cancel, operation.Succeeded, operation.Closed) }},
		{"not found is closed", fence, closedIsFinal, "none", func(a *teller) {
			a.cancel = a.lookup
			mistake(&a.cancel, operation.Absent, operation.Closed)
		}},
		{"a cancel's 500 is closed", "cancel of a pending call", closedIsFinal, "500", func(a *teller) { guess(&a.cancel, operation.Closed, status(500)) }},
		{"a cancel's 409 is a success", fence, noGuess, "409", func(a *teller) { guess(&a.cancel, operation.Succeeded, status(409)) }},
		{"a cancelled pending call is a success", "cancel of a pending call", noGuess, "none", func(a *teller) { mistake(&a.cancel, operation.Closed, operation.Succeeded) }},
		{"an open decline stays open", "open decline", openIsClosed, "none", func(a *teller) { a.cancel = a.lookup }},

		{"Match refuses", lookup, matchAccepts, "none", func(a *teller) { a.match = func(order, intent) error { return errors.New("no") } }},
		{"an error quotes the answer", call, noSecret, "500", func(a *teller) {
			rewrite(&a.call, func(out outcome, err error) (outcome, error) {
				if u, ok := errors.AsType[unreadable](err); ok {
					err = errors.New(string(u.body))
				}
				return out, err
			})
		}},
		{"a reason has the secret", lookup, noSecret, "none", func(a *teller) {
			rewrite(&a.lookup, func(outcome, error) (outcome, error) { return outcome{Reason: bankToken}, nil })
		}},
		{"a result has the secret", call, noSecret, "none", func(a *teller) {
			rewrite(&a.call, func(out outcome, err error) (outcome, error) { out.Value.ID = bankToken; return out, err })
		}},
		{"a step panics", lookup, noPanic, "200 with null", func(a *teller) {
			guess(&a.lookup, operation.Unknown, func(error) bool { panic(bankToken) })
		}},
	} {
		t.Run(c.flaw, func(t *testing.T) {
			expectFailure(t, failuresOf(t, bankConfig(t, c.change), c.scene), c.broken, c.fault)
		})
	}
}

func TestCallThatIgnoresItsDeadlineIsCaught(t *testing.T) {
	s := newSuite(t.Context(), bankConfig(t, func(a *teller) {
		a.call = func(ctx context.Context, at attempt) (outcome, error) {
			return a.do(context.WithoutCancel(ctx), "confirm", at)
		}
	}))
	defer s.close()
	s.grace = time.Millisecond // This call never ends, so any wait would do.
	expectFailure(t, s.calibrate(), endsInTime, "held")
}

// reshaped is a teller with another result type, and with no Cancel.
type reshaped[Res any] struct {
	a      *teller
	result Res
}

func (r reshaped[Res]) Prepare(ctx context.Context, at attempt) (string, error) {
	return r.a.Prepare(ctx, at)
}

func (r reshaped[Res]) Call(ctx context.Context, at attempt) (engine.Outcome[Res], error) {
	out, err := r.a.Call(ctx, at)
	return engine.Outcome[Res]{Verdict: out.Verdict, Open: out.Open, Value: r.result}, err
}

func (r reshaped[Res]) Lookup(ctx context.Context, at attempt) (engine.Outcome[Res], error) {
	out, err := r.a.Lookup(ctx, at)
	return engine.Outcome[Res]{Verdict: out.Verdict, Value: r.result}, err
}

func withResult[Res any](t *testing.T, result Res) Config[order, Res] {
	cfg := bankConfig(t, nil)
	return Config[order, Res]{
		Upstream: cfg.Upstream, Succeeds: cfg.Succeeds, Declines: cfg.Declines, Movements: cfg.Movements,
		New: func(baseURL string) (engine.Provider[order, Res], error) {
			return reshaped[Res]{newTeller(baseURL), result}, nil
		},
	}
}

func TestResultThatJSONLosesIsCaught(t *testing.T) {
	const scene = "call that succeeds"
	expectFailure(t, failuresOf(t, withResult(t, struct{ id string }{"1"}), scene), survivesJSON, "none")
	expectFailure(t, failuresOf(t, withResult(t, func() {}), scene), survivesJSON, "none")
	expectFailure(t, failuresOf(t, withResult(t, struct{ Err error }{errors.New("x")}), scene), survivesJSON, "none")
}

func TestOpenDeclineWithNoCancelIsCaught(t *testing.T) {
	expectFailure(t, failuresOf(t, withResult(t, "ok"), "open decline"), openIsClosed, "none")
}

func TestWrongSetUpIsNamed(t *testing.T) {
	type config = Config[order, intent]
	for want, change := range map[string]func(*config){
		"Config.Upstream must be":      func(c *config) { c.Upstream = "localhost:8080" },
		"Config.New is required":       func(c *config) { c.New = nil },
		"cannot both be set":           func(c *config) { c.NewCaller = func(string) (adapter, error) { return nil, errors.New("unused") } },
		"cannot be negative":           func(c *config) { c.ResendWithin = -time.Hour },
		"Config.Succeeds is required":  func(c *config) { c.Succeeds = nil },
		"Config.Movements is required": func(c *config) { c.Movements = nil },
		"an empty secret":              func(c *config) { c.Secrets = []string{""} },
		"money moved 0 times":          func(c *config) { c.Movements = func(attempt) (int, error) { return 0, nil } },
		"money moved 2 times":          func(c *config) { c.Movements = func(attempt) (int, error) { return 2, nil } },
		"making a request: no card":    func(c *config) { c.Succeeds = func() (order, error) { return order{}, errors.New("no card") } },
		"the base URL that New is given": func(c *config) {
			c.New = func(string) (engine.Provider[order, intent], error) { return newTeller(c.Upstream), nil }
		},
	} {
		cfg := bankConfig(t, func(*teller) {})
		change(&cfg)
		got := fmt.Sprint(cfg.validate())
		if cfg.validate() == nil {
			got = fmt.Sprint(failuresOf(t, cfg, "open decline"))
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %q in it", got, want)
		}
	}
}

func TestRunFailsTheTestOfAFlawedAdapter(t *testing.T) {
	const inChild = "PROVIDERTEST_RUN_FLAWED"
	if os.Getenv(inChild) != "" {
		Run(t, bankConfig(t, plainClient))
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$/call_that_succeeds")
	cmd.Env = append(os.Environ(), inChild+"=1")
	output, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(output), "broken: "+string(oneSend)) {
		t.Errorf("the test ended with %v and printed:\n%s", err, output)
	}
}
