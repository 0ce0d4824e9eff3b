package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/internal/notify"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// Kind is a kind from the file.
type Kind struct {
	// Settings has no Provider, whose types depend on the adapter.
	Settings
	binding
	// at is the kind's place in the file.
	at value
}

// Columns names the columns of a CSV file that a kind knows, by their dotted paths.
// A "*" stands for any index of an array.
type Columns struct{ Numbers, Booleans, Text []string }

// Settings is what a kind has whatever its adapter is.
type Settings = engine.Kind[json.RawMessage, json.RawMessage]

// binding is what an adapter gives a kind. Only register is required.
type binding struct {
	// register gets all of the file's kinds too, among which a refund finds its payments.
	register     func(e *engine.Engine, k Settings, all []Kind) error
	webhook      func(*engine.Engine, *notify.Notifier) (http.Handler, error)
	instructions gateway.Instructions
	// pays is set for a kind whose operations can be refunded.
	pays account
	// Money and Columns describe the kind's requests. The file's own keys add to them.
	Money   view.MoneyFields
	Columns Columns
	// Listing is set if the adapter can list a period's payments.
	Listing *Listing
	// Note is advice on a kind that is valid.
	Note string
}

// adapter takes its own keys from a kind's section, which has its other settings by
// then. It may return nothing once it has reported a problem.
type adapter func(*section, Settings, engine.Config) binding

// adapters holds the values that a kind's "adapter" can have.
var adapters = map[string]adapter{
	"rest":             readRest,
	"stripe-payment":   stripeAdapter(stripePayment),
	"stripe-checkout":  stripeAdapter(stripeCheckout),
	"stripe-capture":   stripeAdapter(stripeCapture),
	"stripe-refund":    stripeAdapter(stripeRefund),
	"stripe-transfer":  stripeAdapter(stripeTransfer),
	"stripe-payout":    stripeAdapter(stripePayout),
	"midtrans-charge":  readMidtransCharge,
	"midtrans-snap":    readMidtransSnap,
	"midtrans-capture": readMidtransCapture,
	"midtrans-refund":  readMidtransRefund,
}

// provide returns the register of a provider that needs no other kind.
func provide[Req, Res any](provider engine.Caller[Req, Res]) func(*engine.Engine, Settings, []Kind) error {
	return func(e *engine.Engine, k Settings, _ []Kind) error {
		_, err := engine.Register(e, withProvider(k, provider))
		return err
	}
}

// withProvider copies a kind's settings into the type that its provider needs.
func withProvider[Req, Res any](k Settings, provider engine.Caller[Req, Res]) engine.Kind[Req, Res] {
	return engine.Kind[Req, Res]{
		Name: k.Name, Provider: provider, Retention: k.Retention, Timeout: k.Timeout,
		AbsentAfter: k.AbsentAfter, CancelAfter: k.CancelAfter, MaxAttempts: k.MaxAttempts,
		ResendWithin: k.ResendWithin, AtMostOnce: k.AtMostOnce, Recheck: k.Recheck,
		Ignore: k.Ignore, Aliases: k.Aliases, Backoff: k.Backoff, Breaker: k.Breaker, Limit: k.Limit, Lookups: k.Lookups,
		LimitGroup: k.LimitGroup,
	}
}

// names returns every name that the kind's operations can be stored under.
func (k Kind) names() []string { return append([]string{k.Name}, k.Aliases...) }

func readKinds(v value, settings engine.Config) (kinds []Kind) {
	for _, e := range v.entries() {
		kind := Kind{Settings: Settings{Name: e.name}, at: e.value}
		e.section(func(s *section) {
			amount, currency := s.get("amount_field").text(), s.get("currency_field").text()
			var own Columns
			s.get("csv").section(func(s *section) {
				own = Columns{s.get("numbers").texts(), s.get("booleans").texts(), s.get("text").texts()}
			})
			kind.binding = readKind(s, &kind.Settings, settings)
			kind.Money = view.MoneyFields{Amount: cmp.Or(amount, kind.Money.Amount), Currency: cmp.Or(currency, kind.Money.Currency)}
			kind.Columns = own.over(kind.Columns)
		})
		kinds = append(kinds, kind)
	}
	return kinds
}

// over returns c, and those of the adapter's columns that c does not name.
func (c Columns) over(adapter Columns) Columns {
	named := slices.Concat(c.Numbers, c.Booleans, c.Text)
	add := func(own, more []string) []string {
		return append(own, slices.DeleteFunc(slices.Clone(more), func(name string) bool { return slices.Contains(named, name) })...)
	}
	return Columns{add(c.Numbers, adapter.Numbers), add(c.Booleans, adapter.Booleans), add(c.Text, adapter.Text)}
}

// Kind returns the file's kind that has a name or an alias. One that is written in Go
// gets the zero value, which has the defaults.
func (c *Config) Kind(name string) Kind {
	if i := slices.IndexFunc(c.Kinds, func(k Kind) bool { return slices.Contains(k.names(), name) }); i >= 0 {
		return c.Kinds[i]
	}
	return Kind{}
}

func readKind(s *section, k *Settings, settings engine.Config) binding {
	probe := func() error { return validate(*k) }
	chosen := scalar(s.need("adapter"), "one of: "+strings.Join(slices.Sorted(maps.Keys(adapters)), ", "),
		func(name string) (adapter, bool) { return adapters[name], adapters[name] != nil })
	set(&k.Retention, s.need("retention"), value.durationOrForever, probe)
	set(&k.Timeout, s.get("timeout"), value.duration, probe)
	set(&k.AbsentAfter, s.get("absent_after"), value.duration, probe)
	set(&k.CancelAfter, s.get("cancel_after"), value.duration, probe)
	set(&k.MaxAttempts, s.get("max_attempts"), value.count, probe)
	set(&k.ResendWithin, s.get("resend_within"), value.durationOrForever, probe)
	set(&k.AtMostOnce, s.get("at_most_once"), value.flag, probe)
	set(&k.Recheck, s.get("recheck"), value.durations, probe)
	set(&k.Ignore, s.get("ignore"), value.texts, probe)
	set(&k.Aliases, s.get("aliases"), value.texts, probe)
	s.get("backoff").section(func(s *section) {
		set(&k.Backoff.Min, s.get("min"), value.duration, probe)
		set(&k.Backoff.Max, s.get("max"), value.duration, probe)
	})
	s.get("breaker").section(func(s *section) {
		k.Breaker.Failures, k.Breaker.Cooldown = s.get("failures").count(), s.get("cooldown").duration()
		k.Breaker.PerScope = s.get("per_scope").flag()
	})
	s.get("limit").section(func(s *section) {
		k.Limit = engine.Limit{
			PerSecond: s.get("per_second").rate(), InFlight: s.get("in_flight").count(), PerScope: s.get("per_scope").flag(),
		}
	})
	k.LimitGroup = s.get("limit_group").text()
	s.get("lookups").section(func(s *section) {
		k.Lookups = engine.Lookups{
			PerSecond: s.get("per_second").rate(), InFlight: s.get("in_flight").count(), Timeout: s.get("timeout").duration(),
		}
	})

	if chosen == nil {
		s.skipRest()
		return binding{}
	}
	return chosen(s, *k, settings)
}

func (v value) durationOrForever() time.Duration {
	return scalar(v, "forever, or "+wantDuration, func(text string) (time.Duration, bool) {
		if text == "forever" {
			return operation.Forever, true
		}
		return parseDuration(text)
	})
}

// validate checks the settings that a kind has so far. Its provider is not known yet.
func validate(k Settings) error {
	k.Name, k.Retention = "the kind being checked", cmp.Or(k.Retention, operation.Forever)
	k.Provider = struct {
		engine.Provider[json.RawMessage, json.RawMessage]
	}{}
	return spellKeys(k.Validate())
}

var keyNames = strings.NewReplacer(
	"ResendWithin", "resend_within", "AtMostOnce", "at_most_once", "AbsentAfter", "absent_after", "Recheck", "recheck",
	"LimitGroup", "limit_group",
)

// spellKeys makes an error of the engine name a kind's settings as the file does.
func spellKeys(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(keyNames.Replace(err.Error()))
}
