package rest

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

// none turns off a setting that has a default.
const none = "none"

var (
	headerName   = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")
	keyHeader    = regexp.MustCompile(`Idempoten[a-z]*(-Key|-Id|-Token)?$`)
	defaultPorts = map[string]string{"http": "80", "https": "443"}
	// clientHeaders belong to the HTTP client.
	clientHeaders = []string{"Accept-Encoding", "Connection", "Content-Length", "Host", "Transfer-Encoding", "Upgrade"}
)

// endpoint is a checked request, less its values and its body.
type endpoint struct {
	method string
	url    template
	origin string
	header map[string]template
	// object is where the payment is in an answer.
	object path
}

// endpoint starts the endpoint of a section, with the headers that all requests have.
func (c *checker) endpoint(cfg Config, key, raw string) *endpoint {
	if strings.HasPrefix(raw, "/") {
		c.require("base_url", cfg.BaseURL)
		raw = strings.TrimRight(cfg.BaseURL, "/") + raw
	}
	e := &endpoint{method: http.MethodGet, origin: c.origin(key, raw), url: c.urlTemplate(key, raw), header: map[string]template{
		"Accept": {{literal: "application/json"}}, "User-Agent": {{literal: "sekali"}},
	}}
	maps.Copy(e.header, c.headers(cfg, "headers", cfg.Headers))
	return e
}

func (c *checker) callEndpoint(cfg Config) *endpoint {
	e := c.endpoint(cfg, "call.url", cfg.Call.URL)
	e.method, e.object = cmp.Or(cfg.Call.Method, http.MethodPost), c.root("call.object", cfg.Call.Object)
	if e.method != http.MethodPost && e.method != http.MethodPut && e.method != http.MethodPatch {
		c.refuse("call.method", "must be POST, PUT or PATCH")
	}
	maps.Copy(e.header, c.headers(cfg, "call.headers", cfg.Call.Headers))
	if e.header["Content-Type"] == nil {
		e.header["Content-Type"] = template{{literal: contentTypes[cfg.Call.Body]}}
	}
	switch name := cfg.referenceHeader(); {
	case !headerName.MatchString(name) || slices.Contains(clientHeaders, name) || name == "Authorization" || name == "Content-Type":
		c.refuse("call.reference_header", "must be the name of a header that has no other use, or none")
	case !strings.EqualFold(name, none):
		e.header[name] = template{{name: referenceName, place: inHeader}, {}}
	}
	return e
}

func (c Config) referenceHeader() string {
	return http.CanonicalHeaderKey(cmp.Or(c.Call.ReferenceHeader, "Idempotency-Key"))
}

// getEndpoint returns the endpoint of the section lookup or follow.
func (c *checker) getEndpoint(cfg Config, call *endpoint, section string, get Follow) *endpoint {
	e := c.endpoint(cfg, section+".url", get.URL)
	e.object = c.root(section+".object", get.Object)
	if len(get.Headers) == 0 && e.origin == call.origin {
		maps.Copy(e.header, c.headers(cfg, "call.headers", cfg.Call.Headers))
		delete(e.header, "Content-Type")
	}
	maps.Copy(e.header, c.headers(cfg, section+".headers", get.Headers))
	return e
}

// origin checks a URL and returns its scheme, host and port.
func (c *checker) origin(key, raw string) string {
	c.require(key, raw)
	u, err := url.Parse(raw) // Its error quotes the URL.
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" {
		c.refuse(key, "must be an http:// or https:// URL with a fixed host")
		return ""
	}
	if strings.ContainsAny(raw, "# ") {
		c.refuse(key, "has a space or a #; write them as %%20 and %%23")
	}
	return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + cmp.Or(u.Port(), defaultPorts[u.Scheme])
}

func (c *checker) headers(cfg Config, key string, given map[string]string) map[string]template {
	header := map[string]template{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !headerName.MatchString(name) {
			// A slip in the file can leave the secret in the name, so it is not quoted.
			c.refuse(key, "has a name that is not a valid header name")
			continue
		}
		named, canonical := key+"."+name, http.CanonicalHeaderKey(name)
		value := c.template(named, given[name], inHeader)
		switch {
		case slices.Contains(clientHeaders, canonical), canonical == cfg.referenceHeader():
			c.refuse(named, "cannot be set: the adapter manages it")
		case keyHeader.MatchString(canonical) && !value.has(referenceName):
			c.refuse(named, "cannot be set to a fixed value, because the provider would replay its first payment for every later one; "+
				"name it in call.reference_header")
		case canonical == "Authorization" && cfg.has("auth"):
			c.refuse(named, "cannot be set beside auth, which sets it")
		case header[canonical] != nil:
			c.refuse(named, "is given twice, ignoring case")
		case strings.ContainsFunc(given[name], unicode.IsControl):
			c.refuse(named, "has a line break or another control character")
		}
		header[canonical] = value
	}
	return header
}

// templates returns all that is filled in for a request. A nil endpoint has none.
func (e *endpoint) templates() []template {
	if e == nil {
		return nil
	}
	all := []template{e.url}
	for _, name := range slices.Sorted(maps.Keys(e.header)) {
		all = append(all, e.header[name])
	}
	return all
}

func (e *endpoint) request(ctx context.Context, v values, body []byte) (*http.Request, error) {
	target, err := e.url.fill(v)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, e.method, target, bytes.NewReader(body))
	if err != nil {
		return nil, sendonce.Scrub(err)
	}
	for name, t := range e.header {
		value, err := t.fill(v)
		if err != nil {
			return nil, err
		}
		req.Header[name] = []string{value}
	}
	return req, nil
}
