// Package middleware makes net/http handlers idempotent, by the IETF draft on the
// Idempotency-Key header.
//
// Only a handler's author knows what it does, so a [Mode] has to be chosen:
// [InTx], [Resumable] or [Once]. Put the middleware after authentication, and
// run a reconciler on its engine, which purges and flags.
package middleware

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/fingerprint"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/operation"
)

// Config is a middleware's settings. Mode and Scope are required.
type Config struct {
	Mode Mode
	// Scope returns the authenticated tenant or user. Whoever has the same scope
	// and key gets the stored response, so it must not be the client's own word.
	Scope func(*http.Request) string

	// Name is the kind under which requests are stored. The default is
	// "http-once", "http-resumable" or "http-tx", so a second middleware of one
	// mode on one engine needs a name.
	Name string
	// Retention is how long a response is replayed. The default is 72 hours.
	Retention time.Duration
	// Timeout ends the handler's context, which the client's leaving does not.
	// The default is 30 seconds.
	Timeout time.Duration
	// Wait is how long a duplicate waits for the request in progress. By default
	// it gets 409 at once.
	Wait time.Duration
	// Ignore lists the dotted paths of a JSON body's members that may differ
	// between retries.
	Ignore []string
	// MaxBodyBytes limits a request's body, which is held in memory. The default
	// is 1 MiB.
	MaxBodyBytes int
	// KeyOptional runs a request that has no key under a random one, instead of
	// refusing it. Such a request has no protection from its own retries.
	KeyOptional bool
	// Logger is slog.Default() by default.
	Logger *slog.Logger
}

type middleware struct {
	Config
	// maxResponse is the most that the engine stores of a response, as JSON.
	maxResponse int
	run         runner
}

// New registers a kind on the engine, and returns a middleware for any number of
// handlers. GET, HEAD, OPTIONS and TRACE requests pass through it untouched.
func New(e *engine.Engine, config Config) (func(http.Handler) http.Handler, error) {
	switch {
	case config.Mode.register == nil:
		return nil, errors.New("middleware: it needs a Mode: InTx, Resumable or Once")
	case config.Scope == nil:
		return nil, errors.New("middleware: it needs a Scope, or one client could get another's response")
	case config.Timeout < 0 || config.Wait < 0 || config.MaxBodyBytes < 0:
		return nil, errors.New("middleware: a setting is negative")
	}
	config.Name = cmp.Or(config.Name, config.Mode.name)
	config.Retention = cmp.Or(config.Retention, engine.DefaultRetention)
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	config.MaxBodyBytes = cmp.Or(config.MaxBodyBytes, 1<<20)
	config.Logger = cmp.Or(config.Logger, slog.Default())

	m := &middleware{Config: config, maxResponse: e.MaxPayloadBytes()}
	err := fingerprint.ValidateIgnore(config.Ignore)
	if err == nil {
		m.run, err = config.Mode.register(e, config)
	}
	if err != nil {
		return nil, fmt.Errorf("middleware: %w", err)
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.Method {
			case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
				next.ServeHTTP(w, r)
			default:
				m.serve(w, r, next)
			}
		})
	}, nil
}

// keyPath keeps the middleware's keys apart from those that a client types for a kind.
const keyPath = operation.PathHTTP

func (m *middleware) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	x := &exchange{middleware: m, w: w, r: r, next: next}
	if problem := x.read(); problem != nil {
		problem.Write(w)
		return
	}
	req := describe(r, x.body, m.Ignore)

	// The handler runs on this goroutine, and to its end: one that is cut off
	// halfway leaves the worst outcome.
	ctx := context.WithValue(context.WithoutCancel(r.Context()), exchangeKey{}, x)
	giveUp := time.Now().Add(m.Wait)
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		result, err := m.run(ctx, x, req)
		left := time.Until(giveUp)
		if x.recorder != nil || !errors.Is(err, operation.ErrInProgress) || left <= 0 {
			x.answer(result, err)
			return
		}
		select {
		case <-time.After(min(pause, left)):
		case <-r.Context().Done():
			x.answer(result, err)
			return
		}
	}
}

// read takes the key, the scope and the body from the request.
func (x *exchange) read() (problem *httpapi.Problem) {
	x.key = operation.Key{Scope: x.Scope(x.r), Path: keyPath}
	if x.KeyOptional && len(x.r.Header.Values(httpapi.KeyHeader)) == 0 {
		x.key.Name = rand.Text()
	} else if x.key.Name, problem = httpapi.ParseKey(x.r.Header); problem != nil {
		return problem
	}
	if err := operation.ValidateName("scope", x.key.Scope); err != nil {
		x.Logger.Error("the middleware's Scope gave nothing usable; does authentication run first?", "kind", x.Name, "error", err)
		return httpapi.NoScope.With("Nothing was done.")
	}
	x.body, problem = httpapi.ReadBody(x.w, x.r, x.MaxBodyBytes)
	return problem
}
