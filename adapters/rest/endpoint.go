package rest

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const placeholder = "{reference}"

var (
	anyPlaceholder = regexp.MustCompile(`\{[A-Za-z_]+\}`)
	headerName     = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")
	defaultPorts   = map[string]string{"http": "80", "https": "443"}

	// A fixed idempotency key would make the provider replay its first payment
	// for every later one. The rest belong to the HTTP client.
	reservedHeaders = []string{"Idempotency-Key", "X-Idempotency-Key",
		"Accept-Encoding", "Connection", "Content-Length", "Host", "Transfer-Encoding", "Upgrade"}
)

// endpoint is a checked URL and the headers that go with it.
type endpoint struct {
	url    string
	header http.Header
}

func (c Config) endpoints() (call, lookup endpoint, err error) {
	call.url, lookup.url = c.Call.URL, c.Lookup.URL
	callOrigin, err := origin("call.url", call.url)
	if err != nil {
		return call, lookup, err
	}
	if anyPlaceholder.MatchString(call.url) {
		return call, lookup, refuse("call.url", "takes no placeholder; the reference goes in Idempotency-Key and call.reference_field")
	}
	lookupOrigin, err := origin("lookup.url", lookup.url)
	if err != nil {
		return call, lookup, err
	}
	if err := checkPlaceholders(lookup.url); err != nil {
		return call, lookup, err
	}

	if call.header, err = header("call.headers", c.Call.Headers); err != nil {
		return call, lookup, err
	}
	if lookup.header, err = header("lookup.headers", c.Lookup.Headers); err != nil {
		return call, lookup, err
	}
	if len(c.Lookup.Headers) == 0 && lookupOrigin == callOrigin {
		lookup.header = call.header.Clone()
		lookup.header.Del("Content-Type")
	}
	call.header.Set("Content-Type", cmp.Or(call.header.Get("Content-Type"), "application/json"))
	return call, lookup, nil
}

// origin checks a URL and returns its scheme, host and port.
func origin(key, raw string) (string, error) {
	if raw == "" {
		return "", refuse(key, "is required")
	}
	u, err := url.Parse(raw) // Its error quotes the URL.
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" {
		return "", refuse(key, "must be an http:// or https:// URL with a fixed host")
	}
	if strings.ContainsAny(raw, "# ") {
		return "", refuse(key, "has a space or a #; write them as %%20 and %%23")
	}
	return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + cmp.Or(u.Port(), defaultPorts[u.Scheme]), nil
}

// checkPlaceholders need not look where they stand: url.Parse allows no brace before the path.
func checkPlaceholders(lookupURL string) error {
	switch {
	case strings.Contains(lookupURL, "{provider_id}"):
		return refuse("lookup.url", "cannot use {provider_id}, because a call whose answer is lost has none; use %s", placeholder)
	case !strings.Contains(lookupURL, placeholder):
		return refuse("lookup.url", "must contain %s", placeholder)
	case anyPlaceholder.MatchString(strings.ReplaceAll(lookupURL, placeholder, "")):
		return refuse("lookup.url", "takes no placeholder but %s", placeholder)
	}
	return nil
}

// expand puts a reference in a lookup's URL.
func expand(lookupURL, reference string) string {
	path, query, hasQuery := strings.Cut(lookupURL, "?")
	path = strings.ReplaceAll(path, placeholder, url.PathEscape(reference))
	if !hasQuery {
		return path
	}
	return path + "?" + strings.ReplaceAll(query, placeholder, url.QueryEscape(reference))
}

func header(key string, values map[string]string) (http.Header, error) {
	h := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value, named := values[name], key+"."+name
		switch {
		case !headerName.MatchString(name):
			// A slip in the file can leave the secret in the name, so it is not quoted.
			return nil, refuse(key, "has a name that is not a valid header name")
		case slices.Contains(reservedHeaders, http.CanonicalHeaderKey(name)):
			return nil, refuse(named, "cannot be set: the adapter manages it")
		case h.Values(name) != nil:
			return nil, refuse(named, "is given twice, ignoring case")
		case strings.ContainsFunc(value, unicode.IsControl):
			return nil, refuse(named, "has a line break or another control character")
		case strings.Contains(value, placeholder):
			return nil, refuse(named, "takes no placeholder; the reference goes in Idempotency-Key and call.reference_field")
		}
		h.Set(name, value)
	}
	h.Set("Accept", cmp.Or(h.Get("Accept"), "application/json"))
	h.Set("User-Agent", cmp.Or(h.Get("User-Agent"), "sekali"))
	return h, nil
}
