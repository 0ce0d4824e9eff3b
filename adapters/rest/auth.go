package rest

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

// authorizer gives the Authorization header: a fixed one, a token, or none.
type authorizer struct {
	fixed string

	grant    *clientcredentials.Config
	client   *http.Client
	token    atomic.Pointer[oauth2.Token]
	fetching *semaphore.Weighted
}

func (c *checker) authorizer(cfg Config, client *http.Client) *authorizer {
	a, auth := &authorizer{}, cfg.Auth
	forms := 0
	if auth.Bearer != "" {
		forms++
		a.fixed = "Bearer " + c.credential("auth.bearer", auth.Bearer)
	}
	if cfg.has("auth.basic") {
		forms++
		if strings.Contains(c.credential("auth.basic.user", auth.Basic.User), ":") {
			c.refuse("auth.basic.user", "cannot have a colon")
		}
		if auth.Basic.Password != "" {
			c.credential("auth.basic.password", auth.Basic.Password)
		}
		a.fixed = "Basic " + base64.StdEncoding.EncodeToString([]byte(auth.Basic.User+":"+auth.Basic.Password))
	}
	if cfg.has("auth.oauth2") {
		forms++
		c.oauth2(cfg, a, client)
	}
	if forms > 1 {
		c.refuse("auth", "takes only one of bearer, basic and oauth2")
	}
	return a
}

func (c *checker) credential(key, value string) string {
	if c.require(key, value); strings.ContainsFunc(value, unicode.IsControl) {
		c.refuse(key, "has a line break or another control character")
	}
	return value
}

func (c *checker) oauth2(cfg Config, a *authorizer, client *http.Client) {
	const key = "auth.oauth2."
	settings := cfg.Auth.OAuth2
	e := c.endpoint(cfg, key+"token_url", settings.TokenURL)
	tokenURL, err := e.url.fill(values{})
	if err != nil {
		c.refuse(key+"token_url", "takes no placeholder")
	}
	a.grant = &clientcredentials.Config{
		TokenURL: tokenURL, Scopes: settings.Scopes,
		ClientID: c.credential(key+"client_id", settings.ClientID), ClientSecret: c.credential(key+"client_secret", settings.ClientSecret),
	}
	switch settings.Body {
	case none:
		a.grant.AuthStyle = oauth2.AuthStyleInHeader
	case "", "form":
	default:
		c.refuse(key+"body", "must be form or none")
	}
	a.fetching = semaphore.NewWeighted(1)
	a.client = &http.Client{
		Transport:     tokenTransport{client.Transport, e.header, settings.Body == none},
		CheckRedirect: client.CheckRedirect,
	}
}

// tokenTransport adds to a token request what the oauth2 package has no setting for.
type tokenTransport struct {
	base   http.RoundTripper
	header map[string]template
	noBody bool
}

func (t tokenTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, template := range t.header {
		// A header that is about one payment has no value here.
		if value, err := template.fill(values{}); err == nil && req.Header[name] == nil {
			req.Header.Set(name, value)
		}
	}
	if t.noBody {
		req.Body, req.ContentLength = http.NoBody, 0
		req.Header.Del("Content-Type")
	}
	return t.base.RoundTrip(req)
}

// header returns the header's value. One request at a time fetches a token, under
// its own deadline.
func (a *authorizer) header(ctx context.Context) (string, error) {
	if a.grant == nil {
		return a.fixed, nil
	}
	token := a.token.Load()
	if !token.Valid() {
		if err := a.fetching.Acquire(ctx, 1); err != nil {
			return "", newTokenError(err)
		}
		defer a.fetching.Release(1)
		if token = a.token.Load(); !token.Valid() {
			var err error
			if token, err = a.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, a.client)); err != nil {
				return "", newTokenError(err)
			}
			a.token.Store(token)
		}
	}
	// Some providers call their bearer token by another type, such as "access_token".
	return "Bearer " + token.AccessToken, nil
}

// refused forgets the token in a header that got a 401, so that the next request has a new one.
func (a *authorizer) refused(header string) {
	if token := a.token.Load(); token != nil && header == "Bearer "+token.AccessToken {
		a.token.CompareAndSwap(token, nil)
	}
}

// tokenError stands in for the errors of the oauth2 package, which quote the answer.
type tokenError struct {
	problem string
	// answer has a status only if that speaks of the credentials or of a rate limit.
	answer answer
}

func newTokenError(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return tokenError{problem: sendonce.Scrub(err).Error()}
	}
	e := tokenError{problem: fmt.Sprintf("HTTP %d", refusal.Response.StatusCode)}
	switch refusal.Response.StatusCode {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		e.answer.code = http.StatusUnauthorized
	case http.StatusTooManyRequests:
		e.answer = answer{code: http.StatusTooManyRequests, retryAfter: sendonce.RetryAfter(refusal.Response)}
	}
	return e
}

func (e tokenError) Error() string { return "auth.oauth2.token_url gave no token: " + e.problem }

// Is says that the request which needed the token never left.
func (tokenError) Is(target error) bool { return target == sendonce.ErrNotSent }
