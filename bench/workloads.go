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
	{"mix", "half new keys, half replays", alone, alone, runMix},
	{"hot", "one key", alone, alone, runHot},
	{"exclusive", "new keys, each Exclusive on a subject of its own", alone, alone, runExclusive},
	{"submit", "Submit beside a dispatcher, until the queue is empty; the latency is Submit's", []string{"sekali", "river"}, alone, runSubmit},
}

func (w workload) has(system, store string) bool {
	if store == "sqlite" {
		return slices.Contains(w.sqlite, system)
	}
	return slices.Contains(w.postgres, system)
}
