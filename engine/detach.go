package engine

import (
	"context"
	"sync"
	"time"
)

// write is detach for work that writes.
func (e *Engine) write(ctx context.Context, work func() answer) answer {
	if err := e.store.CanWrite(ctx); err != nil {
		return answer{err: err}
	}
	return e.detach(ctx, work)
}

// detach runs work to its end, but lets the caller leave when ctx ends.
func (e *Engine) detach(ctx context.Context, work func() answer) answer {
	if err := e.enter(ctx); err != nil {
		return answer{err: err}
	}
	if ctx.Done() == nil {
		return e.finish(work)
	}
	w := e.workers.take()
	if w == nil {
		w = &worker{work: make(chan func() answer, 1), done: make(chan answer, 1)}
		go func() {
			for work := range w.work {
				w.done <- e.finish(work)
			}
		}()
	}
	w.work <- work
	select {
	case a := <-w.done:
		e.workers.put(w)
		return a
	case <-ctx.Done():
		close(w.work)
		return answer{err: unresolved(ctx.Err())}
	}
}

// finish runs work that has entered.
func (e *Engine) finish(work func() answer) answer {
	defer e.running.Done()
	return work()
}

// worker is a goroutine that serves one caller after another, because growing a new
// one's stack costs a tenth of a Do.
type worker struct {
	work chan func() answer
	done chan answer
}

// workerIdleTime is the longest that a worker stays idle.
const workerIdleTime = 100 * time.Millisecond

// workers holds the idle ones.
type workers struct {
	mu        sync.Mutex
	idle      []*worker
	dismissal *time.Timer
}

func (ws *workers) take() (w *worker) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if last := len(ws.idle) - 1; last >= 0 {
		w, ws.idle = ws.idle[last], ws.idle[:last]
	}
	return w
}

func (ws *workers) put(w *worker) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.idle = append(ws.idle, w)
	if ws.dismissal == nil {
		ws.dismissal = time.AfterFunc(workerIdleTime, ws.dismiss)
	}
}

func (ws *workers) dismiss() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.idle {
		close(w.work)
	}
	ws.idle, ws.dismissal = nil, nil
}
