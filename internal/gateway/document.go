package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// document is an operation as the gateway sends it.
type document struct {
	view.Operation
	Instructions json.RawMessage `json:"instructions,omitempty"`
}

func documentOf(r *operation.Record) document {
	return document{Operation: view.Of(r)}
}

func jsonReply(status int, value any) reply {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil { // Its error can quote a result.
		return unavailable(errors.New("a stored result is not JSON"))
	}
	return reply{status: status, mediaType: "application/json", body: body.Bytes()}
}

var finalStatus = map[operation.Status]int{
	operation.StatusCommitted: http.StatusOK,
	operation.StatusDeclined:  http.StatusPaymentRequired,
	operation.StatusCancelled: http.StatusGone,
}

// final answers a POST from a settled record. It leaves out what can still change, so
// that every replay is the same bytes.
func (x *exchange) final(r *operation.Record) reply {
	if !r.ReversedAt.IsZero() {
		x.w.Header().Set("Sekali-Reversed", "true")
	}
	return jsonReply(finalStatus[r.Status], struct {
		view.Operation
		Review         *struct{} `json:"review,omitempty"`
		ReversedAt     *struct{} `json:"reversed_at,omitempty"`
		ReversalReason *struct{} `json:"reversal_reason,omitempty"`
		Repeats        *struct{} `json:"repeats,omitempty"`
	}{Operation: view.Of(r)})
}

func (x *exchange) accepted(d document) reply {
	x.w.Header().Set("Location", "/v1/operations/"+d.ID.String())
	x.w.Header().Set("Retry-After", "1")
	return jsonReply(http.StatusAccepted, d)
}

const instructionsTimeout = 5 * time.Second

// instructed returns the document of a record that the client owns, with the
// instructions if the customer should go on and they can be had.
func (g *gateway) instructed(x *exchange, r *operation.Record) document {
	d := documentOf(r)
	if r.Status != operation.StatusPending || r.Notes.CancelAsked || r.Review == operation.Conflict || d.Unreadable {
		return d
	}
	kind, err := g.engine.JSON(r.Kind)
	if err == nil && g.instructions[*kind] != nil {
		d.Instructions, err = g.instructions[*kind].fetch(x.r.Context(), r)
	}
	if err != nil {
		g.log.Warn("could not fetch instructions", "id", r.ID, "kind", r.Kind, "error", operation.Printable(err.Error()))
	}
	return d
}

func (f Instructions) fetch(ctx context.Context, r *operation.Record) (data json.RawMessage, err error) {
	ctx, cancel := context.WithTimeout(ctx, instructionsTimeout)
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			data, err = nil, panicked(value)
		}
	}()
	value, err := f(ctx, r)
	if err != nil {
		return nil, err
	}
	if data, err = json.Marshal(value); err != nil { // Its error can quote the secret.
		return nil, errors.New("they cannot be written as JSON")
	}
	if string(data) == "null" {
		return nil, nil
	}
	return data, nil
}
