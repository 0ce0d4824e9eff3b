package rest

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/operation"
)

const defaultMaxAnswerBytes = 1 << 20

// Config describes a provider's API. It mirrors the keys of the config file.
//
// A field is named by a dotted path, such as "data.amount". Each segment is a
// member's exact name or an index into an array; there are no wildcards.
type Config struct {
	Call   Call
	Lookup Lookup
	Status Status
	// IDField names the provider's own id in an answer. It is optional.
	IDField string
	// Match names the fields on which a lookup's answer must agree with the request.
	Match []string

	// MaxAnswerBytes limits an answer's body; a larger one is unknown. The default is 1 MiB.
	MaxAnswerBytes int64
	// HTTP holds the connection settings, such as a client certificate.
	HTTP sendonce.Config
}

// Call describes the POST that has the effect.
type Call struct {
	// URL is required.
	URL     string
	Headers map[string]string
	// ReferenceField, if set, is added to the request's body with the reference.
	ReferenceField string
	// Declined lists the HTTP statuses that refuse a request for good.
	Declined []int
	// NoEffect lists the HTTP statuses that the provider gives only before it has
	// done any work. After one, the request may be sent again.
	NoEffect []int
}

// Lookup describes the GET that asks what became of a call.
type Lookup struct {
	// URL is required, and has {reference} in its path or query.
	URL string
	// Headers default to the call's, if both URLs have one scheme, host and port.
	Headers map[string]string
	Absent  Absent
}

// Absent tells the provider's own "no such payment" from the 404 of a wrong URL.
// Without it, no lookup is absent.
type Absent struct {
	Field string
	// Values are compared as those of [Status] are.
	Values []string
}

// Status maps the values of one field to verdicts. Field and Succeeded are
// required. A value stands for the JSON string, number or boolean with exactly
// that text: "200" for both "200" and 200.
type Status struct {
	Field     string
	Succeeded []string
	Declined  []string
	Pending   []string
}

// ConfigError is the error of [New]. It never quotes a URL or a header's value.
type ConfigError struct {
	// Key is the setting as the config file spells it, such as "lookup.url" or
	// "call.headers.Authorization". The file lacks it if that is the problem.
	Key string
	// Problem says what is wrong, in words that can follow the key.
	Problem string
}

func (e *ConfigError) Error() string { return e.Key + ": " + e.Problem }

func refuse(key, format string, args ...any) error {
	return &ConfigError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

// verdicts maps each listed value to its verdict.
func (s Status) verdicts() (map[string]operation.Verdict, error) {
	if len(s.Succeeded) == 0 {
		return nil, refuse("status.succeeded", "needs at least one value")
	}
	verdicts := map[string]operation.Verdict{}
	for _, list := range []struct {
		verdict operation.Verdict
		values  []string
	}{{operation.Succeeded, s.Succeeded}, {operation.Declined, s.Declined}, {operation.Pending, s.Pending}} {
		for _, value := range list.values {
			if other, ok := verdicts[value]; ok && other != list.verdict {
				return nil, refuse("status."+list.verdict.String(), "%q is also in status.%s", value, other)
			}
			verdicts[value] = list.verdict
		}
	}
	return verdicts, nil
}

// statusClientClosed is what nginx and others say when they stop waiting.
const statusClientClosed = 499

// verdicts maps each listed HTTP status to its verdict.
func (c Call) verdicts() (map[int]operation.Verdict, error) {
	const mayHaveActed = "HTTP %d does not show that the provider did nothing; leave it out, and a lookup will decide"
	refusal := func(code int) bool {
		return code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusConflict && code != statusClientClosed
	}
	passing := []int{http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusTooEarly,
		http.StatusTooManyRequests, http.StatusServiceUnavailable}

	verdicts := map[int]operation.Verdict{}
	for _, code := range c.Declined {
		if slices.Contains(passing, code) {
			return nil, refuse("call.declined", "HTTP %d can pass, and a decline is final; it may belong in call.no_effect", code)
		}
		if !refusal(code) {
			return nil, refuse("call.declined", mayHaveActed, code)
		}
		verdicts[code] = operation.Declined
	}
	for _, code := range c.NoEffect {
		if !refusal(code) && code != http.StatusServiceUnavailable {
			return nil, refuse("call.no_effect", mayHaveActed, code)
		}
		if verdicts[code] == operation.Declined {
			return nil, refuse("call.no_effect", "HTTP %d is also in call.declined", code)
		}
		verdicts[code] = operation.NoEffect
	}
	return verdicts, nil
}

// fields holds a config's dotted paths. One that is not set is nil.
type fields struct {
	status, id, reference, absent path
	match                         []path
}

func (c Config) fields() (fields, error) {
	var f fields
	absent := c.Lookup.Absent
	for _, field := range []struct {
		key, dotted string
		required    bool
		to          *path
	}{
		{"status.field", c.Status.Field, true, &f.status},
		{"id_field", c.IDField, false, &f.id},
		{"call.reference_field", c.Call.ReferenceField, false, &f.reference},
		{"lookup.absent.field", absent.Field, len(absent.Values) > 0, &f.absent},
	} {
		if field.dotted == "" && !field.required {
			continue
		}
		var err error
		if *field.to, err = parsePath(field.key, field.dotted); err != nil {
			return f, err
		}
	}
	if f.absent != nil && len(absent.Values) == 0 {
		return f, refuse("lookup.absent.values", "needs at least one value")
	}
	for _, dotted := range c.Match {
		p, err := parsePath("match", dotted)
		if err != nil {
			return f, err
		}
		if len(p) <= len(f.reference) && slices.Equal(p, f.reference[:len(p)]) {
			return f, refuse("match", "%q would never agree, because call.reference_field changes it", dotted)
		}
		f.match = append(f.match, p)
	}
	return f, nil
}
