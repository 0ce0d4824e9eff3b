package gateway

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sekali-go/sekali/internal/httpapi"
)

const (
	// smallBody is how much of each body is not counted, so that large ones never
	// keep out an ordinary request.
	smallBody = 16 << 10
	// clientBodyBytes and webhookBodyBytes bound the rest of all bodies together.
	clientBodyBytes  = 64 << 20
	webhookBodyBytes = 16 << 20
)

// room bounds the requests that are worked on, and the memory that their bodies take.
type room struct {
	requests, bytes *semaphore.Weighted
	maxBody         int
}

func newRoom(requests, maxBody, allBodies int) *room {
	return &room{
		requests: semaphore.NewWeighted(int64(requests)),
		bytes:    semaphore.NewWeighted(int64(max(allBodies, maxBody))),
		maxBody:  maxBody,
	}
}

// seat is what one request has taken of a room.
type seat struct {
	room            *room
	requests, bytes int64
}

func (s *seat) leave() {
	if s.room != nil {
		s.room.requests.Release(s.requests)
		s.room.bytes.Release(s.bytes)
	}
}

func overloaded() *httpapi.Problem {
	return httpapi.Overloaded.With("Nothing was stored. Send the same request again.")
}

// enter admits a request that has arrived whole, so a slow sender holds no place.
func (x *exchange) enter(r *room) *httpapi.Problem {
	if x.seat.room = r; !r.requests.TryAcquire(1) {
		return overloaded()
	}
	x.seat.requests = 1
	return nil
}

// enterToWork is enter for a client, whose call or wait no server timeout may cut off.
func (x *exchange) enterToWork(r *room) *httpapi.Problem {
	if x.serving.writeTimeout > 0 {
		x.setWriteDeadline(time.Time{})
	}
	return x.enter(r)
}

// readBody counts the bytes that arrive, not those that were announced.
func (x *exchange) readBody(r *room) ([]byte, *httpapi.Problem) {
	x.seat.room = r
	counted := &countedBody{ReadCloser: x.r.Body, seat: &x.seat}
	request := *x.r
	request.Body = counted
	body, problem := httpapi.ReadBody(x.w, &request, r.maxBody)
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
	seat    *seat
	read    int64
	refused bool
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	if more := b.read - smallBody - b.seat.bytes; more > 0 {
		if b.refused = !b.seat.room.bytes.TryAcquire(more); b.refused {
			return 0, errors.New("no room for the body")
		}
		b.seat.bytes += more
	}
	return n, err
}
