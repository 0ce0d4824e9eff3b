package sendonce

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/sekali-go/sekali/internal/fair"
)

const (
	minRetryAfter = time.Second
	maxRetryAfter = time.Hour
)

// ReadBody reads and closes an answer's body. It returns all of it or an error,
// never a part. Past limit bytes, counted after decompression, it stops, and the
// error matches [ErrTooLarge]. The text of its errors is safe to store and log.
//
// If the request has the context that the engine gave, a large body waits until the
// engine has memory for it.
func ReadBody(resp *http.Response, limit int64) ([]byte, error) {
	defer resp.Body.Close()
	body, err := io.ReadAll(withinBudget(resp, http.MaxBytesReader(nil, resp.Body, limit), limit))
	if errors.Is(err, fair.ErrNoRoom) {
		return nil, fmt.Errorf("the answer was not read in time: %w", err)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, fmt.Errorf("%w: over %d bytes", ErrTooLarge, limit)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer was cut off: %w", Scrub(err))
	}
	return body, nil
}

// unknownLength is what a body of unknown length is expected to take, until it has been read.
const unknownLength = 1 << 20

func withinBudget(resp *http.Response, body io.ReadCloser, limit int64) io.Reader {
	if resp.Request == nil {
		return body
	}
	ctx, size := resp.Request.Context(), resp.ContentLength
	if size < 0 {
		size = unknownLength
	}
	if budget := fair.BudgetOf(ctx); budget != nil && size > fair.SmallPayload {
		return budget.Reader(ctx, body, int(min(size, limit)))
	}
	return body
}

// RetryAfter returns how long an answer asks its client to wait, between 1 s and
// 1 h. It is zero unless the answer is a 429, or a 503 with a Retry-After header.
func RetryAfter(resp *http.Response) time.Duration {
	header := resp.Header.Get("Retry-After")
	if resp.StatusCode != http.StatusTooManyRequests && (resp.StatusCode != http.StatusServiceUnavailable || header == "") {
		return 0
	}
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		wait = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(header); err == nil {
		wait = until.Sub(Date(resp))
	}
	return min(max(wait, minRetryAfter), maxRetryAfter)
}

// Date returns the time of an answer on the server's clock, which may disagree
// with ours. For an answer with no Date header it returns our own time.
func Date(resp *http.Response) time.Time {
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		return date
	}
	return time.Now()
}
