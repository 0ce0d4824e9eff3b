// Package webhook turns a provider's verified events into hints.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/operation"
)

// maxBodyBytes is far above what a provider sends.
const maxBodyBytes = 1 << 20

// Mention is a call that an event is about.
type Mention struct {
	// Reference may be anything, since an account has other payments too.
	Reference string
	// Took says that the event claims an effect, and Handle is then the call's
	// handle, if the provider has such.
	Took   bool
	Handle string
	// ProviderID stands in for the reference in an event that has none, such as a
	// dispute's. Every operation with that provider id gets a hint.
	ProviderID string
}

// Read verifies an event and returns what it mentions. Its error goes to the
// sender, so it must give nothing away.
type Read func(r *http.Request, body []byte) ([]Mention, error)

// Receiver answers 400 to an event that its [Read] refuses, 503 if a hint could
// not be stored, which providers retry, and 200 to all else.
type Receiver struct {
	// Logger hears of a hint that could not be stored. The default is slog.Default().
	Logger *slog.Logger
	// PassOn, if set, gets each verified event once its hints are stored. If it fails,
	// the answer is 503 too.
	PassOn func(ctx context.Context, body []byte) error

	engine *engine.Engine
	read   Read
}

// Handler returns the receiver that gives e a hint for all that read mentions.
func Handler(e *engine.Engine, read Read) *Receiver { return &Receiver{engine: e, read: read} }

func (h *Receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		httpapi.WrongMethod.With("A webhook is a POST.").Write(w)
		return
	}
	body, problem := httpapi.ReadBody(w, r, maxBodyBytes)
	if problem != nil {
		problem.Write(w)
		return
	}
	mentions, err := h.read(r, body)
	if err != nil {
		httpapi.InvalidRequest.With(err.Error()).Write(w)
		return
	}
	for _, m := range mentions {
		if err := hint(r.Context(), h.engine, m); err != nil && !errors.Is(err, operation.ErrNotFound) {
			cmp.Or(h.Logger, slog.Default()).ErrorContext(r.Context(), "a webhook's hint could not be stored", "error", err)
			httpapi.Unavailable.With("Send the event again.").Write(w)
			return
		}
	}
	if h.PassOn != nil && h.PassOn(r.Context(), body) != nil {
		httpapi.Unavailable.With("Send the event again.").Write(w)
		return
	}
	w.WriteHeader(http.StatusOK)
}

func hint(ctx context.Context, e *engine.Engine, m Mention) error {
	if m.ProviderID != "" {
		return hintByProviderID(ctx, e, m.ProviderID, m.Took)
	}
	id, err := e.Locate(ctx, m.Reference)
	switch {
	case errors.Is(err, operation.ErrInvalid):
		return operation.ErrNotFound
	case err != nil:
		return err
	case m.Took:
		return e.HintEffect(ctx, m.Reference, m.Handle)
	}
	return e.Hint(ctx, id)
}

func hintByProviderID(ctx context.Context, e *engine.Engine, providerID string, took bool) error {
	if operation.ValidateName("provider id", providerID) != nil {
		return operation.ErrNotFound
	}
	for record, err := range e.List(ctx, engine.Filter{ProviderID: providerID}) {
		if err == nil {
			err = hint(ctx, e, Mention{Reference: record.Reference(), Took: took})
		}
		if err != nil && !errors.Is(err, operation.ErrNotFound) {
			return err
		}
	}
	return nil
}
