package rest

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/internal/webhook"
)

// events says how the provider's webhook is read. It is zero if there is no secret.
type events struct {
	secret        [sha256.Size]byte
	reference, id path
}

func (c *checker) events(cfg Config) events {
	given := cfg.Webhook
	if given.Secret == "" {
		return events{}
	}
	switch {
	case strings.Trim(given.Secret, ".") == "" || strings.ContainsAny(given.Secret, "/?#% ") || strings.ContainsFunc(given.Secret, unicode.IsControl):
		c.refuse("webhook.secret", "goes in a URL, so it cannot have a space, a line break, /, ?, # or %%")
	case given.ReferenceField == "" && given.IDField == "":
		c.refuse("webhook.reference_field", "is required, unless webhook.id_field is set")
	case !cfg.has("lookup") && !cfg.has("follow"):
		c.refuse("webhook", "needs lookup or follow, because an event only makes a lookup due")
	}
	return events{
		secret:    sha256.Sum256([]byte(given.Secret)),
		reference: c.optionalPath("webhook.reference_field", given.ReferenceField), id: c.optionalPath("webhook.id_field", given.IDField),
	}
}

// Webhook returns the handler for the events that [Config.Webhook] describes. The
// last segment of its URL has to be the secret. An event makes a lookup due, and
// decides nothing.
//
// It answers 404 to a wrong secret, 400 to a body that is neither JSON nor a form,
// 503 if it cannot store the hint, and otherwise 200, also for a payment that is not ours.
func Webhook(e *engine.Engine, p *Provider) (http.Handler, error) {
	if p.events.reference == nil && p.events.id == nil {
		return nil, &ConfigError{Key: "webhook.secret", Problem: "is required"}
	}
	receiver := webhook.Handler(e, p.events.read)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := sha256.Sum256([]byte(r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]))
		if subtle.ConstantTimeCompare(given[:], p.events.secret[:]) != 1 {
			httpapi.NotFound.With("The URL does not end in the webhook's secret.").Write(w)
			return
		}
		receiver.ServeHTTP(w, r)
	}), nil
}

func (e events) read(r *http.Request, body []byte) ([]webhook.Mention, error) {
	event, err := accept(trim(body))
	get := func(field path) string { return id(field.get(event)) }
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); err != nil && mediaType == contentTypes["form"] {
		var form url.Values
		form, err = url.ParseQuery(string(body))
		get = func(field path) string { return form.Get(strings.Join(field, ".")) }
	}
	if err != nil {
		return nil, errors.New("the body is neither JSON nor a form")
	}
	reference := get(e.reference)
	if reference == "" {
		return []webhook.Mention{{ProviderID: get(e.id)}}, nil
	}
	// What the event says is not read. It may be about an earlier attempt that took
	// effect, or about a reversal that the lookup does not show yet.
	return []webhook.Mention{{Reference: reference, Took: true}, {Reference: reference}}, nil
}
