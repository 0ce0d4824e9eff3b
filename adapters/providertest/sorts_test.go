package providertest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// sender is an adapter for restfake with no Lookup. Ends is what the fake is to simulate.
type sender struct {
	url    string
	client *http.Client
	traits engine.Traits
	// call, lookup and find can be replaced by a test.
	call, lookup, find step
}

func (s *sender) Call(ctx context.Context, at attempt) (outcome, error) { return s.call(ctx, at) }
func (s *sender) Traits() engine.Traits                                 { return s.traits }

// follower is a sender with a Lookup, and finder one that can also find by reference.
type (
	follower struct{ *sender }
	finder   struct{ follower }
)

func (f follower) Lookup(ctx context.Context, at attempt) (outcome, error) { return f.lookup(ctx, at) }
func (f finder) FindByReference(ctx context.Context, at attempt) (outcome, error) {
	return f.find(ctx, at)
}

func (s *sender) send(ctx context.Context, method, path, key string, body []byte) (out outcome, err error) {
	req, _ := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	req.Header.Set("Idempotency-Key", key)
	resp, err := s.client.Do(req) //nolint:bodyclose // ReadBody closes it.
	if err != nil {
		return out, sendonce.Scrub(err)
	}
	out.HTTPStatus = resp.StatusCode
	var answer struct {
		intent
		Error any
	}
	if body, err = sendonce.ReadBody(resp, 1<<20); err != nil || json.Unmarshal(body, &answer) != nil {
		return out, errors.New("no readable answer")
	}
	problem, _ := answer.Error.(string)
	out.Value, out.ProviderID = answer.intent, answer.ID
	out.Verdict = map[string]operation.Verdict{
		"paid": operation.Succeeded, "declined": operation.Declined, "pending": operation.Pending,
		"reversed": operation.Reversed, "rejected": operation.Rejected, "not found": operation.Absent,
	}[cmp.Or(answer.Status, problem)]
	return out, nil
}

func newSender(url string) *sender {
	s := &sender{url: url, client: sendonce.NewClient(sendonce.Config{})}
	s.call = func(ctx context.Context, at attempt) (outcome, error) {
		body, _ := json.Marshal(map[string]any{"amount": at.Request.Amount, "simulate": at.Request.Ends})
		return s.send(ctx, http.MethodPost, "/charges", at.Reference, body)
	}
	s.lookup = func(ctx context.Context, at attempt) (outcome, error) {
		return s.send(ctx, http.MethodGet, "/charges/by-id/"+at.ProviderID, "", nil)
	}
	s.find = func(ctx context.Context, at attempt) (outcome, error) {
		return s.send(ctx, http.MethodGet, "/charges/"+at.Reference, "", nil)
	}
	return s
}

type adapter = engine.Caller[order, intent]

func callOnly(s *sender) adapter { return s }

func byID(s *sender) adapter {
	s.traits.Lookup = engine.LookupByProviderID
	return follower{s}
}

func byIDWithFinder(s *sender) adapter {
	byID(s)
	return finder{follower{s}}
}

// fakeConfig starts a restfake, and claims that it de-duplicates for an hour.
func fakeConfig(t *testing.T, cfg restfake.Config, build func(*sender) adapter) Config[order, intent] {
	var elapsed atomic.Int64
	cfg.Now = func() time.Time { return time.Unix(0, elapsed.Load()) }
	fake := restfake.New(cfg)
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	return Config[order, intent]{
		Upstream:  server.URL,
		NewCaller: func(baseURL string) (adapter, error) { return build(newSender(baseURL)), nil },
		Succeeds:  ends("paid"), Declines: ends("declined"), Pends: ends("pending"), Rejects: ends("rejected"),
		Reverse: func(at attempt) error { fake.Reverse(at.Reference); return nil },
		Movements: func(at attempt) (n int, _ error) {
			for _, e := range fake.Ledger() {
				if strings.HasPrefix(e.Reference, at.Reference) { // A flawed adapter may add to the key.
					n += e.Movements
				}
			}
			return n, nil
		},
		ResendWithin: time.Hour,
		Advance:      func(d time.Duration) { elapsed.Add(int64(d)) },
	}
}

var forAnHour = restfake.Config{Deduplicate: true, ForgetAfter: time.Hour}

func TestEachSortOfProviderPasses(t *testing.T) {
	t.Run("at most once", func(t *testing.T) {
		cfg := fakeConfig(t, restfake.Config{NoLookup: true}, callOnly)
		cfg.ResendWithin = 0
		Run(t, cfg)
	})
	t.Run("de-duplicates", func(t *testing.T) { Run(t, fakeConfig(t, forAnHour, callOnly)) })
	t.Run("follows its id and finds", func(t *testing.T) { Run(t, fakeConfig(t, forAnHour, byIDWithFinder)) })
	t.Run("hosts a page", func(t *testing.T) { Run(t, pageConfig(t, func(*teller) {})) })
}

// pageConfig describes a bank at which a confirmed intent waits for its customer.
func pageConfig(t *testing.T, change func(*teller)) Config[order, intent] {
	cfg := bankConfig(t, change)
	customer := newTeller(cfg.Upstream)
	t.Cleanup(customer.client.CloseIdleConnections)
	cfg.Succeeds, cfg.Declines = ends("pending"), nil
	cfg.Finish = func(at attempt) error {
		_, err := customer.do(t.Context(), "pay", at)
		return err
	}
	return cfg
}

func TestCancelThatLosesToTheCustomerIsCaught(t *testing.T) {
	const scene = "cancel of an unfinished call"
	voids := pageConfig(t, func(a *teller) { a.cancel = a.closeBy("void") })
	expectFailure(t, failuresOf(t, voids, scene), neverUndone, "overtaken")
	leavesOpen := pageConfig(t, func(a *teller) {
		a.cancel = a.lookup
		mistake(&a.cancel, operation.Pending, operation.Closed)
	})
	expectFailure(t, failuresOf(t, leavesOpen, scene), closedIsFinal, "none")
}

func TestFalseClaimToDeduplicateIsCaught(t *testing.T) {
	for _, scene := range []string{"repeat after a lost answer", "repeat of a pending call", "repeat before the call arrives"} {
		expectFailure(t, failuresOf(t, fakeConfig(t, restfake.Config{}, callOnly), scene), deduplicated, "none")
	}
	for _, claim := range []time.Duration{2 * time.Hour, operation.Forever} {
		cfg := fakeConfig(t, forAnHour, callOnly)
		cfg.ResendWithin = claim
		expectFailure(t, failuresOf(t, cfg, "repeat near the end of the window"), deduplicated, "none")
	}
}

// onDuplicate gives a call that the fake has answered before another verdict.
func onDuplicate(verdict operation.Verdict) func(*sender) {
	seen := map[string]bool{}
	return func(s *sender) {
		sound := s.call
		s.call = func(ctx context.Context, at attempt) (outcome, error) {
			out, err := sound(ctx, at)
			if seen[at.Reference] {
				out = outcome{Verdict: verdict}
			}
			seen[at.Reference] = true
			return out, err
		}
	}
}

// alter changes the outcomes of a step.
func alter(s *step, change func(*outcome)) {
	rewrite(s, func(out outcome, err error) (outcome, error) { change(&out); return out, err })
}

func TestFlawOfAnotherSortIsCaught(t *testing.T) {
	const call, repeat, find = "call that succeeds", "repeat after a lost answer", "find of a success"
	for _, c := range []struct {
		flaw, scene string
		broken      promise
		fault       string
		change      func(*sender)
	}{
		{"each process has its own keys", repeat, deduplicated, "none", func(s *sender) {
			suffix, sound := rand.Text(), s.call
			s.call = func(ctx context.Context, at attempt) (outcome, error) {
				at.Reference += "/" + suffix
				return sound(ctx, at)
			}
		}},
		{"a duplicate is a decline", repeat, noGuess, "none", onDuplicate(operation.Declined)},
		{"a duplicate is rejected", repeat, noGuess, "none", onDuplicate(operation.Rejected)},
		{"a duplicate says nothing", repeat, repeatTells, "none", onDuplicate(operation.Unknown)},
		{"no HTTP status", "repeat after a 500", statusIsGiven, "none", func(s *sender) { alter(&s.call, func(o *outcome) { o.HTTPStatus = 0 }) }},
		{"no id to follow", call, idIsNamed, "none", func(s *sender) { alter(&s.call, func(o *outcome) { o.ProviderID = "" }) }},
		{"a 409 is rejected", call, noGuess, "409", func(s *sender) {
			alter(&s.call, func(o *outcome) {
				if o.HTTPStatus == http.StatusConflict {
					o.Verdict = operation.Rejected
				}
			})
		}},
		{"a rejection is no effect", "call that is rejected", clearAnswer, "none", func(s *sender) { mistake(&s.call, operation.Rejected, operation.NoEffect) }},
		{"a reversal is a decline", "lookup of a reversal", reversalShows, "none", func(s *sender) { mistake(&s.lookup, operation.Reversed, operation.Declined) }},
		{"a conflict has a verdict", "lookup of a success", lookupFinds, "none", func(s *sender) { alter(&s.lookup, func(o *outcome) { o.Conflict = "two" }) }},
		{"a find needs the provider's id", find, finderFinds, "none", func(s *sender) { s.find = s.lookup }},
		{"a find names another id", find, finderFinds, "none", func(s *sender) { alter(&s.find, func(o *outcome) { o.ProviderID += "x" }) }},
		{"a find's failure is absent", find, notAbsent, "500", func(s *sender) { mistake(&s.find, operation.Unknown, operation.Absent) }},
		{"a find takes another's payment", "find of an unused reference", noGuess, "none", func(s *sender) { mistake(&s.find, operation.Absent, operation.Succeeded) }},
	} {
		t.Run(c.flaw, func(t *testing.T) {
			cfg := fakeConfig(t, forAnHour, func(s *sender) adapter { c.change(s); return byIDWithFinder(s) })
			expectFailure(t, failuresOf(t, cfg, c.scene), c.broken, c.fault)
		})
	}
}

func TestAbsentFromAnAdapterThatDeniesItIsCaught(t *testing.T) {
	cfg := fakeConfig(t, forAnHour, func(s *sender) adapter {
		s.traits.NoAbsent, s.lookup = true, s.find
		return follower{s}
	})
	expectFailure(t, failuresOf(t, cfg, "lookup before the call arrives"), traitsHold, "none")
}
