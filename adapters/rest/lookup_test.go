package rest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// item is a payment in a list.
func item(id, status, ref string) string {
	return fmt.Sprintf(`{"id":%q,"status":%q,"ref":%q,"amount":500,"currency":"USD"}`, id, status, ref)
}

func byQuery(cfg *rest.Config) {
	cfg.Lookup.URL = strings.Replace(cfg.Lookup.URL, "/{reference}", "?ref={reference}", 1)
}

func TestAnItemCountsOnlyIfItCarriesTheReference(t *testing.T) {
	ours, other := item("ours", "paid", reference), item("other", "paid", "another")
	failed := item("first", "declined", reference)
	for shape, change := range map[string]func(*rest.Config){
		"list and reference_field": func(c *rest.Config) { c.Lookup.List, c.Lookup.ReferenceField = "data", "ref" },
		"list":                     func(c *rest.Config) { c.Lookup.List = "data" },
		"an index in object":       func(c *rest.Config) { c.Lookup.Object = "data.0" },
		"an index in every path":   func(c *rest.Config) { c.Status.Field, c.IDField, c.Match = "data.0.status", "data.0.id", nil },
		"an index in reference_field too": func(c *rest.Config) {
			c.Status.Field, c.IDField, c.Match, c.Lookup.ReferenceField = "data.0.status", "data.0.id", nil, "data.0.ref"
		},
	} {
		for name, c := range map[string]struct {
			items    []string
			want     operation.Verdict
			id       string
			conflict bool
		}{
			"ours":                     {items: []string{ours}, want: operation.Succeeded, id: "ours"},
			"ours, in capitals":        {items: []string{item("ours", "paid", strings.ToUpper(reference))}, want: operation.Succeeded, id: "ours"},
			"ours among others":        {items: []string{other, "null", ours, other}, want: operation.Succeeded, id: "ours"},
			"ours, listed twice":       {items: []string{ours, ours}, want: operation.Succeeded, id: "ours"},
			"ours between failures":    {items: []string{failed, ours, failed}, want: operation.Succeeded, id: "ours"},
			"only failures":            {items: []string{other, failed, failed}, want: operation.Declined, id: "first"},
			"none":                     {want: operation.Absent},
			"only another's":           {items: []string{other}},
			"another's that failed":    {items: []string{item("other", "declined", "another")}},
			"a longer reference":       {items: []string{item("other", "paid", reference+"0")}},
			"two that are paid":        {items: []string{ours, item("second", "paid", reference)}, conflict: true},
			"paid and pending":         {items: []string{item("second", "pending", reference), failed, ours}, conflict: true},
			"paid and an unread state": {items: []string{ours, item("second", "new", reference)}, conflict: true},
		} {
			t.Run(shape+"/"+name, func(t *testing.T) {
				// The envelope echoes the query, which says nothing of the items.
				cfg := answering(t, 200, `{"query":"`+reference+`","data":[`+strings.Join(c.items, ",")+`]}`)
				byQuery(&cfg)
				change(&cfg)
				out := expect(t, build(t, cfg).Lookup, payment, c.want)
				if out.ProviderID != c.id || (out.Conflict != "") != c.conflict || strings.Contains(string(out.Value), "another") {
					t.Errorf("got the id %q, the conflict %q and the result %s", out.ProviderID, out.Conflict, out.Value)
				}
			})
		}
	}
}

func TestLookupReadsTheShapeThatItIsGiven(t *testing.T) {
	ours, other := item("ours", "paid", reference), item("other", "paid", "another")
	list := func(at string) func(*rest.Config) {
		return func(c *rest.Config) { byQuery(c); c.Lookup.List, c.Lookup.Absent = at, rest.Absent{} }
	}
	absent := func(status int) func(*rest.Config) {
		return func(c *rest.Config) { c.Lookup.Absent.Status = rest.Statuses{status} }
	}
	for name, c := range map[string]struct {
		change func(*rest.Config)
		code   int
		body   string
		want   operation.Verdict
	}{
		"a bare list":                  {list("."), 200, "[" + ours + "]", operation.Succeeded},
		"a bare, empty list":           {list("."), 200, "[]", operation.Absent},
		"a list that is not wrapped":   {list("data"), 200, "[" + ours + "]", operation.Succeeded},
		"no list":                      {list("data"), 200, `{"data":null}`, operation.Unknown},
		"an empty list in an error":    {list("data"), 500, `{"data":[]}`, operation.Unknown},
		"an empty list in a 404":       {list("data"), 404, `{"data":[]}`, operation.Unknown},
		"a list that the path selects": {func(c *rest.Config) { c.Lookup.List = "." }, 200, "[" + charge(`"paid"`) + "]", operation.Succeeded},
		"an object":                    {func(c *rest.Config) { c.Lookup.Object = "data" }, 200, `{"data":` + ours + `}`, operation.Succeeded},
		"no object":                    {func(c *rest.Config) { c.Lookup.Object = "data" }, 200, ours, operation.Unknown},
		"another's object":             {func(c *rest.Config) { c.Lookup.ReferenceField = "ref" }, 200, other, operation.Unknown},
		"our object by query":          {byQuery, 200, ours, operation.Succeeded},
		"another's object by query":    {byQuery, 200, other, operation.Unknown},
		"an object with no reference":  {byQuery, 200, charge(`"paid"`), operation.Succeeded},
		"absent under 400":             {absent(400), 400, `{"error":"not found"}`, operation.Absent},
		"another 400":                  {absent(400), 400, `{"error":"bad filter"}`, operation.Unknown},
		"a 404 that is not listed":     {absent(400), 404, `{"error":"not found"}`, operation.Unknown},
		"absent under 200":             {absent(200), 200, `{"status":"declined","error":"not found"}`, operation.Absent},
		"absent, yet paid":             {absent(200), 200, charge(`"paid","error":"not found"`), operation.Unknown},
		"no content":                   {func(c *rest.Config) { c.Lookup.Absent = rest.Absent{Status: []int{204}} }, 204, ``, operation.Absent},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := answering(t, c.code, c.body)
			c.change(&cfg)
			if out := expect(t, build(t, cfg).Lookup, payment, c.want); out.HTTPStatus != c.code {
				t.Errorf("HTTPStatus = %d", out.HTTPStatus)
			}
		})
	}
}

func TestFollowIsTriedOnceTheIDIsKnown(t *testing.T) {
	asked := make(chan string, 2)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch asked <- r.RequestURI + " " + r.Header.Get("Authorization"); r.RequestURI {
		case "/by-id/a%2Fb":
			_, _ = io.WriteString(w, `{"data":`+charge(`"pending"`)+`}`)
		case "/charges/" + reference:
			_, _ = io.WriteString(w, charge(`"paid"`))
		default:
			http.Error(w, `{"error":"not found"}`, http.StatusNotFound)
		}
	}))
	for _, c := range []struct {
		id       string
		noLookup bool
		want     operation.Verdict
		paths    []string
	}{
		{"", false, operation.Succeeded, []string{"/charges/" + reference}},
		{"a/b", false, operation.Pending, []string{"/by-id/a%2Fb"}},
		{"wrong", false, operation.Succeeded, []string{"/by-id/wrong", "/charges/" + reference}},
		{"wrong", true, operation.Unknown, []string{"/by-id/wrong"}},
		{"..", true, operation.Unknown, nil},
	} {
		cfg := config(url)
		if cfg.Follow = (rest.Follow{URL: "/by-id/{provider_id}", Object: "data"}); c.noLookup {
			cfg.Lookup = rest.Lookup{}
		}
		out, _ := rest.Typed[money, any](build(t, cfg)).Lookup(t.Context(), engine.Attempt[money]{
			Reference: reference, ProviderID: c.id, Request: money{500, "USD"},
		})
		if out.Verdict != c.want || len(asked) != len(c.paths) {
			t.Fatalf("%q gave %v (%s) after %d requests", c.id, out.Verdict, out.Reason, len(asked))
		}
		for _, path := range c.paths {
			if got := <-asked; got != path+" Bearer "+secret {
				t.Errorf("%q asked %s, want %s", c.id, got, path)
			}
		}
	}
}

func TestASearchCannotDenyAPaymentWhoseIDIsKnown(t *testing.T) {
	for status, want := range map[int]operation.Verdict{404: operation.Absent, 500: operation.Unknown} {
		cfg := answering(t, 404, `{"error":"not found"}`)
		cfg.Follow.URL = answering(t, status, `{}`).Call.URL + "/{provider_id}"
		if out, _ := build(t, cfg).Lookup(t.Context(), engine.Attempt[json.RawMessage]{Reference: reference, ProviderID: "ch_1"}); out.Verdict != want {
			t.Errorf("after HTTP %d by id: %v, want %v", status, out.Verdict, want)
		}
	}
}

func TestARefusedCopyIsNotFollowed(t *testing.T) {
	cfg := answering(t, 400, `{"id":"copy","status":"declined"}`)
	cfg.Call.Declined, cfg.Follow.URL = []int{400}, "/{provider_id}"
	if got := expect(t, build(t, cfg).Call, payment, operation.Declined).ProviderID; got != "" {
		t.Errorf("the id is %q", got)
	}
}

func TestFollowTakesTheIDFromTheUsualField(t *testing.T) {
	cfg := answering(t, 200, charge(`"pending"`))
	cfg.IDField, cfg.Follow.URL = "", "/charges/{provider_id}"
	if out := expect(t, build(t, cfg).Call, payment, operation.Pending); out.ProviderID != "ch_1" {
		t.Errorf("the provider's id is %q", out.ProviderID)
	}
}

func TestFollowByQueryWantsItsOwnID(t *testing.T) {
	for id, want := range map[string]operation.Verdict{"ch_1": operation.Succeeded, "ch_2": operation.Unknown} {
		cfg := answering(t, 200, "["+charge(`"paid"`)+"]")
		cfg.Lookup, cfg.Follow = rest.Lookup{}, rest.Follow{URL: "/charges?id={provider_id}", Object: "0"}
		if out, _ := build(t, cfg).Lookup(t.Context(), engine.Attempt[json.RawMessage]{ProviderID: id}); out.Verdict != want {
			t.Errorf("%s gave %v, want %v", id, out.Verdict, want)
		}
	}
}

func TestMoneyThatCameBackIsReversed(t *testing.T) {
	for status, returned := range map[string]bool{"returned": true, "charged_back": false} {
		cfg := answering(t, 200, charge(`"`+status+`","why":"R02"`))
		cfg.Status.Reversed, cfg.Status.Refunded, cfg.Status.ReasonField = []string{"returned"}, []string{"charged_back"}, "why"
		if out := expect(t, build(t, cfg).Lookup, payment, operation.Reversed); out.Returned != returned || out.Reason != status+": R02" || out.Value == nil {
			t.Errorf("%s gave %+v", status, out)
		}
	}
	cfg := answering(t, 200, charge(`"declined","why":"the card of `+secret+`"`))
	cfg.Status.ReasonField = "why"
	expect(t, build(t, cfg).Lookup, payment, operation.Declined) // A sentence stays out of the reason.
}

func TestTraitsFollowTheConfig(t *testing.T) {
	follow := rest.Follow{URL: "/{provider_id}"}
	base := build(t, config("http://localhost")).Traits()
	for name, c := range map[string]struct {
		change func(*rest.Config)
		want   engine.Traits
		moves  bool
	}{
		"no absent":     {change: func(c *rest.Config) { c.Lookup.Absent = rest.Absent{} }, want: engine.Traits{NoAbsent: true}},
		"a list":        {change: func(c *rest.Config) { c.Lookup.Absent, c.Lookup.List = rest.Absent{}, "." }},
		"follow too":    {change: func(c *rest.Config) { c.Follow = follow }},
		"only follow":   {change: func(c *rest.Config) { c.Lookup, c.Follow = rest.Lookup{}, follow }, want: engine.Traits{Lookup: engine.LookupByProviderID, NoAbsent: true}},
		"no lookup":     {change: func(c *rest.Config) { c.Lookup = rest.Lookup{} }, want: engine.Traits{Lookup: engine.LookupNever, NoAbsent: true}},
		"a low balance": {change: func(c *rest.Config) { c.Call.NoEffect = []int{422} }, want: engine.Traits{RetiresUnseen: true}},
		"a bad key":     {change: func(c *rest.Config) { c.Call.NoEffect = []int{401, 403, 429, 503} }},
		"a UUID":        {change: func(c *rest.Config) { c.Reference = "uuid" }, want: engine.Traits{Reference: operation.ReferenceUUID}},

		"another URL":        {change: func(c *rest.Config) { c.Call.URL += "/v2" }, moves: true},
		"another token":      {change: func(c *rest.Config) { c.Call.Headers["Authorization"] += "2" }, moves: true},
		"a sub-account":      {change: func(c *rest.Config) { c.Headers = map[string]string{"For-User": "2"} }, moves: true},
		"another key header": {change: func(c *rest.Config) { c.Call.ReferenceHeader = "X-Id" }, moves: true},
		"other bytes":        {change: func(c *rest.Config) { c.Call.ReferenceField = "ref" }, moves: true},
	} {
		cfg := config("http://localhost")
		c.change(&cfg)
		describer, _ := rest.Typed[money, money](build(t, cfg)).(engine.Describer)
		got := describer.Traits()
		if c.want.Destination = got.Destination; got != c.want || (got.Destination != base.Destination) != c.moves || strings.Contains(got.Destination, secret) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
