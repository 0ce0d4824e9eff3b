package rest

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// statusClientClosed is what nginx and others say when they stop waiting.
const statusClientClosed = 499

var (
	meanings = map[string]operation.Verdict{
		"rejected": operation.Rejected, "declined": operation.Declined, "no-effect": operation.NoEffect, "unknown": operation.Unknown,
	}
	// passing statuses are about the moment or the credentials, and not about the request.
	passing = []int{http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusTooEarly,
		http.StatusTooManyRequests, http.StatusServiceUnavailable}
)

// condition selects answers by their status and, if field is set, by its value.
type condition struct {
	statuses []int
	field    path
	values   []string
}

func (c *checker) condition(key string, statuses []int, field string, values []string) condition {
	when := condition{statuses: slices.Clone(statuses), values: slices.Clone(values)}
	if field != "" || len(values) > 0 {
		when.field = c.path(key+".field", field)
	}
	if field != "" && len(values) == 0 {
		c.refuse(key+".values", "needs at least one value")
	}
	return when
}

// fits also returns the listed value that the answer has.
func (c condition) fits(a answer) (value string, ok bool) {
	if ok = slices.Contains(c.statuses, a.code); !ok || c.field == nil {
		return "", ok
	}
	value, ok = text(c.field.get(a.body))
	return value, ok && slices.Contains(c.values, value)
}

// rule gives its verdict to a call's answer that fits.
type rule struct {
	condition
	verdict operation.Verdict
	id      path
}

// retiresUnseen reports whether the rule calls for [engine.Traits.RetiresUnseen].
func (r rule) retiresUnseen() bool {
	return r.verdict == operation.NoEffect && slices.ContainsFunc(r.statuses, func(code int) bool { return !rules.KeepsReference(code) })
}

// rules returns call.rules, and then a rule for each list of refusals.
func (c *checker) rules(call Call) (all []rule) {
	for i, given := range call.Rules {
		key := fmt.Sprintf("call.rules[%d]", i)
		verdict, known := meanings[given.Means]
		r := rule{c.condition(key, given.Status, given.Field, given.Values), verdict, c.optionalPath(key+".id_field", given.IDField)}
		switch {
		case !known:
			c.refuse(key+".means", "must be rejected, declined, no-effect or unknown")
		case r.id != nil && verdict != operation.Unknown:
			c.refuse(key+".id_field", "needs means: unknown, because a refusal that names a payment shows that there is one")
		case len(r.statuses) == 0 && r.field == nil:
			c.refuse(key, "needs a status, or a field and values")
		case len(r.statuses) == 0:
			for code := http.StatusBadRequest; code < http.StatusInternalServerError; code++ {
				if r.objection(code) == "" {
					r.statuses = append(r.statuses, code)
				}
			}
		}
		all = append(all, c.safe(key+".status", r))
	}

	listedIn := map[int]string{}
	for _, list := range []struct {
		key      string
		statuses []int
		verdict  operation.Verdict
	}{
		{"call.declined", call.Declined, operation.Declined},
		{"call.rejected", call.Rejected, operation.Rejected},
		{"call.no_effect", call.NoEffect, operation.NoEffect},
	} {
		all = append(all, c.safe(list.key, rule{condition: condition{statuses: slices.Clone(list.statuses)}, verdict: list.verdict}))
		for _, code := range list.statuses {
			if other := listedIn[code]; other != "" && other != list.key {
				c.refuse(list.key, "HTTP %d is also in %s", code, other)
			}
			listedIn[code] = list.key
		}
	}
	return all
}

func (c *checker) safe(key string, r rule) rule {
	for _, code := range r.statuses {
		if objection := r.objection(code); objection != "" {
			c.refuse(key, "HTTP %d %s", code, objection)
		}
	}
	return r
}

// objection says why a status cannot have the rule's verdict. It is empty if it can.
// The provider's own code in the body proves more than a status, which a proxy can give.
func (r rule) objection(code int) string {
	final := r.verdict == operation.Declined || r.verdict == operation.Rejected
	refusal := code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusConflict && code != statusClientClosed
	switch {
	case final && slices.Contains(passing, code):
		return "can pass, and a decline is final; it may belong in call.no_effect"
	case refusal, code == http.StatusServiceUnavailable:
		return ""
	case r.field == nil && r.verdict != operation.Unknown:
		return "does not show that the provider did nothing; leave it out, and a lookup will decide"
	case code < http.StatusOK || code/100 > 5:
		return "is not the status of an answer"
	}
	return ""
}

// acceptances maps the statuses of call.succeeded and call.pending to their verdicts.
func (c *checker) acceptances(call Call) map[int]operation.Verdict {
	verdicts := map[int]operation.Verdict{}
	add := func(verdict operation.Verdict, statuses []int) {
		for _, code := range statuses {
			if other, ok := verdicts[code]; ok && other != verdict {
				c.refuse("call."+verdict.String(), "HTTP %d is also in call.%s", code, other)
			} else if code/100 != 2 {
				c.refuse("call."+verdict.String(), "HTTP %d does not show that the provider took the call; only a 2xx does", code)
			}
			verdicts[code] = verdict
		}
	}
	add(operation.Succeeded, call.Succeeded)
	add(operation.Pending, call.Pending)
	return verdicts
}

// absent returns a condition that nothing fits if the setting is empty.
func (c *checker) absent(given Absent) condition {
	const key = "lookup.absent"
	when := c.condition(key, given.Status, given.Field, given.Values)
	if len(when.statuses) == 0 && when.field != nil {
		when.statuses = []int{http.StatusNotFound}
	}
	for _, code := range when.statuses {
		switch {
		case code/100 != 2 && code/100 != 4, slices.Contains(passing, code), code == http.StatusRequestTimeout, code == statusClientClosed:
			c.refuse(key+".status", "HTTP %d does not show that the provider has no such payment", code)
		case when.field == nil && code != http.StatusNoContent:
			c.refuse(key+".field", "is required, because a wrong URL can also give HTTP %d", code)
		}
	}
	return when
}
