package providertest

import (
	"context"
	"sync"
	"time"
)

// deadline is a context whose deadline can be made to pass early. It passes when
// the proxy has the request, so no case depends on how fast the machine is.
type deadline struct {
	at   time.Time
	done chan struct{}
	pass func()
}

func newDeadline(after time.Duration) *deadline {
	d := &deadline{at: time.Now().Add(after), done: make(chan struct{})}
	end := sync.OnceFunc(func() { close(d.done) })
	timer := time.AfterFunc(after, end)
	d.pass = func() {
		timer.Stop()
		end()
	}
	return d
}

func (d *deadline) Deadline() (time.Time, bool) { return d.at, true }
func (d *deadline) Done() <-chan struct{}       { return d.done }
func (d *deadline) Value(any) any               { return nil }

func (d *deadline) Err() error {
	select {
	case <-d.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}
