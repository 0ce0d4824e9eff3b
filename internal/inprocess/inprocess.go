// Package inprocess is what the engine offers to the middleware alone, whose
// "provider" is a handler in the same process.
package inprocess

import (
	"context"
	"sync"

	"github.com/sekali-go/sekali/operation"
)

// Handler is a provider that runs a handler.
type Handler interface {
	// Resumable reports that the handler has no effect of its own, and only runs other
	// operations.
	Resumable() bool
}

// Steps follows the operations that a resumable handler runs. A nil *Steps
// ignores them.
type Steps struct {
	mu   sync.Mutex
	open map[operation.Key]struct{}
}

type stepsKey struct{}

// WithSteps returns a context through which operations report to the Steps.
func WithSteps(ctx context.Context) (context.Context, *Steps) {
	steps := &Steps{open: map[operation.Key]struct{}{}}
	return context.WithValue(ctx, stepsKey{}, steps), steps
}

// TakeSteps returns a context's Steps, and the context without them: what a
// step's provider or hook does is no step of the handler.
func TakeSteps(ctx context.Context) (context.Context, *Steps) {
	steps, _ := ctx.Value(stepsKey{}).(*Steps)
	if steps == nil {
		return ctx, nil
	}
	return context.WithValue(ctx, stepsKey{}, (*Steps)(nil)), steps
}

// Report notes a step's latest answer.
func (s *Steps) Report(key operation.Key, err error) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if operation.Retryable(err) {
		s.open[key] = struct{}{}
	} else {
		delete(s.open, key)
	}
}

// Finished reports whether running the handler again would change no step's answer.
func (s *Steps) Finished() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open) == 0
}
