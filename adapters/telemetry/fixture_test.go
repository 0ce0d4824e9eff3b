package telemetry_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sekali-go/sekali/adapters/telemetry"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

// process is an instrumented engine, and what it reports.
type process struct {
	testing.TB
	db      *testdb.Database
	store   engine.Store
	engine  *engine.Engine
	log     *slog.Logger
	spans   *tracetest.SpanRecorder
	tracers *sdktrace.TracerProvider
	metrics http.Handler
}

// each runs test on both stores.
func each(t *testing.T, test func(*process)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) { test(start(t, db, slog.New(slog.DiscardHandler))) })
}

func start(t testing.TB, db *testdb.Database, log *slog.Logger) *process {
	p := &process{TB: t, db: db, store: db.Open(t), log: log, spans: tracetest.NewSpanRecorder()}
	var err error
	p.engine, err = engine.New(p.store, engine.Config{Logger: log})
	p.must(err)
	t.Cleanup(func() { p.must(p.engine.Close(context.Background())) })

	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	p.must(err)
	p.metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	p.tracers = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(p.spans))
	p.must(telemetry.Instrument(p.engine, p.tracers, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
	return p
}

func (p *process) another() *process { return start(p.TB, p.db, p.log) }

func (p *process) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

type kind = engine.Kind[string, string]

// register adds the kind "charge".
func (p *process) register(k kind) *engine.Handle[string, string] {
	p.Helper()
	k.Name, k.Retention = "charge", operation.Forever
	handle, err := engine.Register(p.engine, k)
	p.must(err)
	return handle
}

func (p *process) reconcile() {
	p.Helper()
	r, err := reconciler.New(p.engine, reconciler.Config{Logger: p.log})
	p.must(err)
	_, err = r.Once(p.Context())
	p.must(err)
}

// request returns the context of a traced request.
func (p *process) request() (context.Context, trace.SpanContext) {
	ctx, span := p.tracers.Tracer("shop").Start(p.Context(), "checkout")
	return ctx, span.SpanContext()
}

func key(name string) operation.Key { return operation.Key{Scope: "shop", Name: name} }

var errDown = errors.New("down")

func (p *process) page() string {
	page := httptest.NewRecorder()
	p.metrics.ServeHTTP(page, httptest.NewRequestWithContext(p.Context(), http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

// scrape returns the value of each series, which it names without the "sekali_".
func (p *process) scrape() map[string]float64 {
	p.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(p.page()) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, ok := strings.CutPrefix(series, "sekali_")
		n, err := strconv.ParseFloat(value, 64)
		if !ok || err != nil {
			p.Fatalf("unexpected line %q", line)
		}
		values[name] = n
	}
	return values
}

func (p *process) wantMetrics(want map[string]float64) {
	p.Helper()
	got := p.scrape()
	for series, value := range want {
		if n, ok := got[series]; !ok || n != value {
			p.Errorf("%s = %v (exposed: %t), want %v", series, n, ok, value)
		}
	}
}
