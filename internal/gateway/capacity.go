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

// capacity bounds the requests that are worked on, and the memory that their bodies take.
type capacity struct {
	requests, bytes *semaphore.Weighted
	maxBody         int
}

func newCapacity(requests, maxBody, allBodies int) *capacity {
	return &capacity{
		requests: semaphore.NewWeighted(int64(requests)),
		bytes:    semaphore.NewWeighted(int64(max(allBodies, maxBody))),
		maxBody:  maxBody,
	}
}

// reservation is what one request has taken of a capacity.
type reservation struct {
	capacity        *capacity
	requests, bytes int64
}

func (s *reservation) release() {
	if s.capacity != nil {
		s.capacity.requests.Release(s.requests)
		s.capacity.bytes.Release(s.bytes)
	}
}

func overloaded() *httpapi.Problem {
	return httpapi.Overloaded.With("Nothing was stored. Send the same request again.")
}

// enter admits a request that has arrived whole, so a slow sender holds no place.
func (x *exchange) enter(c *capacity) *httpapi.Problem {
	if x.reservation.capacity = c; !c.requests.TryAcquire(1) {
		return overloaded()
	}
	x.reservation.requests = 1
	return nil
}

// enterToWork is enter for a client, whose call or wait no server timeout may cut off.
func (x *exchange) enterToWork(c *capacity) *httpapi.Problem {
	if x.serving.writeTimeout > 0 {
		x.setWriteDeadline(time.Time{})
	}
	return x.enter(c)
}

// readBody counts the bytes that arrive, not those that were announced.
func (x *exchange) readBody(c *capacity) ([]byte, *httpapi.Problem) {
	x.reservation.capacity = c
	counted := &countedBody{ReadCloser: x.r.Body, reservation: &x.reservation}
	request := *x.r
	request.Body = counted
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
	reservation *reservation
	read        int64
	refused     bool
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	if more := b.read - smallBody - b.reservation.bytes; more > 0 {
		if b.refused = !b.reservation.capacity.bytes.TryAcquire(more); b.refused {
			return 0, errors.New("no capacity for the body")
		}
		b.reservation.bytes += more
	}
	return n, err
}
