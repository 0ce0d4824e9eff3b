// Package sekali is the root of a library and service for calls that must happen
// once. Make the calls with [github.com/sekali-go/sekali/engine], and keep [Run]
// running beside them.
package sekali

import (
	"context"
	"sync"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/reconciler"
)

// Run does an engine's background work: a dispatcher sends what is submitted, and a
// reconciler looks up unclear calls, runs the hooks that are owed, and purges. Both
// write their trouble to the engine's log, and go on. Any number of processes can run it.
//
// When ctx ends or the engine is closed, Run drains: it closes the engine, and returns
// once every call in flight has been recorded. The store can then be closed. A closed
// engine refuses new calls, so end ctx after your server has stopped taking requests.
//
// For another schedule, or only one of the two, see [reconciler.New] and
// [engine.Engine.Dispatch].
func Run(ctx context.Context, e *engine.Engine) {
	r, _ := reconciler.New(e, reconciler.Config{Logger: e.Logger()}) // The defaults are valid.
	var running sync.WaitGroup
	running.Go(func() { e.Dispatch(ctx) })
	running.Go(func() { r.Run(ctx) })
	running.Wait()
	_ = e.Close(context.WithoutCancel(ctx)) // It fails only if its context ends.
}
