package rest

import (
	"fmt"
	"net/http"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/operation"
)

// providerCode is all that a reason takes from an answer. A sentence could hold a payload.
var providerCode = regexp.MustCompile(`^[\w.:-]{1,64}$`)

// paymentShape says how a payment is read, wherever in an answer it stands.
type paymentShape struct {
	status, reason, id path
	states             map[string]state
}

// state is what one value of the status field means.
type state struct {
	list     string
	verdict  operation.Verdict
	returned bool
}

func (c *checker) paymentShape(cfg Config) paymentShape {
	given := cfg.Status
	s := paymentShape{states: map[string]state{}, id: c.optionalPath("id_field", cfg.IDField)}
	if !cfg.has("status") && !cfg.has("lookup") && !cfg.has("follow") && len(cfg.Call.Succeeded) > 0 {
		return s
	}
	if !cfg.has("status") {
		c.refuse("status", "is required, unless call.succeeded decides and nothing is looked up")
	}
	s.status, s.reason = c.path("status.field", given.Field), c.optionalPath("status.reason_field", given.ReasonField)
	if len(given.Succeeded) == 0 {
		c.refuse("status.succeeded", "needs at least one value")
	}
	add := func(values []string, meaning state) {
		for _, value := range values {
			if other, ok := s.states[value]; ok && other != meaning {
				c.refuse("status."+meaning.list, "%q is also in status.%s", value, other.list)
			}
			s.states[value] = meaning
		}
	}
	add(given.Succeeded, state{"succeeded", operation.Succeeded, false})
	add(given.Declined, state{"declined", operation.Declined, false})
	add(given.Pending, state{"pending", operation.Pending, false})
	add(given.Reversed, state{"reversed", operation.Reversed, true})
	add(given.Refunded, state{"refunded", operation.Reversed, false})
	return s
}

// state also returns the value that the payment has.
func (s paymentShape) state(payment []byte) (state, string) {
	if value, ok := text(s.status.get(payment)); ok {
		return s.states[value], value
	}
	return state{}, ""
}

func (s paymentShape) verdict(payment []byte) operation.Verdict {
	meaning, _ := s.state(payment)
	return meaning.verdict
}

// read returns what a payment in the answer says.
func (s paymentShape) read(a answer, payment []byte) (out outcome) {
	meaning, value := s.state(payment)
	switch code, _ := text(s.reason.get(payment)); {
	case meaning.verdict == operation.Unknown && missing(s.status.get(payment)):
		out = a.unknown(fmt.Sprintf("the answer lacks %q, which status.field names", s.status))
	case meaning.verdict == operation.Unknown:
		out = a.unknown(fmt.Sprintf("the value of %q is in no list under status", s.status))
	case meaning.verdict == operation.Succeeded || meaning.verdict == operation.Pending:
		out = a.says(meaning.verdict, "")
	default:
		out = a.says(meaning.verdict, "")
		if meaning.verdict == operation.Reversed || a.code == http.StatusOK { // A 200 explains no decline.
			out.Reason, out.Returned = value, meaning.returned
		}
		if providerCode.MatchString(code) {
			out.Reason += ": " + code
		}
	}
	if out.ProviderID = id(s.id.get(payment)); out.Verdict != operation.Unknown {
		out.Value = payment
	}
	return out
}

// id returns a string or a number as text.
func id(v jsontext.Value) string {
	if v.Kind() != '"' && v.Kind() != '0' {
		return ""
	}
	id, _ := text(v)
	return id
}
