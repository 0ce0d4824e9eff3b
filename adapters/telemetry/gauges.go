package telemetry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/sekali-go/sekali/engine"
)

// gauges are read from the engine and its database at each collection.
type gauges struct {
	engine *engine.Engine

	breakers, backlog, due, readable, recovery metric.Int64ObservableGauge
	oldest                                     metric.Float64ObservableGauge
}

// registerGauges has each collection read the engine, until that closes.
func registerGauges(meter metric.Meter, eng *engine.Engine, counts *metrics) error {
	oldest, err := meter.Float64ObservableGauge("sekali.backlog.oldest", metric.WithUnit("s"),
		metric.WithDescription("The age of the oldest operation in the backlog."))
	gauge := func(name, help string) metric.Int64ObservableGauge {
		g, failure := meter.Int64ObservableGauge(name, metric.WithDescription(help))
		err = errors.Join(err, failure)
		return g
	}
	g := gauges{
		engine: eng, oldest: oldest,
		breakers: gauge("sekali.breakers", "This process's breakers, by state."),
		backlog:  gauge("sekali.backlog", "Operations in the database with work left."),
		due:      gauge("sekali.checks.due", "Operations in the database that wait for a reconciler now."),
		recovery: gauge("sekali.recovery", "1 while the database is in recovery, and otherwise 0."),
		readable: gauge("sekali.backlog.readable", "1 if the database's gauges could be read, and 0 if they are left out."),
	}
	if err != nil {
		return err
	}
	registration, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		for kind, b := range eng.Breakers() {
			counts.startAtZero(ctx, kind)
			for state, n := range map[string]int{"closed": b.Closed, "open": b.Open, "half-open": b.HalfOpen} {
				o.ObserveInt64(g.breakers, int64(n), inState(kind, state))
			}
		}
		var recovering int64
		if eng.Recovery().Active {
			recovering = 1
		}
		o.ObserveInt64(g.recovery, recovering)
		// To return the error would keep a periodic reader from exporting anything.
		if err := g.readDatabase(ctx, o); err != nil {
			otel.Handle(fmt.Errorf("sekali: could not read the backlog: %w", err))
			o.ObserveInt64(g.readable, 0)
		} else {
			o.ObserveInt64(g.readable, 1)
		}
		return nil
	}, g.breakers, g.backlog, g.oldest, g.due, g.readable, g.recovery)
	if err != nil {
		return err
	}
	go func() {
		<-eng.Reconciliation().Closed()
		_ = registration.Unregister() // Nobody is left to tell.
	}()
	return nil
}

// readTimeout is half of what Prometheus gives a scrape by default, so that the other
// metrics get through while the database hangs.
const readTimeout = 5 * time.Second

// readDatabase observes nothing if it fails: a zero would say that all is well.
func (g gauges) readDatabase(ctx context.Context, o metric.Observer) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	stats, err := g.engine.Stats(ctx)
	if err != nil {
		return err
	}
	due, err := g.engine.ChecksDue(ctx)
	if err != nil {
		return err
	}
	for kind, n := range due {
		o.ObserveInt64(g.due, int64(n), ofKind(kind))
	}
	for kind, k := range stats.Kinds {
		for state, b := range map[string]engine.Backlog{
			"unknown": k.Unknown, "pending": k.Pending, "queued": k.Queued,
			"owes-hook": k.OwesHook, "overdue": k.Overdue, "conflict": k.Conflict,
		} {
			labels := inState(kind, state)
			o.ObserveInt64(g.backlog, int64(b.Count), labels)
			o.ObserveFloat64(g.oldest, b.Oldest.Seconds(), labels)
		}
	}
	return nil
}

func ofKind(kind string) metric.MeasurementOption {
	return metric.WithAttributes(attribute.String("kind", kind))
}

func inState(kind, state string) metric.MeasurementOption {
	return metric.WithAttributes(attribute.String("kind", kind), attribute.String("state", state))
}
