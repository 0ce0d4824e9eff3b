package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/sekali-go/sekali/engine"
)

// registerGauges has each collection read the engine, until that closes.
func registerGauges(meter metric.Meter, eng *engine.Engine, counts *metrics) error {
	breakers, err := meter.Int64ObservableGauge("sekali.breakers", metric.WithUnit("{breaker}"),
		metric.WithDescription("This process's breakers, by state."))
	if err != nil {
		return err
	}
	registration, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		for kind, b := range eng.Breakers() {
			counts.startAtZero(ctx, kind)
			for state, n := range map[string]int{"closed": b.Closed, "open": b.Open, "half-open": b.HalfOpen} {
				o.ObserveInt64(breakers, int64(n), metric.WithAttributes(attribute.String("kind", kind), attribute.String("state", state)))
			}
		}
		return nil
	}, breakers)
	if err != nil {
		return err
	}
	go func() {
		<-eng.Upkeep().Closed()
		_ = registration.Unregister() // Nobody is left to tell.
	}()
	return nil
}
