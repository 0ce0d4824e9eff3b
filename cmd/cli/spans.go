package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/sekali-go/sekali/adapters/telemetry"
	"github.com/sekali-go/sekali/engine"
)

// flushTimeout bounds how long a collector can delay a command's exit.
const flushTimeout = 5 * time.Second

// exportSpans sends an engine's spans to the collector that the environment names, if
// any. A fault is only logged, since no payment should wait for it. Call flush last.
func exportSpans(ctx context.Context, eng *engine.Engine, log *slog.Logger) (flush func()) {
	endpoint := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if endpoint == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return func() {}
	}
	tracers, err := newTracers(ctx, endpoint)
	if err == nil {
		err = telemetry.Instrument(eng, tracers, nil)
	}
	if err != nil {
		log.Warn("no spans are exported", "error", err)
		return func() {}
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := tracers.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not exported", "error", err)
		}
	}
}

func newTracers(ctx context.Context, endpoint string) (*trace.TracerProvider, error) {
	// The exporter would fall back on a port of this host.
	if u, err := url.Parse(strings.TrimSpace(endpoint)); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT, or its twin for traces, is not an http or https URL")
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "sekali")), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	return trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(service)), nil
}
