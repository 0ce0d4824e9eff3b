package dashboard

import (
	"context"
	"sync"
	"time"
)

const (
	// A figure is kept this long, or restFactor times as long as it took to count,
	// so that watching a large table takes a small share of the database's time.
	minKeep    = 5 * time.Second
	restFactor = 10
	// countTimeout ends a count, which can outlast the page that began it.
	countTimeout = 10 * time.Second
)

// cache keeps a figure that is costly to count. One count runs at a time.
type cache[T any] struct {
	count func(context.Context) (T, error)

	mu       sync.Mutex
	latest   counted[T]
	expires  time.Time
	counting chan struct{}
}

// counted is the last figure that could be counted. It has no time if there is none.
type counted[T any] struct {
	value T
	at    time.Time
	// err is why the latest count failed, and late says that a newer one has not ended.
	err  error
	late bool
}

// refresh begins a count if one is due. It returns a channel that closes once the
// figure is fresh.
func (c *cache[T]) refresh() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counting != nil {
		return c.counting
	}
	done, began := make(chan struct{}), time.Now()
	if began.Before(c.expires) {
		close(done)
		return done
	}
	c.counting = done
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.Background(), countTimeout)
		defer cancel()
		value, err := c.count(ctx)
		if err != nil && ctx.Err() != nil {
			err = ctx.Err() // Each driver has its own words for it.
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.latest.err, c.counting = err, nil; err == nil {
			c.latest.value, c.latest.at = value, began
		}
		c.expires = time.Now().Add(max(minKeep, restFactor*time.Since(began)))
	}()
	return done
}

// get waits for a fresh figure until ctx ends, and then makes do with the last.
func (c *cache[T]) get(ctx context.Context) counted[T] {
	select {
	case <-c.refresh():
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	latest := c.latest
	latest.late = c.counting != nil
	return latest
}

// expire makes the next get count again.
func (c *cache[T]) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expires = time.Time{}
}
