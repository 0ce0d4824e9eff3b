package gateway

import (
	"bytes"
	"io"
	"net/http"

	"github.com/sekali-go/sekali/internal/httpapi"
)

const (
	maxWebhooks     = 256
	maxWebhookBytes = 1 << 20
)

// webhook hands a provider's event to the kind's handler, once it has arrived whole.
func (g *gateway) webhook(x *exchange) reply {
	handler := g.webhooks[x.r.PathValue("kind")]
	if handler == nil {
		return refuse(httpapi.NotFound.With("No kind of this name takes webhooks."))
	}
	x.kind = x.r.PathValue("kind")
	body, problem := x.readBody(g.webhookCapacity)
	if problem == nil {
		problem = x.enter(g.webhookCapacity)
	}
	if problem != nil {
		return refuse(problem)
	}
	w, request := &statusWriter{ResponseWriter: x.w}, *x.r
	request.Body = io.NopCloser(bytes.NewReader(body))
	handler.ServeHTTP(w, &request)
	return reply{status: w.status, written: true}
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}
