// Package stripe provides Stripe's payments and refunds as providers, and a
// handler for its webhooks.
//
// No key, client secret or error message of Stripe's goes into a result, a
// reason or an error.
package stripe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

const (
	// maxAnswerBytes is above a page of 100 refunds with all the metadata they can hold.
	maxAnswerBytes = 16 << 20
	// lookupsPerSecond leaves some of an endpoint's 25 to the account's other users.
	lookupsPerSecond = 20
)

// Config holds a client's settings. It needs Secret or Credentials.
type Config struct {
	// Secret is a secret or restricted API key.
	Secret string
	// Account is the Connect account to act as, if any.
	Account string
	// Credentials picks the key or the account by scope. It runs before every
	// request, and must give a scope the same Stripe account for as long as it has
	// operations. Its error may hold a secret, so the text is not passed on.
	Credentials func(ctx context.Context, scope string) (Credentials, error)
	// BaseURL is https://api.stripe.com by default. It must be https, unless its
	// host is loopback.
	BaseURL string
	// HTTP sets up the connections.
	HTTP sendonce.Config
}

// Credentials are a scope's. What is left empty comes from the [Config].
type Credentials struct {
	Secret  string
	Account string
}

// Client talks to Stripe. It is safe for concurrent use, and needs no closing.
// It neither uses nor changes stripe-go's global key, backends or logger.
type Client struct {
	backend     sdk.Backend
	credentials func(ctx context.Context, scope string) (Credentials, error)
}

// New checks cfg and returns its client. It sends nothing.
func New(cfg Config) (*Client, error) {
	base := cmp.Or(cfg.BaseURL, sdk.APIURL)
	if err := checkBaseURL(base); err != nil {
		return nil, err
	}
	if cfg.Credentials == nil || cfg.Secret != "" {
		if _, err := cfg.credentials(Credentials{}); err != nil {
			return nil, err
		}
	}
	client := sendonce.NewClient(cfg.HTTP)
	client.Transport = transport{client.Transport}
	return &Client{
		backend: sdk.GetBackendWithConfig(sdk.APIBackend, &sdk.BackendConfig{
			URL: &base, HTTPClient: client, MaxNetworkRetries: new(int64(0)), EnableTelemetry: new(false),
			LeveledLogger: &sdk.LeveledLogger{Level: sdk.LevelNull},
		}),
		credentials: cfg.credentialsOf,
	}, nil
}

func checkBaseURL(base string) error {
	u, err := url.Parse(base)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(base, "?#") ||
		!slices.Contains([]string{"", "/", "/v1", "/v1/"}, u.Path) {
		return errors.New("the base URL must be a scheme and a host, as in " + sdk.APIURL)
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !ip.IsLoopback()) {
		return errors.New("the base URL must be https, unless its host is loopback")
	}
	return nil
}

func (cfg Config) credentialsOf(ctx context.Context, scope string) (Credentials, error) {
	if cfg.Credentials == nil {
		return cfg.credentials(Credentials{})
	}
	own, err := cfg.Credentials(ctx, scope)
	if err != nil {
		return Credentials{}, errors.New("the Credentials function failed for this scope")
	}
	if own == (Credentials{}) {
		// A scope that a map lacks must not be paid into the platform's account.
		return Credentials{}, errors.New("the Credentials function has nothing for this scope")
	}
	return cfg.credentials(own)
}

var keyShape = regexp.MustCompile(`^[!-~]+$`)

// credentials fills in what own leaves empty, and checks the result.
func (cfg Config) credentials(own Credentials) (Credentials, error) {
	c := Credentials{Secret: strings.TrimSpace(cmp.Or(own.Secret, cfg.Secret)), Account: cmp.Or(own.Account, cfg.Account)}
	switch {
	case c.Secret == "":
		return c, errors.New("the secret is missing: it is a Stripe API key, which starts with sk_ or rk_")
	case !keyShape.MatchString(c.Secret) || strings.HasPrefix(c.Secret, "pk_") || strings.HasPrefix(c.Secret, "whsec_"):
		return c, errors.New("the secret is not a secret API key, which starts with sk_ or rk_")
	case c.Account != "" && !isID(c.Account, "acct_"):
		return c, errors.New("the account is not a Connect account's id, which starts with acct_")
	}
	return c, nil
}

// request is one request to Stripe. A POST with no idempotency key gets a random one.
type request struct {
	scope          string
	method, path   string
	form           url.Values
	idempotencyKey string
}

// send makes a request once, and decodes a 200 into answer. The text of its error
// is safe to store. The error is a [*refusal] if Stripe refused, and matches
// [sendonce.ErrNotSent] if the request never left.
func (c *Client) send(ctx context.Context, r request, answer any) error {
	credentials, err := c.credentials(ctx, r.scope)
	if err != nil {
		return fmt.Errorf("%w: %w", sendonce.ErrNotSent, err)
	}
	params := &sdk.Params{Context: ctx}
	if r.idempotencyKey != "" {
		params.SetIdempotencyKey(r.idempotencyKey)
	}
	if credentials.Account != "" {
		params.SetStripeAccount(credentials.Account)
	}

	var raw sdk.APIResource
	err = c.backend.CallRaw(r.method, r.path, credentials.Secret, []byte(r.form.Encode()), params, &raw)
	if refused, ok := errors.AsType[*sdk.Error](err); ok {
		return newRefusal(refused)
	}
	if unread, ok := errors.AsType[*unreadable](err); ok {
		return unread
	}
	if err != nil {
		return sendonce.Scrub(err)
	}
	if json.Unmarshal(raw.LastResponse.RawJSON, answer) != nil {
		return errUnexpected
	}
	return nil
}
