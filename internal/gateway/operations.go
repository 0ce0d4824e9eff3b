package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/operation"
)

// noOperation is also the answer for another client's, so that it shows nothing.
func noOperation() reply { return refuse(httpapi.NotFound.With("This client has no such operation.")) }

// withRecord answers from a record of the client's.
func (g *gateway) withRecord(x *exchange, idOrReference string, answer func(*operation.Record) reply) reply {
	if problem := x.enterToWork(g.clientCapacity); problem != nil {
		return refuse(problem)
	}
	var r *operation.Record
	id, err := g.engine.Locate(x.ctx, idOrReference)
	if err == nil {
		r, err = g.engine.Get(x.ctx, id)
	}
	switch {
	case errors.Is(err, operation.ErrNotFound), errors.Is(err, operation.ErrInvalid), err == nil && !g.owns(x.client, r):
		return noOperation()
	case err != nil:
		return unavailable(err)
	}
	x.id, x.kind = r.ID, r.Kind
	if problem := g.reserveReply(x, r); problem != nil {
		return refuse(problem)
	}
	return answer(r)
}

// withPathRecord is withRecord for the ID or reference in the path.
func (g *gateway) withPathRecord(x *exchange, answer func(*operation.Record) reply) reply {
	if x.r.URL.RawQuery != "" {
		return refuse(httpapi.InvalidRequest.With("This path takes no query."))
	}
	return g.withRecord(x, x.r.PathValue("id"), answer)
}

func (g *gateway) show(x *exchange) func(*operation.Record) reply {
	return func(r *operation.Record) reply {
		// A client that polls would take the missing result for the final one.
		if err := r.Unreadable(); err != nil {
			return unavailable(err)
		}
		return jsonReply(http.StatusOK, g.instructed(x, r))
	}
}

func (g *gateway) get(x *exchange) reply { return g.withPathRecord(x, g.show(x)) }

// cancel answers 200 only if no money moved.
func (g *gateway) cancel(x *exchange) reply {
	return g.withPathRecord(x, func(r *operation.Record) reply {
		r, err := g.engine.Cancel(x.ctx, r.ID)
		switch {
		case err == nil:
			return jsonReply(http.StatusOK, documentOf(r))
		case errors.Is(err, operation.ErrCommitted):
			return refuse(httpapi.Committed.With("Only another operation, such as a refund, can undo it."))
		case r != nil && r.Barred():
			return x.accepted(documentOf(r))
		}
		// The mark may not be stored, so nothing can be promised.
		return unavailable(err)
	})
}

func (g *gateway) search(x *exchange) reply {
	query, problem := parseQuery(x.r, "key", "subject", "after", "limit")
	switch {
	case problem != nil:
		return refuse(problem)
	case query.Has("subject") && !query.Has("key"):
		return g.list(x, query)
	case !query.Has("key") || len(query) > 1:
		return refuse(httpapi.InvalidRequest.With("Give either a key alone, or a subject."))
	}
	// With no Path, it is neither a derived key nor one of the middleware's.
	key := operation.Key{Scope: x.client.scope, Name: query.Get("key")}
	if err := key.Validate(); err != nil {
		return refuse(httpapi.InvalidRequest.With(err.Error()))
	}
	return g.withRecord(x, g.engine.ID(key).String(), g.show(x))
}

// A page ends at maxPage operations, or once their results are over maxPageBytes.
const (
	maxPage      = 100
	maxPageBytes = 1 << 20
)

type page struct {
	Operations []document `json:"operations"`
	// Next is the next page's "after", or null on the last one.
	Next *operation.ID `json:"next"`
}

func (g *gateway) list(x *exchange, query url.Values) reply {
	filter, limit, err := parsePage(query)
	if err != nil {
		return refuse(httpapi.InvalidRequest.With(err.Error()))
	}
	if problem := x.enterToWork(g.clientCapacity); problem != nil {
		return refuse(problem)
	}
	filter.Scope = x.client.scope
	p, size := page{Operations: []document{}}, 0
	for r, err := range g.engine.List(x.ctx, filter) {
		if err != nil {
			return unavailable(err)
		}
		if !g.owns(x.client, r) {
			continue
		}
		if n := len(p.Operations); n == limit || size > maxPageBytes {
			p.Next = &p.Operations[n-1].ID
			break
		}
		p.Operations, size = append(p.Operations, documentOf(r)), size+len(r.Result)
	}
	if len(p.Operations) == 0 && !query.Has("after") {
		return noOperation()
	}
	return jsonReply(http.StatusOK, p)
}

func parsePage(query url.Values) (filter engine.Filter, limit int, err error) {
	filter.Subject, limit = query.Get("subject"), maxPage
	if query.Has("after") {
		if filter.After, err = operation.ParseID(query.Get("after")); err != nil {
			return filter, 0, errors.New(`after is the "next" of the page before`)
		}
	}
	if query.Has("limit") {
		if limit, err = strconv.Atoi(query.Get("limit")); err != nil || limit < 1 || limit > maxPage {
			return filter, 0, fmt.Errorf("limit is a number from 1 to %d", maxPage)
		}
	}
	return filter, limit, operation.ValidateName("subject", filter.Subject)
}
