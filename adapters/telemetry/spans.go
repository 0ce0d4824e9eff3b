package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// spans is the observer that makes a span of each step at a provider.
type spans struct{ tracer trace.Tracer }

func (spans) Trace(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	var parent traceparent
	propagation.TraceContext{}.Inject(ctx, &parent)
	return string(parent)
}

func (s spans) Begin(ctx context.Context, step engine.Step) (context.Context, func(operation.Verdict)) {
	var options []trace.SpanStartOption
	if origin := spanOf(step.Trace); origin.IsValid() && origin.SpanID() != trace.SpanContextFromContext(ctx).SpanID() {
		options = append(options, trace.WithLinks(trace.Link{SpanContext: origin}))
	}
	ctx, span := s.tracer.Start(ctx, step.Name+" "+step.Kind, options...)
	if !span.IsRecording() {
		return ctx, nil
	}
	return ctx, func(verdict operation.Verdict) {
		span.SetAttributes(
			attribute.String("sekali.kind", step.Kind), attribute.String("sekali.operation.id", step.ID.String()),
			attribute.Int("sekali.attempt", step.Attempt), attribute.String("sekali.verdict", verdict.String()),
		)
		if verdict == operation.Unknown || verdict == operation.NoEffect {
			span.SetStatus(codes.Error, verdict.String())
		}
		span.End()
	}
}

func (spans) Answered(context.Context, engine.Request) {}

// spanOf reads what Trace wrote. Anything else gives a span that is not valid.
func spanOf(stored string) trace.SpanContext {
	if stored == "" {
		return trace.SpanContext{}
	}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), new(traceparent(stored))))
}

// traceparent carries the W3C header of that name alone. The other, tracestate, is
// free text that a client chose, and is not stored.
type traceparent string

const traceparentHeader = "traceparent"

func (*traceparent) Keys() []string { return []string{traceparentHeader} }

func (t *traceparent) Get(key string) string {
	if key == traceparentHeader {
		return string(*t)
	}
	return ""
}

func (t *traceparent) Set(key, value string) {
	if key == traceparentHeader {
		*t = traceparent(value)
	}
}
