package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

var referenceParameter = regexp.MustCompile(`[?&]([^=&]+)=\{reference\}`)

// lookup is the endpoint that needs no provider's id, and how its answer is read.
type lookup struct {
	*endpoint
	absent condition
	// list is where an array of payments is, or nil. With indexed, it was not named:
	// the paths of the config go through its item 0, as data.0.status does.
	list    path
	indexed bool
	// reference is where a payment carries the reference, or nil.
	reference path
	// searches says that the URL's path does not hold the reference. A provider
	// that ignores the query then answers with other payments.
	searches bool
	// echoes are where a payment most likely has its reference, if reference is nil.
	echoes []path
}

func (c *checker) lookup(cfg Config, call *endpoint, shape paymentShape) *lookup {
	given := cfg.Lookup
	l := &lookup{
		endpoint:  c.getEndpoint(cfg, call, "lookup", Follow{given.URL, given.Headers, given.Object}),
		reference: c.optionalPath("lookup.reference_field", given.ReferenceField), absent: c.absent(given.Absent),
	}
	l.searches = !l.url.has(referenceName, inPath)
	switch {
	case !l.url.has(referenceName) && !l.url.readsRequest():
		c.refuse("lookup.url", "must contain {reference}, or a {request.FIELD} that names the payment")
	case given.List != "" && given.Object != "":
		c.refuse("lookup.list", "cannot be set beside lookup.object")
	case given.List != "":
		l.list = c.root("lookup.list", given.List)
	case l.url.has(referenceName) && l.searches:
		whole := slices.Concat(l.object, shape.status)
		if i := slices.Index(whole, "0"); i >= 0 && (l.reference == nil || slices.Concat(l.object, l.reference).startsWith(whole[:i+1])) {
			l.list, l.indexed = whole[:i], true
		}
		if cfg.Call.ReferenceField != "" {
			l.echoes = append(l.echoes, c.path("call.reference_field", cfg.Call.ReferenceField))
		}
		if found := referenceParameter.FindStringSubmatch(given.URL); found != nil {
			l.echoes = append(l.echoes, path{found[1]})
		}
	}
	return l
}

func (l *lookup) canSayAbsent() bool {
	return l != nil && (len(l.absent.statuses) > 0 || l.list != nil && !l.indexed)
}

// Lookup asks what became of the attempt: by the provider's id if it can, and else
// by the reference. As with [Provider.Call], the error is always nil.
func (p *Provider) Lookup(ctx context.Context, attempt engine.Attempt[json.RawMessage]) (engine.Outcome[json.RawMessage], error) {
	v := p.values(attempt)
	if p.follow == nil || v.providerID == "" {
		return p.find(ctx, v), nil
	}
	followed := p.get(ctx, p.follow, v, p.readFollow)
	if followed.Verdict != operation.Unknown || followed.RetryAfter > 0 || p.lookup == nil {
		return followed, nil
	}
	// An id from a refusal may be no payment's, so the reference gets its turn. But a
	// search can lag, and cannot deny a payment whose id the provider may still know.
	found := p.find(ctx, v)
	if found.Verdict == operation.Absent && followed.HTTPStatus != http.StatusNotFound {
		return followed, nil
	}
	return found, nil
}

func (p *Provider) find(ctx context.Context, v values) outcome {
	if p.lookup == nil {
		return outcome{Reason: "there is no lookup.url"}
	}
	return p.get(ctx, p.lookup.endpoint, v, p.readLookup)
}

func (p *Provider) get(ctx context.Context, e *endpoint, v values, read func(answer, values) outcome) outcome {
	req, err := e.request(ctx, v, nil)
	if err != nil {
		return outcome{Reason: err.Error()}
	}
	return p.exchange(req, func(a answer) outcome {
		out := read(a, v)
		for _, pair := range p.matched(v.request) {
			if rules.Took(out.Verdict) && missing(pair.answer.get(out.Value)) {
				return a.unknown(fmt.Sprintf("the answer lacks %q, which match names", pair.answer))
			}
		}
		return out
	})
}

func (p *Provider) readFollow(a answer, v values) outcome {
	out := p.readObject(a, p.follow.object)
	if out.ProviderID != v.providerID && !p.follow.url.has(providerIDName, inPath) && out.Verdict != operation.Unknown {
		return a.unknown("the answer does not carry the provider's id")
	}
	// The id that leads here stays, though the payment may show another.
	out.ProviderID = v.providerID
	return out
}

func (p *Provider) readLookup(a answer, v values) outcome {
	l := p.lookup
	var out outcome
	switch payment, readable := l.object.get(a.body), a.holdsPayment() && a.flaw == nil; {
	case readable && l.list != nil:
		out = p.readList(a, v.reference)
	case readable && !missing(payment) && !l.isAbout(payment, v.reference):
		out = a.unknown("the payment in the answer does not carry the reference")
	default:
		out = p.readObject(a, l.object)
	}
	_, absent := l.absent.fits(a)
	switch {
	case absent && (rules.Took(out.Verdict) || out.Conflict != ""):
		return a.unknown("the answer fits lookup.absent, but shows a payment")
	case absent:
		return a.says(operation.Absent, "")
	case a.code == http.StatusNotFound && !l.canSayAbsent():
		return a.unknown("there is no lookup.absent to tell a missing payment from a wrong URL")
	case !a.holdsPayment() && (a.code == http.StatusNotFound || slices.Contains(l.absent.statuses, a.code)):
		return a.unknown("the answer does not fit lookup.absent")
	}
	return out
}

// isAbout reports whether the only payment of an answer is the one that was asked for.
func (l *lookup) isAbout(payment []byte, reference string) bool {
	if l.reference != nil {
		return isText(l.reference.get(payment), reference)
	}
	return !slices.ContainsFunc(l.echoes, func(echo path) bool { return !missing(echo.get(payment)) }) || holds(payment, reference)
}

// readList reads the one item that is about the reference and has not failed, or else one that has.
func (p *Provider) readList(a answer, reference string) outcome {
	l := p.lookup
	list := l.list.get(a.body)
	if !l.indexed && jsontext.Value(a.body).Kind() == '[' && list == nil {
		list = a.body // Some APIs wrap their list in one version and not in another.
	}
	var items []jsontext.Value
	if list.Kind() != '[' || jsonv2.Unmarshal(list, &items) != nil {
		return a.unknown(fmt.Sprintf("the answer has no list at %q", l.list))
	}
	if len(items) == 0 && a.code/100 == 2 && l.canSayAbsent() {
		return a.says(operation.Absent, "")
	}

	var chosen jsontext.Value
	live := false
	for _, item := range items {
		payment := l.payment(item, nil)
		if !l.carries(item, payment, reference) {
			continue
		}
		out := p.shape.read(a, payment)
		switch failed, listedTwice := out.Verdict == operation.Declined, out.ProviderID != "" && bytes.Equal(item, chosen); {
		case chosen == nil, !live && !failed:
			chosen, live = item, !failed
		case !failed && !listedTwice:
			out = a.unknown("")
			out.Conflict = "the provider has more than one payment under the reference"
			return out
		}
	}
	if chosen == nil {
		return a.unknown("no item of the list carries the reference")
	}
	return p.shape.read(a, l.payment(chosen, a.body))
}

// carries reports whether an item of the list is about the reference.
func (l *lookup) carries(item, payment []byte, reference string) bool {
	if l.reference != nil {
		return isText(l.reference.get(payment), reference)
	}
	return !l.searches || holds(item, reference)
}

// payment returns an item of the list in the shape that the config's paths expect.
// For an indexed list, that is the answer with the item alone in its list. Without
// a body, the rest of the answer is left out, so the work does not grow with it.
func (l *lookup) payment(item, body []byte) []byte {
	if !l.indexed {
		return item
	}
	alone := slices.Concat([]byte{'['}, item, []byte{']'})
	if body != nil {
		list, end := l.list.find(body)
		return l.object.get(slices.Concat(body[:end-len(list)], alone, body[end:]))
	}
	for _, name := range slices.Backward(l.list) {
		alone, _ = jsonv2.Marshal(map[string]jsontext.Value{name: alone}) // It is checked JSON.
	}
	return l.object.get(alone)
}

// isText ignores case, because some providers give a UUID back in capitals.
func isText(v jsontext.Value, want string) bool {
	got, ok := text(v)
	return ok && strings.EqualFold(got, want)
}

// holds reports whether any string in doc is the reference.
func holds(doc []byte, reference string) bool {
	for in := jsontext.NewDecoder(bytes.NewBuffer(doc)); ; {
		token, err := in.ReadToken()
		if err != nil || token.Kind() == '"' && strings.EqualFold(token.String(), reference) {
			return err == nil
		}
	}
}
