package telemetry_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/adapters/telemetry"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func ExampleInstrument() {
	if err := payWithALostAnswer(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// call charge
	// lookup charge
}

func payWithALostAnswer(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "sekali")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "sekali.db"), sqlite.Config{})
	if err != nil {
		return err
	}
	defer store.Close()
	eng, err := engine.New(store, engine.Config{})
	if err != nil {
		return err
	}
	defer eng.Close(ctx)

	// A program would give these its exporters.
	spans := tracetest.NewSpanRecorder()
	tracerProvider, meterProvider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)), sdkmetric.NewMeterProvider()

	if err := telemetry.Instrument(eng, tracerProvider, meterProvider); err != nil {
		return err
	}

	bank := &enginetest.Provider[int, string]{}
	bank.Script(enginetest.LoseAnswer)
	charge, err := engine.Register(eng, engine.Kind[int, string]{Name: "charge", Provider: bank, Retention: operation.Forever})
	if err != nil {
		return err
	}
	_, err = charge.Do(ctx, operation.Key{Scope: "customer-7", Name: "order-42"}, 2500)
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	return err
}
