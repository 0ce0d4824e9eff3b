package gateway

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
)

// traced returns ctx inside the span that a request's traceparent names, if that is
// valid. It leaves out tracestate and baggage, which are free text.
func traced(ctx context.Context, header http.Header) context.Context {
	parent := header["Traceparent"]
	if len(parent) != 1 {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent[0]})
}
