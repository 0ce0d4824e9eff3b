package telemetry_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/sekali-go/sekali/adapters/telemetry"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// forgetful acknowledges each write and makes none, so that a database's noise does
// not drown what is measured.
type forgetful struct{ engine.Store }

func (forgetful) Write(_ context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	made := make([]bool, len(writes))
	for i := range made {
		made[i] = true
	}
	return made, time.Now(), nil
}

type instant struct{ engine.Provider[int, int] }

func (instant) Call(context.Context, engine.Attempt[int]) (engine.Outcome[int], error) {
	return engine.Outcome[int]{Verdict: operation.Succeeded}, nil
}

// BenchmarkDo is for the differences between its lines. Nothing is stored or exported.
func BenchmarkDo(b *testing.B) {
	for _, with := range []string{"nothing", "metrics", "spans"} {
		b.Run(with, func(b *testing.B) {
			eng, err := engine.New(forgetful{testdb.SQLite(b).Open(b)}, engine.Config{})
			if err != nil {
				b.Fatal(err)
			}
			defer eng.Close(context.Background())
			switch with {
			case "metrics":
				err = telemetry.Instrument(eng, nil, sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())))
			case "spans":
				err = telemetry.Instrument(eng, sdktrace.NewTracerProvider(), nil)
			}
			if err != nil {
				b.Fatal(err)
			}
			charge, err := engine.Register(eng, engine.Kind[int, int]{Name: "charge", Provider: instant{}, Retention: time.Hour})
			if err != nil {
				b.Fatal(err)
			}
			ctx := context.Background()
			if with == "spans" {
				ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
					TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled,
				}))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, err := charge.Do(ctx, key(strconv.Itoa(i)), 1); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
