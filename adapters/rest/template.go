package rest

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	referenceName  = "reference"
	providerIDName = "provider_id"
	userName       = "auth.user"
	requestPrefix  = "request."
)

var (
	placeholder = regexp.MustCompile(`\{(request\.[^{}]*|[A-Za-z_][\w.-]*)\}`)
	// One of these in a path makes net/url encode it afresh, which undoes a %2F.
	unescapedInPath = regexp.MustCompile(`[^\w\-.~!$&'()*+,;=:@/%\[\]]`)
)

// place says where a value goes, and so how it is kept text.
type place uint8

const (
	inBody place = iota
	inHeader
	inPath
	inQuery
)

// template is text with placeholders.
type template []part

// part is literal text, and then a placeholder unless name is empty.
type part struct {
	literal string
	name    string
	field   path // Set for a field of the request.
	place   place
}

// values is what placeholders stand for.
type values struct {
	reference, providerID, user string
	request                     []byte
}

// template reads text for one place. Its errors do not quote the text, which may be a secret.
func (c *checker) template(key, text string, at place) (t template) {
	start := 0
	for _, found := range placeholder.FindAllStringIndex(text, -1) {
		p := part{literal: text[start:found[0]], name: text[found[0]+1 : found[1]-1], place: at}
		switch dotted, ofRequest := strings.CutPrefix(p.name, requestPrefix); {
		case ofRequest:
			p.field = c.path(key, dotted)
		case p.name == providerIDName && !strings.HasPrefix(key, "follow."):
			c.refuse(key, "cannot use {provider_id}, because a call whose answer is lost has none; use {reference}, or follow.url")
		case p.name != referenceName && p.name != providerIDName && p.name != userName:
			c.refuse(key, "has an unknown placeholder; there are {reference}, {request.FIELD}, {auth.user} and, in follow, {provider_id}")
		}
		t, start = append(t, p), found[1]
	}
	return append(t, part{literal: text[start:]})
}

func (c *checker) urlTemplate(key, raw string) template {
	beforeQuery, query, hasQuery := strings.Cut(raw, "?")
	t := c.template(key, beforeQuery, inPath)
	for i, p := range t {
		host := 0 // The first part starts with it, since url.Parse allows no brace before the path.
		if segments := strings.SplitN(p.literal, "/", 4); i == 0 {
			host = len(strings.Join(segments[:min(3, len(segments))], "/"))
		}
		t[i].literal = p.literal[:host] + unescapedInPath.ReplaceAllStringFunc(p.literal[host:], url.PathEscape)
	}
	if hasQuery {
		t = append(t, c.template(key, "?"+query, inQuery)...)
	}
	return t
}

// has reports whether the template has the named placeholder, in one of the places if any are given.
func (t template) has(name string, places ...place) bool {
	return slices.ContainsFunc(t, func(p part) bool {
		return p.name == name && (places == nil || slices.Contains(places, p.place))
	})
}

func (t template) readsRequest() bool {
	return slices.ContainsFunc(t, func(p part) bool { return p.field != nil })
}

// fill puts the values in. Its error names a placeholder, and never its value.
func (t template) fill(v values) (string, error) {
	if len(t) == 1 {
		return t[0].literal, nil
	}
	var out strings.Builder
	for _, p := range t {
		out.WriteString(p.literal)
		if p.name == "" {
			continue
		}
		value, err := p.place.escape(p.value(v))
		if err != nil {
			return "", fmt.Errorf("{%s} %w", p.name, err)
		}
		out.WriteString(value)
	}
	return out.String(), nil
}

func (p part) value(v values) string {
	switch p.name {
	case referenceName:
		return v.reference
	case providerIDName:
		return v.providerID
	case userName:
		return v.user
	}
	value, _ := text(p.field.get(v.request))
	return value
}

// maxPlaceholderBytes keeps a request line within what servers accept.
const maxPlaceholderBytes = 2048

func (at place) escape(value string) (string, error) {
	switch {
	case value == "":
		return "", errors.New("is missing, is empty, or is not a string, a number or a boolean")
	case at == inBody:
		return value, nil
	case len(value) > maxPlaceholderBytes:
		return "", fmt.Errorf("is over %d bytes long", maxPlaceholderBytes)
	case at == inQuery:
		return url.QueryEscape(value), nil
	case at == inPath && (value == "." || value == ".."):
		return "", errors.New("cannot be . or .. in a URL's path")
	case at == inPath:
		return url.PathEscape(value), nil
	case strings.ContainsFunc(value, unicode.IsControl) || strings.TrimSpace(value) != value:
		return "", errors.New("cannot go in a header: it has a control character, or space at an end")
	}
	return value, nil
}
