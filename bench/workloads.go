package main

import (
	"context"
	"slices"
)

type workload struct {
	name, about string
	// The systems that run it on each store.
	postgres, sqlite []string
	run              func(context.Context, *trial) error
}

var (
	alone = []string{"sekali"}
	pair  = []string{"sekali", "handwritten"}
)

var workloads = []workload{
	{"new", "new keys; River's latency is its insert's, and its clock runs until its queue is empty", systems, pair, runNew},
	{"replay", "keys that are paid, against one SELECT each", pair, pair, runReplay},
	{"submit", "Submit beside a dispatcher, until the queue is empty; the latency is Submit's", []string{"sekali", "river"}, alone, runSubmit},
	{"hook", "new keys, each of which also updates a row in a transaction", pair, pair, runHook},
	{"middleware", "new keys through Once over loopback, against a hand-written handler", pair, pair, runMiddleware},
	{"gateway", "new keys through the gateway over loopback, against the same handler", pair, pair, runGateway},
	{"reconcile", "a reconciler settles -records unknown records, against hand-written new keys", pair, pair, runReconcile},
	{"large", "new keys beside -records stored ones, of which 5,000 a second expire and are purged", pair, nil, runLarge},
	{"local", "new keys through Local, each in a transaction that updates a row", alone, alone, runLocal},
	{"intx", "the same through InTx over loopback", alone, alone, runInTx},
	{"mix", "half new keys, half replays", alone, alone, runMix},
	{"quiet", "one tenant's new keys, under a limit, to a provider that takes 50 ms", alone, alone, runQuiet},
	{"noisy", "the same beside a neighbour who has -records queued, and 256 callers", alone, alone, runNoisy},
	{"hot", "one key", alone, alone, runHot},
	{"exclusive", "new keys, each Exclusive on a subject of its own", alone, alone, runExclusive},
}

func (w workload) has(system, store string) bool {
	if store == "sqlite" {
		return slices.Contains(w.sqlite, system)
	}
	return slices.Contains(w.postgres, system)
}
