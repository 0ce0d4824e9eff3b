// Package rest is a provider for JSON APIs that is set up by configuration alone:
// from a preset, or key by key. A call is one request with the reference in it,
// and a lookup is a GET that finds the call again.
package rest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	defaultMaxAnswerBytes = 1 << 20
	defaultIDField        = "id"
)

// Provider calls one API. It is safe for concurrent use, and needs no closing.
type Provider struct {
	client *http.Client
	auth   *authorizer
	user   string

	call   *endpoint
	lookup *lookup   // Nil if there is none.
	follow *endpoint // Nil if there is none.
	body   bodyFormat
	// fromRequest holds the URLs and headers that need a field of the request.
	fromRequest []template

	rules       []rule
	acceptances map[int]operation.Verdict
	idHeader    string
	shape       paymentShape
	match       []pair
	events      events

	traits          engine.Traits
	deduplicatesFor string
	layout          Layout
	secrets         [][]byte
	maxAnswerBytes  int64
}

var (
	_ engine.Provider[json.RawMessage, json.RawMessage] = (*Provider)(nil)
	_ engine.Matcher[json.RawMessage, json.RawMessage]  = (*Provider)(nil)
	_ engine.Validator[json.RawMessage]                 = (*Provider)(nil)
)

// New checks the config and returns its provider. It sends nothing. Every error is
// a [*ConfigError].
func New(own Config) (*Provider, error) {
	c := &checker{}
	merged := c.withPreset(own)
	cfg := merged.Config
	if cfg.has("follow") && cfg.Call.IDHeader == "" {
		cfg.IDField = cmp.Or(cfg.IDField, defaultIDField)
	}
	p := &Provider{
		client: sendonce.NewClient(cfg.HTTP), user: cfg.Auth.Basic.User, idHeader: cfg.Call.IDHeader,
		deduplicatesFor: merged.DeduplicatesFor, layout: merged.Layout,
		secrets: cfg.secrets(), maxAnswerBytes: cmp.Or(cfg.MaxAnswerBytes, defaultMaxAnswerBytes),
	}
	if base := own.BaseURL; base != "" && c.origin("base_url", base) != "" && strings.Contains(base, "?") {
		c.refuse("base_url", "cannot have a query")
	}
	p.call, p.body = c.callEndpoint(cfg), c.bodyFormat(cfg.Call)
	p.auth, p.shape = c.authorizer(cfg, p.client), c.paymentShape(cfg)
	p.rules, p.acceptances, p.match = c.rules(cfg.Call), c.acceptances(cfg.Call), c.pairs(cfg.MatchPairs, p.body)
	c.addLookups(cfg, p)
	p.events = c.events(cfg)

	p.traits.NoAbsent, p.traits.Destination, p.traits.Reference = !p.lookup.canSayAbsent(), cfg.destination(), cfg.Reference
	p.traits.RetiresUnseen = p.lookup != nil && p.lookup.url.has(referenceName) && slices.ContainsFunc(p.rules, rule.retiresUnseen)
	switch {
	case !slices.Contains([]operation.ReferenceForm{"", operation.ReferenceUUID, operation.ReferenceShort}, cfg.Reference):
		c.refuse("reference", "must be uuid or short")
	case p.idHeader != "" && !headerName.MatchString(p.idHeader):
		c.refuse("call.id_header", "is not a valid header name")
	case cfg.MaxAnswerBytes < 0:
		c.refuse("max_answer_bytes", "cannot be negative")
	}
	if c.err != nil {
		return nil, c.err
	}
	return p, nil
}

// addLookups gives p its lookup and its follow, and checks that the call can serve them.
func (c *checker) addLookups(cfg Config, p *Provider) {
	sent := p.call.templates()
	for _, a := range p.body.added {
		sent = append(sent, a.value)
	}
	all := slices.Clone(sent)
	p.traits.Lookup = engine.LookupNever
	if cfg.has("follow") {
		p.follow, p.traits.Lookup = c.getEndpoint(cfg, p.call, "follow", cfg.Follow), engine.LookupByProviderID
		all = append(all, p.follow.templates()...)
		if !p.follow.url.has(providerIDName) {
			c.refuse("follow.url", "must contain {provider_id}")
		} else if p.shape.id == nil && !p.follow.url.has(providerIDName, inPath) {
			c.refuse("id_field", "is required, because an answer to a query in follow.url may be about another payment")
		}
	}
	if cfg.has("lookup") {
		p.lookup, p.traits.Lookup = c.lookup(cfg, p.call, p.shape), engine.LookupByReference
		all = append(all, p.lookup.templates()...)
		if p.lookup.url.has(referenceName) && !slices.ContainsFunc(sent, func(t template) bool { return t.has(referenceName) }) {
			c.refuse("lookup.url", "asks for {reference}, which the call does not send; set call.reference_field or call.reference_header")
		}
	}
	for _, t := range all {
		if t.has(userName) && p.user == "" {
			c.refuse("auth.basic.user", "is required by the placeholder {auth.user}")
		}
		if t.readsRequest() {
			p.fromRequest = append(p.fromRequest, t)
		}
	}
}

// Traits tells the engine what the config lets this provider do.
func (p *Provider) Traits() engine.Traits { return p.traits }

// destination covers all that decides where a call goes, as whom, and with which
// bytes. If any of it changes, the provider may not know a repeat for one.
func (c Config) destination() string {
	target := c.Call.URL
	if strings.HasPrefix(target, "/") {
		target = strings.TrimRight(c.BaseURL, "/") + target
	}
	var certificates [][]byte
	if c.HTTP.TLS != nil {
		for _, chain := range c.HTTP.TLS.Certificates {
			certificates = append(certificates, chain.Certificate...)
		}
	}
	call, oauth := c.Call, c.Auth.OAuth2
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []any{
		target, call.Method, c.Headers, call.Headers, c.referenceHeader(), call.Body, call.ReferenceField, call.Fields, call.Omit,
		c.Auth.Bearer, c.Auth.Basic, oauth.TokenURL, oauth.ClientID, oauth.ClientSecret, certificates,
	})))
}

func (p *Provider) values(attempt engine.Attempt[json.RawMessage]) values {
	return values{reference: attempt.Reference, providerID: attempt.ProviderID, user: p.user, request: attempt.Request}
}
