package config

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Kind is a kind from the file. Its requests and results are the provider's JSON.
type Kind = engine.Kind[json.RawMessage, json.RawMessage]

type provider = engine.Provider[json.RawMessage, json.RawMessage]

// An adapter reads its own keys from a kind's section, and returns the provider.
// It may return nil once it has reported a problem. The kind has its other
// settings by then.
type adapter func(*section, Kind, engine.Config) provider

// adapters holds the values that a kind's "adapter" can have.
var adapters = map[string]adapter{
	"rest": readRest,
}

func readKinds(v value, settings engine.Config) (kinds []Kind) {
	// One engine takes them all, so that it can refuse a name that is used twice.
	all, err := offlineEngine(settings)
	if !v.accept(err) {
		return nil
	}
	for _, e := range v.entries() {
		kind := Kind{Name: e.name}
		if v.sound(func() { e.section(func(s *section) { readKind(s, &kind, settings) }) }) && kind.Provider != nil {
			_, err := engine.Register(all, kind)
			e.accept(withoutKind(err))
		}
		kinds = append(kinds, kind)
	}
	return kinds
}

func readKind(s *section, k *Kind, settings engine.Config) {
	probe := func() error { return probeKind(*k) }
	name := s.need("adapter")
	set(&k.Retention, s.need("retention"), value.retention, probe)
	set(&k.Timeout, s.get("timeout"), value.duration, probe)
	set(&k.AbsentAfter, s.get("absent_after"), value.duration, probe)
	set(&k.CancelAfter, s.get("cancel_after"), value.duration, probe)
	set(&k.MaxAttempts, s.get("max_attempts"), value.count, probe)
	set(&k.Ignore, s.get("ignore"), value.texts, probe)
	set(&k.Aliases, s.get("aliases"), value.texts, probe)
	s.get("backoff").section(func(s *section) {
		set(&k.Backoff.Min, s.get("min"), value.duration, probe)
		set(&k.Backoff.Max, s.get("max"), value.duration, probe)
	})
	s.get("breaker").section(func(s *section) {
		k.Breaker = engine.Breaker{
			Failures: s.get("failures").count(), Cooldown: s.get("cooldown").duration(), PerScope: s.get("per_scope").flag(),
		}
	})
	s.get("limit").section(func(s *section) {
		k.Limit = engine.Limit{
			PerSecond: s.get("per_second").rate(), InFlight: s.get("in_flight").count(), PerScope: s.get("per_scope").flag(),
		}
	})
	s.get("lookups").section(func(s *section) {
		k.Lookups = engine.Lookups{
			PerSecond: s.get("per_second").rate(), InFlight: s.get("in_flight").count(), Timeout: s.get("timeout").duration(),
		}
	})

	read := scalar(name, "one of: "+strings.Join(slices.Sorted(maps.Keys(adapters)), ", "),
		func(name string) (adapter, bool) { return adapters[name], adapters[name] != nil })
	if read == nil {
		s.skipRest()
		return
	}
	k.Provider = read(s, *k, settings)
}

func (v value) retention() time.Duration {
	return scalar(v, "forever, or "+wantDuration, func(text string) (time.Duration, bool) {
		if text == "forever" {
			return operation.Forever, true
		}
		return parseDuration(text)
	})
}

// probeKind asks the engine about the settings that a kind has so far.
func probeKind(k Kind) error {
	e, err := offlineEngine(engine.Config{})
	if err != nil {
		return err
	}
	k.Name, k.Provider = "the kind being checked", new(rest.Provider)
	if k.Retention == 0 {
		k.Retention = operation.Forever
	}
	_, err = engine.Register(e, k)
	return withoutKind(err)
}

// withoutKind takes the kind's name off an error of Register.
func withoutKind(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		return cause
	}
	return err
}

// offlineEngine returns an engine that is good only for registering kinds.
func offlineEngine(settings engine.Config) (*engine.Engine, error) {
	return engine.New(struct{ engine.Store }{}, settings)
}
