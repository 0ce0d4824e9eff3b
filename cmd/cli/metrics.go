package cli

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/sekali-go/sekali/adapters/telemetry"
	"github.com/sekali-go/sekali/engine"
)

// metricsHandler instruments an engine and returns the handler for /metrics, which
// checks no token. Call it once, before the engine's work begins. It needs no closing.
func metricsHandler(eng *engine.Engine) (http.Handler, error) {
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	if err := telemetry.Instrument(eng, nil, metric.NewMeterProvider(metric.WithReader(reader))); err != nil {
		return nil, err
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}
