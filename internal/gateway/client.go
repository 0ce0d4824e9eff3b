package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/operation"
)

// handle is a kind. Those of its name and of its aliases are equal.
type handle = engine.Handle[json.RawMessage, json.RawMessage]

type client struct {
	scope string
	// Hashes are all as long, so comparing them does not show a token's length.
	tokenHash [sha256.Size]byte
	kinds     []handle
}

func newClient(eng *engine.Engine, config Client) (client, error) {
	c := client{scope: config.Scope, tokenHash: sha256.Sum256([]byte(config.Token))}
	for _, name := range config.Kinds {
		kind, err := eng.JSON(name)
		if err != nil {
			return client{}, err
		}
		c.kinds = append(c.kinds, *kind)
	}
	return c, nil
}

// authenticated lets only a client through, and reads nothing of the body.
func (g *gateway) authenticated(answer func(*exchange) reply) func(*exchange) reply {
	return func(x *exchange) reply {
		if x.client = g.identify(x.r.Header); x.client == nil {
			x.w.Header().Set("WWW-Authenticate", `Bearer realm="sekali"`)
			return refuse(httpapi.Unauthorized.With("Send one header Authorization: Bearer, with a client's token."))
		}
		x.owner.Scope = x.client.scope
		return answer(x)
	}
}

// identify takes as long for one token as for another.
func (g *gateway) identify(header http.Header) *client {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || len(header.Values("Authorization")) > 1 {
		return nil
	}
	hash, found := sha256.Sum256([]byte(strings.TrimLeft(token, " "))), -1
	for i := range g.clients {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash[:], g.clients[i].tokenHash[:]), i, found)
	}
	if found < 0 {
		return nil
	}
	return &g.clients[found]
}

// owns reports whether a record is of the client's scope and of one of its kinds.
func (g *gateway) owns(c *client, r *operation.Record) bool {
	kind, err := g.engine.JSON(r.Kind)
	return err == nil && r.Key.Scope == c.scope && slices.Contains(c.kinds, *kind)
}
