// Package gateway serves an engine's kinds over HTTP. docs/gateway.md and
// openapi.yaml describe what it answers.
package gateway

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/fair"
	"github.com/sekali-go/sekali/internal/httpapi"
)

//go:embed openapi.yaml
var openAPI []byte

type gateway struct {
	engine       *engine.Engine
	log          *slog.Logger
	clients      []client
	instructions map[handle]Instructions
	webhooks     map[string]http.Handler
	served       map[handle]servedKind
	// Anyone can post to a webhook, so webhooks take nothing from the clients' capacity.
	clientCapacity, webhookCapacity *capacity
	replies                         *fair.Pool
	health                          singleflight.Group
}

// servedKind is a kind that some client may call.
type servedKind struct {
	name      string // One for all its aliases.
	callSlots *fair.Pool
}

// New returns the gateway of an engine whose kinds are registered. Run it with
// [Serve], beside the engine's dispatcher and a reconciler.
func New(eng *engine.Engine, config Config) (http.Handler, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	undivided := fair.Shares{Kind: 1, Scope: 1}
	g := &gateway{
		engine: eng, log: cmp.Or(config.Logger, slog.Default()),
		instructions: map[handle]Instructions{}, webhooks: maps.Clone(config.Webhooks),
		served: map[handle]servedKind{},
		webhookCapacity: &capacity{
			requests: fair.NewPool(maxWebhooks, undivided), bytes: fair.NewPool(webhookBodyBytes, undivided), maxBody: maxWebhookBytes,
		},
	}
	for i, c := range config.Clients {
		client, err := newClient(eng, c)
		if err != nil {
			return nil, fmt.Errorf("client %d: %w", i+1, err)
		}
		g.clients = append(g.clients, client)
	}
	shares := sharesOf(g.clients)
	amongScopes := fair.Shares{Kind: 1, Scope: shares.Scope}
	g.replies = fair.NewPool(replyBytes, amongScopes)
	g.clientCapacity = &capacity{
		requests: fair.NewPool(cmp.Or(config.MaxRequests, DefaultMaxRequests), shares), bytes: fair.NewPool(clientBodyBytes, shares),
		maxBody: eng.MaxPayloadBytes(), bodyWait: maxBodyWait,
	}
	for i, client := range g.clients {
		for j, kind := range client.kinds {
			g.served[kind] = servedKind{config.Clients[i].Kinds[j], fair.NewPool(cmp.Or(config.MaxCalls, DefaultMaxCalls), amongScopes)}
		}
	}
	for name, fetch := range config.Instructions {
		kind, err := eng.JSON(name)
		if err != nil {
			return nil, fmt.Errorf("instructions: %w", err)
		}
		g.instructions[*kind] = fetch
	}
	return g.routes(), nil
}

func (g *gateway) routes() http.Handler {
	mux := http.NewServeMux()
	// The patterns name no method, because the mux's own 405 is plain text.
	route := func(method, pattern string, answer func(*exchange) reply) {
		allowed := []string{method}
		if method == http.MethodGet {
			allowed = append(allowed, http.MethodHead)
		}
		mux.Handle(pattern, g.handler(func(x *exchange) reply {
			if !slices.Contains(allowed, x.r.Method) {
				x.w.Header().Set("Allow", strings.Join(allowed, ", "))
				return refuse(httpapi.WrongMethod.With("Use " + method + "."))
			}
			return answer(x)
		}))
	}
	route(http.MethodPost, "/v1/{kind}", g.authenticated(g.perform))
	route(http.MethodGet, "/v1/operations", g.authenticated(g.search))
	route(http.MethodGet, "/v1/operations/{id}", g.authenticated(g.get))
	route(http.MethodPost, "/v1/operations/{id}/cancel", g.authenticated(g.cancel))
	route(http.MethodPost, "/webhooks/{kind}", g.webhook)
	route(http.MethodPost, "/webhooks/{kind}/{secret}", g.webhook)
	route(http.MethodGet, "/healthz", g.healthz)
	route(http.MethodGet, "/openapi.yaml", func(*exchange) reply {
		return reply{status: http.StatusOK, mediaType: "application/yaml", body: openAPI}
	})
	noPath := g.handler(func(*exchange) reply {
		return refuse(httpapi.NotFound.With("There is no such path. /openapi.yaml lists them."))
	})
	mux.Handle("/", noPath)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The mux would redirect these, or answer in plain text.
		if p := r.URL.EscapedPath(); !path.IsAbs(p) || path.Clean(p) != p {
			noPath.ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

const healthTimeout = 5 * time.Second

// healthz needs no capacity: however many ask, the database is asked once at a time.
func (g *gateway) healthz(x *exchange) reply {
	_, err, _ := g.health.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(x.ctx, healthTimeout)
		defer cancel()
		return nil, g.engine.Health(ctx)
	})
	if err != nil {
		return reply{problem: httpapi.Unavailable.With("The database does not answer, cannot be written, or is not the one that was in use."), cause: err}
	}
	return jsonReply(http.StatusOK, map[string]string{"status": "ok"})
}
