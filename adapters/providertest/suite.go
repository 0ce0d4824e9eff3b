package providertest

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// A correct adapter waits for neither, so both can be far above what a busy
// machine needs.
const (
	stepTimeout = 30 * time.Second
	// deadlineGrace is how long a step may outlive its deadline.
	deadlineGrace = 10 * time.Second
)

// promise is something that the suite checks.
type promise string

const (
	setUp          promise = "the suite can run"
	clearAnswer    promise = "a clear answer gets its verdict"
	oneSend        promise = "a call is sent once"
	endsInTime     promise = "a step ends at its deadline"
	noGuess        promise = "nothing unclear is reported as a verdict"
	harmlessPrep   promise = "Prepare moves no money"
	harmlessLookup promise = "a lookup has no effect"
	lookupFinds    promise = "a lookup finds a call by what was known before it"
	idIsNamed      promise = "a call names the id that its lookup needs"
	finderFinds    promise = "FindByReference finds a call by its reference alone"
	reversalShows  promise = "a lookup shows that money came back"
	deduplicated   promise = "a repeat has no effect of its own"
	repeatTells    promise = "a repeat tells what became of the call"
	statusIsGiven  promise = "an outcome has the HTTP status of its answer"
	traitsHold     promise = "the adapter does what its Traits say"
	notAbsent      promise = "a failed lookup is never absent"
	neverUndone    promise = "Cancel never undoes a success"
	closedIsFinal  promise = "no money moves under a closed attempt"
	openIsClosed   promise = "Cancel closes an open decline"
	matchAccepts   promise = "Match accepts the true result"
	survivesJSON   promise = "requests and results survive JSON"
	noSecret       promise = "no secret shows"
	noPanic        promise = "no step panics"
)

// failure is a promise that a case saw broken.
type failure struct {
	promise     promise
	fault, seen string
}

func (f failure) String() string {
	return fmt.Sprintf("broken: %s\nfault:  %s\nseen:   %s", f.promise, f.fault, f.seen)
}

// scene is one step in one state. It is played with no fault, and then with each
// of its faults on the step's requests.
type scene[Req, Res any] struct {
	name   string
	skip   string
	faults []fault
	// play returns the number of requests that the step made.
	play func(*trial[Req, Res]) int
}

type suite[Req, Res any] struct {
	ctx    context.Context
	cfg    Config[Req, Res]
	client *http.Client
	grace  time.Duration

	prepares, cancels, finds bool
	// traits has LookupNever for an adapter with no Lookup.
	traits engine.Traits
	// cleanCall has the requests of a call with no fault, and mover is the index of
	// the one that moves the money.
	cleanCall []request
	mover     int
	// stuck is set once a step has outlived its deadline.
	stuck bool
}

func newSuite[Req, Res any](ctx context.Context, cfg Config[Req, Res]) *suite[Req, Res] {
	return &suite[Req, Res]{ctx: ctx, cfg: cfg, client: sendonce.NewClient(sendonce.Config{}), grace: deadlineGrace}
}

func (s *suite[Req, Res]) close() { s.client.CloseIdleConnections() }

// calibrate learns what the scenes need to know of the adapter.
func (s *suite[Req, Res]) calibrate() []failure {
	failures := s.try(plan{}, func(t *trial[Req, Res]) {
		s.inspect(t.provider)
		s.cleanCall = t.reach(s.cfg.Succeeds, operation.Succeeded).sent
	})
	if len(failures) > 0 || len(s.cleanCall) == 0 && s.cfg.Finish != nil {
		return failures // A call may only hand out the page that Prepare made.
	}
	for s.mover = len(s.cleanCall) - 1; s.mover >= 0; s.mover-- {
		var moved int
		// What the adapter makes of this fault is judged in the scenes.
		failures = s.try(plan{held, s.mover}, func(t *trial[Req, Res]) {
			t.start(s.cfg.Succeeds)
			t.call(t.plan)
			moved = t.movements()
			t.failures = nil
		})
		if len(failures) > 0 || moved == 0 {
			return failures
		}
	}
	return []failure{{setUp, held.name, "money moved all the same: the adapter must send its call to the base URL that New is given"}}
}

func (s *suite[Req, Res]) inspect(adapter engine.Caller[Req, Res]) {
	_, s.prepares = adapter.(engine.Preparer[Req])
	_, s.cancels = adapter.(engine.Canceler[Req, Res])
	_, s.finds = adapter.(engine.Finder[Req, Res])
	if described, ok := adapter.(engine.Describer); ok {
		s.traits = described.Traits()
	}
	if _, ok := adapter.(engine.Provider[Req, Res]); !ok {
		s.traits.Lookup = engine.LookupNever
	}
}

func (s *suite[Req, Res]) play(sc scene[Req, Res]) []failure {
	var requests int
	failures := s.try(plan{}, func(t *trial[Req, Res]) { requests = sc.play(t) })
	if len(failures) > 0 {
		return failures
	}
	for index := range requests {
		if index > 2 && index < requests-1 {
			continue // The middle pages of a long list are all alike.
		}
		for _, f := range sc.faults {
			failures = append(failures, s.try(plan{f, index}, func(t *trial[Req, Res]) { sc.play(t) })...)
			if s.stuck {
				return failures
			}
		}
	}
	return failures
}

// try runs one case, in a goroutine that [trial.stop] can end.
func (s *suite[Req, Res]) try(p plan, run func(*trial[Req, Res])) []failure {
	t := &trial[Req, Res]{suite: s, plan: p}
	done := make(chan struct{})
	go func() {
		defer close(done)
		var err error
		t.proxy, err = startProxy(s.ctx, s.cfg.Upstream, s.cfg.TokenPath, s.client, s.cfg.Secrets)
		t.need("starting the proxy", err)
		defer t.proxy.close()
		t.restart()
		if p.reused {
			t.reach(s.cfg.Succeeds, operation.Succeeded)
		}
		run(t)
	}()
	<-done
	return t.failures
}
