package main

import (
	"context"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// features is what can be turned on for sekali in any workload that calls the provider.
var features = []string{"resend", "recheck", "recovery", "metadata"}

func (t *trial) uses(feature string) bool { return slices.Contains(t.features, feature) }

func (t *trial) kind() engine.Kind[request, result] {
	kind := engine.Kind[request, result]{Name: "charge", Provider: adapter{t.charge}, Retention: retention}
	if t.uses("resend") {
		kind.ResendWithin = 24 * time.Hour
	}
	if t.uses("recheck") {
		kind.Recheck = []time.Duration{time.Hour, 24 * time.Hour}
	}
	if t.uses("recovery") {
		kind.Provider = newcomer{adapter{t.charge}}
	}
	return kind
}

// newcomer is a provider that has seen none of the keys that a recovery asks about.
type newcomer struct{ adapter }

func (newcomer) Lookup(context.Context, engine.Attempt[request]) (engine.Outcome[result], error) { //nolint:unparam // The interface has the error.
	return engine.Outcome[result]{Verdict: operation.Absent}, nil
}

// openSekali returns an engine with a kind, and with the features that are not the kind's.
func (t *trial) openSekali(ctx context.Context, kind engine.Kind[request, result]) (*sekali, error) {
	s, err := openSekali(ctx, &t.database, kind)
	if err != nil {
		return nil, err
	}
	if t.uses("metadata") {
		s.options = []engine.Option{engine.Metadata(map[string]string{"cart": "6f1c2a9e", "channel": "web", "campaign": "winter"})}
	}
	if t.uses("recovery") {
		_, err = s.engine.Recover(ctx, time.Hour)
	}
	return s, err
}
