// Package telemetry gives an engine OpenTelemetry spans and metrics, which
// docs/telemetry.md lists.
//
// They hold kinds, operation IDs and words from fixed lists. They never hold a key,
// a scope, a subject, a payload, or the text of an error or of a provider.
package telemetry

import (
	"fmt"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sekali-go/sekali/engine"
)

const instrumentation = "github.com/sekali-go/sekali/adapters/telemetry"

// Instrument makes the engine report spans to tracers and metrics to meters, for
// the kinds that it has now or later. Either may be nil, and then costs nothing.
//
// Until the engine closes, each collection of the metrics reads the database. Give
// one meter provider to one engine: the gauges of two would be mixed up.
func Instrument(eng *engine.Engine, tracers trace.TracerProvider, meters metric.MeterProvider) error {
	if meters != nil {
		meter := meters.Meter(instrumentation)
		counts, err := newMetrics(meter)
		if err == nil {
			err = registerGauges(meter, eng, counts)
		}
		if err != nil {
			return fmt.Errorf("telemetry: %w", err)
		}
		eng.Observe(counts)
	}
	if tracers != nil {
		eng.Observe(spans{tracers.Tracer(instrumentation)})
	}
	return nil
}
