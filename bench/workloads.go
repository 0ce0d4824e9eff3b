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
	// tuned is handwritten with its statements pipelined, and its payloads compressed as sekali's are.
	trio = []string{"sekali", "handwritten", "tuned"}
)

var workloads = []workload{
	{"new", "new keys; River's latency is its insert's, and its clock runs until its queue is empty", systems, pair, runNew},
	{"checkout", "new keys that insert an order by With, and update it by a BatchHook", trio, pair, runCheckout},
	{"outbox", "the same by SubmitTx in a transaction, Do and a Hook", trio, pair, runOutbox},
	{"replay", "keys that are paid, against one SELECT each", pair, pair, runReplay},
	{"submit", "Submit beside a dispatcher, until the queue is empty; the latency is Submit's", []string{"sekali", "river"}, alone, runSubmit},
	{"hook", "new keys, each of which updates one of 10,000 rows by a Hook", trio, pair, runHook},
	{"batchhook", "the same by a BatchHook", trio, pair, runBatchHook},
	{"middleware", "new keys through Once over loopback, against a hand-written handler", pair, pair, runMiddleware},
	{"gateway", "new keys through the gateway over loopback, against the same handler", pair, pair, runGateway},
	{"reconcile", "a reconciler settles -records unknown records, against hand-written new keys", pair, pair, runReconcile},
	{"large", "new keys beside -records stored ones, of which 5,000 a second expire and are purged", pair, nil, runLarge},
	{"local", "new keys through Local, each in a transaction that updates a row", trio, pair, runLocal},
	{"intx", "the same through InTx over loopback", trio, pair, runInTx},
	{"soak", "new keys that expire after a fifth of -duration; the rate is the last tenth's, against the first's", alone, alone, runSoak},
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
