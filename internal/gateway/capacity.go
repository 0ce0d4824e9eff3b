package gateway

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sekali-go/sekali/internal/fair"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/operation"
)

// The bounds on all bodies together, beyond [fair.SmallPayload] of each.
const (
	clientBodyBytes  = 24 << 20
	webhookBodyBytes = 16 << 20
	replyBytes       = 32 << 20
)

// maxBodyWait is how long a client's large body waits for memory.
const maxBodyWait = 10 * time.Second

// capacity bounds the requests that are worked on, and the memory that their bodies take.
type capacity struct {
	requests, bytes *fair.Pool
	maxBody         int
	bodyWait        time.Duration
}

// sharesOf keeps nothing back for other kinds, or for other scopes, if there are none.
func sharesOf(clients []client) fair.Shares {
	shares := fair.Shares{Kind: 1, Scope: 1}
	for _, c := range clients {
		if c.scope != clients[0].scope {
			shares.Scope = fair.Most
		}
		for _, kind := range c.kinds {
			if kind != clients[0].kinds[0] {
				shares.Kind = fair.Most
			}
		}
	}
	return shares
}

// reservation is what one request has taken of a capacity.
type reservation struct {
	request fair.Grant
	body    *fair.Budget // Nil for a small one.
}

func (s *reservation) release() {
	if s.request.Release(); s.body != nil {
		s.body.Release()
	}
}

func overloaded() *httpapi.Problem {
	return httpapi.Overloaded.With("Nothing was stored. Send the same request again.")
}

// enter admits a request that has arrived whole, so a slow sender holds no place.
func (x *exchange) enter(c *capacity) *httpapi.Problem {
	var ok bool
	if x.reservation.request, ok = c.requests.Try(x.owner, 1); !ok {
		return overloaded()
	}
	return nil
}

// enterToWork is enter for a client, whose call or wait no server timeout may cut off.
func (x *exchange) enterToWork(c *capacity) *httpapi.Problem {
	if x.serving.writeTimeout > 0 {
		x.setWriteDeadline(time.Time{})
	}
	return x.enter(c)
}

// readBody takes memory for a body only once more than a small one has arrived.
func (x *exchange) readBody(c *capacity) ([]byte, *httpapi.Problem) {
	request, counted := *x.r, &countedBody{}
	if size := request.ContentLength; size < 0 || size > fair.SmallPayload {
		if size < 0 {
			size = int64(c.maxBody)
		}
		ctx, cancel := context.WithTimeout(x.serving.stopping, c.bodyWait)
		defer cancel()
		x.reservation.body = fair.NewBudget(ctx, c.bytes, x.owner)
		counted.ReadCloser = x.reservation.body.Reader(ctx, request.Body, int(size))
		request.Body = counted
	}
	body, problem := httpapi.ReadBody(x.w, &request, c.maxBody)
	if counted.refused {
		return nil, overloaded()
	}
	if problem == nil {
		x.w.Header().Del("Connection")
	}
	return body, problem
}

type countedBody struct {
	io.ReadCloser
	refused bool
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.refused = errors.Is(err, fair.ErrNoRoom)
	return n, err
}

// reserveReply takes memory for answering with a record, until the answer is written.
// It does not wait, since the record is in memory already.
func (g *gateway) reserveReply(x *exchange, r *operation.Record) *httpapi.Problem {
	if r == nil {
		return nil
	}
	var ok bool
	if x.reply, ok = g.replies.Try(fair.Owner{Scope: x.client.scope}, len(r.Result)-fair.SmallPayload); !ok {
		return httpapi.Overloaded.With("Too many large answers are being sent. Send the same request again, and never with a new key.")
	}
	return nil
}
