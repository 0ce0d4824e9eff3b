package limit

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sekali-go/sekali/internal/fair"
)

const (
	// maxPause bounds how long one answer can hold back all of a provider's lookups.
	maxPause = time.Minute
	// maxWait bounds how long a caller waits for its turn to call.
	maxWait = 10 * time.Second
	// callerTurns is how many turns callers get in a row while background work waits.
	callerTurns = 4
)

// Taker is who asks a limiter for a slot.
type Taker struct {
	fair.Owner
	// Background is set for queued work, which nobody is waiting for.
	Background bool
}

// Limiter bounds a rate and a number in flight. Either may be unbounded. Callers go
// ahead of background work, and among either the owners take turns.
type Limiter struct {
	perSecond float64
	slots     int

	mu          sync.Mutex
	inFlight    int
	rate        *rate.Limiter // Nil while there is no bound.
	throttle    throttle
	pausedUntil time.Time
	timer       *time.Timer // Serves the waiters once the rate or a pause allows.

	callers, background turns
	callersInARow       int
	// latest had the last slot, and sharedAt is when a slot last went to another than the one before.
	latest   Taker
	sharedAt time.Time
}

// NewLimiter returns a limiter. Zero is no bound.
func NewLimiter(perSecond float64, inFlight int) *Limiter {
	l := &Limiter{perSecond: perSecond, slots: inFlight}
	l.setRate(time.Now())
	return l
}

// setRate applies the lower of the configured rate and the throttle's.
func (l *Limiter) setRate(now time.Time) {
	perSecond := l.perSecond
	if slowed := l.throttle.perSecond; slowed > 0 && (perSecond == 0 || slowed < perSecond) {
		perSecond = slowed
	}
	// A tenth of a second's worth at once keeps every second near the rate.
	switch burst := int(min(math.Ceil(perSecond/10), math.MaxInt32)); {
	case perSecond == 0:
		l.rate = nil
	case l.rate == nil:
		l.rate = rate.NewLimiter(rate.Limit(perSecond), burst)
	default:
		l.rate.SetLimitAt(now, rate.Limit(perSecond))
		l.rate.SetBurstAt(now, burst)
	}
}

// Wait takes a slot, unless ctx ends first.
func (l *Limiter) Wait(ctx context.Context, taker Taker) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if w, _ := l.join(taker, false); w != nil && !l.await(ctx.Done(), nil, w) {
		return context.Cause(ctx)
	}
	return nil
}

// join takes a slot and returns nil, or returns a waiter. If mayRefuse is set, it
// refuses a taker that would wait in vain, or only behind its own calls.
func (l *Limiter) join(taker Taker, mayRefuse bool) (*waiter, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.throttle.lift(now) {
		l.setRate(now)
	}
	if l.waiting() == 0 && l.hasSlot() && l.delay(now, 0) == 0 {
		l.take(now, taker)
		return nil, nil
	}
	alone := l.latest == taker && now.Sub(l.sharedAt) > maxWait && len(l.background.waiters) == 0
	if mayRefuse && alone && l.throttle.perSecond == 0 {
		return nil, errOverLimit
	}
	w := &waiter{Taker: taker, granted: make(chan struct{})}
	if ahead := l.turnsOf(w).add(w); mayRefuse && l.delay(now, ahead) > maxWait {
		l.turnsOf(w).remove(w)
		return nil, errOverLimit
	}
	l.serve()
	return w, nil
}

// await reports whether w got its slot before either channel was closed.
func (l *Limiter) await(done, closed <-chan struct{}, w *waiter) bool {
	select {
	case <-w.granted:
		return true
	case <-done:
	case <-closed:
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.turnsOf(w).remove(w) {
		l.inFlight--
		l.serve()
	}
	return false
}

func (l *Limiter) turnsOf(w *waiter) *turns {
	if w.Background {
		return &l.background
	}
	return &l.callers
}

func (l *Limiter) waiting() int { return len(l.callers.waiters) + len(l.background.waiters) }

func (l *Limiter) hasSlot() bool { return l.slots == 0 || l.inFlight < l.slots }

// delay returns how long the rate and a pause hold back a taker with some ahead of it.
func (l *Limiter) delay(now time.Time, ahead int) time.Duration {
	var delay time.Duration
	if l.rate != nil {
		seconds := (float64(ahead+1) - l.rate.TokensAt(now)) / float64(l.rate.Limit())
		delay = time.Duration(math.Ceil(max(min(seconds, time.Hour.Seconds()), 0) * float64(time.Second)))
	}
	if now.Before(l.pausedUntil) {
		delay = max(delay, l.pausedUntil.Sub(now))
	}
	return delay
}

func (l *Limiter) take(now time.Time, taker Taker) {
	if l.inFlight++; l.rate != nil {
		l.rate.ReserveN(now, 1)
	}
	if l.latest != taker && l.latest != (Taker{}) {
		l.sharedAt = now
	}
	l.latest = taker
	l.throttle.count(now)
}

// serve gives slots to the waiters whose turn it is.
func (l *Limiter) serve() {
	for l.waiting() > 0 && l.hasSlot() {
		now := time.Now()
		if delay := l.delay(now, 0); delay > 0 {
			l.serveAfter(delay)
			return
		}
		next := &l.callers
		if l.callersInARow++; len(l.background.waiters) == 0 {
			l.callersInARow = 0
		} else if len(next.waiters) == 0 || l.callersInARow > callerTurns {
			next, l.callersInARow = &l.background, 0
		}
		w := next.pop()
		l.take(now, w.Taker)
		close(w.granted)
	}
}

func (l *Limiter) serveAfter(delay time.Duration) {
	if l.timer != nil {
		l.timer.Reset(delay)
		return
	}
	l.timer = time.AfterFunc(delay, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.serve()
	})
}

// Release gives back a slot.
func (l *Limiter) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	l.serve()
}

// learn adapts the rate to the health of a call that began at a time. It returns what
// the breaker should learn.
func (l *Limiter) learn(began time.Time, health error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.throttle.perSecond
	if health = l.throttle.learn(began, health); l.throttle.perSecond != before {
		l.setRate(time.Now())
	}
	return health
}

// Pause holds back every Wait for a while.
func (l *Limiter) Pause(d time.Duration) {
	if d = min(d, maxPause); d > 0 && d > l.PauseLeft() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pausedUntil = time.Now().Add(d)
	}
}

// PauseLeft returns how much longer a pause lasts.
func (l *Limiter) PauseLeft() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(time.Until(l.pausedUntil), 0)
}

// idle reports whether a new limiter would behave the same.
func (l *Limiter) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.inFlight+l.waiting() == 0 && (l.rate == nil || l.rate.Tokens() >= float64(l.rate.Burst()))
}

// turns is a queue in which each owner has one waiter in each round.
type turns struct {
	waiters []*waiter
	round   int // That of the waiter who left last.
}

type waiter struct {
	Taker
	round   int
	granted chan struct{}
}

// add says how many waiters are ahead of w.
func (t *turns) add(w *waiter) (ahead int) {
	w.round = t.round + 1
	ahead = len(t.waiters)
	for _, other := range slices.Backward(t.waiters) {
		if other.Owner == w.Owner {
			w.round = other.round + 1
			break
		}
	}
	for ahead > 0 && t.waiters[ahead-1].round > w.round {
		ahead--
	}
	t.waiters = slices.Insert(t.waiters, ahead, w)
	return ahead
}

func (t *turns) pop() (w *waiter) {
	w, t.waiters = t.waiters[0], t.waiters[1:]
	t.round = w.round
	return w
}

func (t *turns) remove(w *waiter) bool {
	i := slices.Index(t.waiters, w)
	if i >= 0 {
		t.waiters = slices.Delete(t.waiters, i, i+1)
	}
	return i >= 0
}

// Sleep waits for d, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
