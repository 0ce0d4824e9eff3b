package engine_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
)

type (
	wrongPrepare  struct{ chargeProvider }
	wrongCancel   struct{ chargeProvider }
	wrongValidate struct{ chargeProvider }
	wrongMatch    struct{ chargeProvider }
	wrongRate     struct{ chargeProvider }
	wrongReceiver struct{ chargeProvider }
)

func (wrongPrepare) Prepare(context.Context, chargeAttempt) error { return nil }
func (wrongCancel) Cancel(context.Context, chargeAttempt) error   { return nil }
func (wrongValidate) Validate(*payment) error                     { return nil }
func (wrongMatch) Match(payment, receipt) bool                    { return true }
func (wrongRate) LookupsPerSecond() int                           { return 1 }
func (*wrongReceiver) Validate(payment) error                     { return nil }

func TestRegisterRefusesAnUnsafeKindAndNamesTheCause(t *testing.T) {
	t.Parallel()
	f := newFixture(t, enginetest.Config{})
	f.register(chargeKind{Name: "taken"})
	for want, spoil := range map[string]func(*chargeKind){
		"needs a Provider":                func(k *chargeKind) { k.Provider = nil },
		"needs a Retention":               func(k *chargeKind) { k.Retention = 0 },
		"name is empty":                   func(k *chargeKind) { k.Name = "" },
		"registered already":              func(k *chargeKind) { k.Aliases = []string{"taken"} },
		"Timeout is negative":             func(k *chargeKind) { k.Timeout = -time.Second },
		"AbsentAfter is negative":         func(k *chargeKind) { k.AbsentAfter = -time.Second },
		"a duration is over":              func(k *chargeKind) { k.Timeout = math.MaxInt64 },
		"Lookups.Timeout is over":         func(k *chargeKind) { k.Lookups.Timeout = math.MaxInt64 },
		"Lookups.PerSecond":               func(k *chargeKind) { k.Lookups.PerSecond = math.NaN() },
		"Backoff.Min is over":             func(k *chargeKind) { k.Backoff = engine.Backoff{Min: 2, Max: 1} },
		"empty part":                      func(k *chargeKind) { k.Ignore = []string{"meta..at"} },
		"Prepare would be ignored":        func(k *chargeKind) { k.Provider = wrongPrepare{f.provider} },
		"Cancel would be ignored":         func(k *chargeKind) { k.Provider = wrongCancel{f.provider} },
		"Validate would be ignored":       func(k *chargeKind) { k.Provider = wrongValidate{f.provider} },
		"Match would be ignored":          func(k *chargeKind) { k.Provider = &wrongMatch{f.provider} },
		"LookupsPerSecond would be":       func(k *chargeKind) { k.Provider = wrongRate{f.provider} },
		"Validate has a pointer receiver": func(k *chargeKind) { k.Provider = wrongReceiver{f.provider} },
	} {
		kind := chargeKind{Name: "charge", Provider: f.provider, Retention: time.Hour}
		spoil(&kind)
		if _, err := engine.Register(f.Engine, kind); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want it to have %q", err, want)
		}
		if err := kind.Validate(); want != "registered already" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("Validate gave %v, want it to have %q", err, want)
		}
	}
	wantErr(t, chargeKind{Name: "charge", Provider: f.provider, Retention: time.Hour}.Validate(), nil)
	f.register(chargeKind{Provider: &wrongReceiver{f.provider}}) // No refusal has taken the name.

	type opaque struct{ amount int }
	_, err := engine.Register(f.Engine, engine.Kind[opaque, receipt]{
		Name: "opaque", Retention: time.Hour, Provider: &enginetest.Provider[opaque, receipt]{},
	})
	if err == nil || !strings.Contains(err.Error(), "field amount is unexported") {
		t.Errorf("error = %v for a request type such as %+v", err, opaque{amount: 1})
	}
}
