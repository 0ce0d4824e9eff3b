package telemetry

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// metrics is the observer that counts and times what this process does.
type metrics struct {
	requests, replays, verdicts, reversals metric.Int64Counter
	requestTime, providerTime              metric.Float64Histogram

	mu     sync.RWMutex
	series map[labels]*series
}

func newMetrics(meter metric.Meter) (*metrics, error) {
	var errs []error
	counter := func(name, unit, help string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(help))
		errs = append(errs, err)
		return c
	}
	seconds := func(name, help string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(help),
			metric.WithExplicitBucketBoundaries(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60))
		errs = append(errs, err)
		return h
	}
	m := &metrics{
		requests:     counter("sekali.requests", "{request}", "Requests for a key, by their answer."),
		replays:      counter("sekali.replays", "{request}", "Requests that were answered from an earlier request's record."),
		verdicts:     counter("sekali.verdicts", "{verdict}", "What providers said, by step."),
		reversals:    counter("sekali.reversals", "{operation}", "Committed operations whose money came back."),
		requestTime:  seconds("sekali.request.duration", "How long a request for a key took, the provider included."),
		providerTime: seconds("sekali.provider.duration", "How long a step at a provider took."),
		series:       map[labels]*series{},
	}
	return m, errors.Join(errs...)
}

// labels name a series: a kind, and either a method and its outcome or a step and
// its verdict.
type labels struct {
	kind, action, result string
	ofStep               bool
}

// series holds attributes that are built once, so that recording allocates nothing.
type series struct {
	withResult, action []metric.AddOption
	timed              []metric.RecordOption
}

func (m *metrics) seriesOf(l labels) *series {
	m.mu.RLock()
	s := m.series[l]
	m.mu.RUnlock()
	if s != nil {
		return s
	}
	kind, action, result := attribute.String("kind", l.kind), attribute.String("method", l.action), attribute.String("outcome", l.result)
	if l.ofStep {
		action.Key, result.Key = "step", "verdict"
	}
	plain := metric.WithAttributes(kind, action)
	s = &series{
		withResult: []metric.AddOption{metric.WithAttributes(kind, action, result)},
		action:     []metric.AddOption{plain}, timed: []metric.RecordOption{plain},
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.series[l] = s
	return s
}

// startAtZero shows the counters that alerts rest on before their first event. A
// rate misses the event that makes a series appear.
func (m *metrics) startAtZero(ctx context.Context, kind string) {
	m.reversals.Add(ctx, 0, ofKind(kind))
	for _, method := range []string{"do", "submit"} {
		for _, outcome := range []string{"mismatch", "unreadable", "error"} {
			s := m.seriesOf(labels{kind: kind, action: method, result: outcome})
			m.requests.Add(ctx, 0, s.withResult...)
			m.replays.Add(ctx, 0, s.action...)
		}
	}
	for _, step := range []string{"call", "lookup"} {
		for _, verdict := range []operation.Verdict{operation.Succeeded, operation.Unknown} {
			m.verdicts.Add(ctx, 0, m.seriesOf(labels{kind, step, verdict.String(), true}).withResult...)
		}
	}
}

func (*metrics) Trace(context.Context) string { return "" }

func (m *metrics) Begin(ctx context.Context, step engine.Step) (context.Context, func(operation.Verdict)) {
	kind, name, began := step.Kind, step.Name, time.Now()
	return ctx, func(verdict operation.Verdict) {
		s := m.seriesOf(labels{kind, name, verdict.String(), true})
		m.verdicts.Add(ctx, 1, s.withResult...)
		m.providerTime.Record(ctx, time.Since(began).Seconds(), s.timed...)
	}
}

func (m *metrics) Answered(ctx context.Context, r engine.Request) {
	s := m.seriesOf(labels{kind: r.Kind, action: r.Method, result: outcomeOf(ctx, r)})
	m.requests.Add(ctx, 1, s.withResult...)
	m.requestTime.Record(ctx, r.Took.Seconds(), s.timed...)
	if r.Replayed {
		m.replays.Add(ctx, 1, s.action...)
	}
}

var _ engine.ReversalObserver = (*metrics)(nil)

func (m *metrics) Reversed(kind string) { m.reversals.Add(context.Background(), 1, ofKind(kind)) }

// outcomeOf names an answer by a word from a fixed list.
func outcomeOf(ctx context.Context, r engine.Request) string {
	switch {
	case r.Err == nil && r.Method == "submit":
		return "stored"
	case r.Err == nil:
		return "committed"
	case !r.Recorded && (ctx.Err() != nil && errors.Is(r.Err, ctx.Err()) || errors.Is(r.Err, engine.ErrClosed)):
		return "abandoned"
	}
	switch code := operation.CodeOf(r.Err); {
	case code == operation.CodeUnresolved && !r.Recorded: // That is how a failing store is reported.
	case code == operation.CodeCommitted, code == operation.CodeNotFound, code == operation.CodeRefused: // Local work's own errors.
	default:
		return string(code)
	}
	return string(operation.CodeOther)
}
