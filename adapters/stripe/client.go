// Package stripe provides Stripe's payments, Checkout, captures, refunds, transfers
// and payouts as providers, and a handler for its webhooks.
//
// All that can go wrong in a Call, a Lookup or a Cancel is in the outcome's verdict
// and reason, so their error is always nil.
//
// No key, client secret or error message of Stripe's goes into a result, a
// reason or an error.
package stripe

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
)

// lookupsPerSecond leaves some of an endpoint's 25 to the account's other users.
const lookupsPerSecond = 20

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
	// NoSearch is for accounts that lack Stripe's search, as those in India do. A
	// forgotten payment is then looked for only among those of the last hour.
	NoSearch bool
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
	destination string
	noSearch    bool
	recent      *recentObjects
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
		destination: cfg.destination(base),
		noSearch:    cfg.NoSearch,
		recent:      &recentObjects{byID: map[string]recentObject{}},
	}, nil
}

// destination is a hash, so that printing a client shows no key.
func (cfg Config) destination(base string) string {
	host := strings.TrimSuffix(strings.TrimSuffix(base, "/"), "/v1")
	return fmt.Sprintf("%x", sha256.Sum256([]byte(host+" "+strings.TrimSpace(cfg.Secret)+" "+cfg.Account)))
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

// checkedProvider is what each of the package's providers is at least.
type checkedProvider[Req, Res any] interface {
	engine.Provider[Req, Res]
	engine.Validator[Req]
	engine.Matcher[Req, Res]
	engine.LookupLimiter
	engine.Describer
}

// provider has what all of the package's providers share.
type provider struct{ client *Client }

// LookupsPerSecond is 20, below Stripe's 25 for an endpoint.
func (provider) LookupsPerSecond() float64 { return lookupsPerSecond }

// Traits names the client's address, key and account, so that a call is never
// repeated to another.
func (p provider) Traits() engine.Traits { return engine.Traits{Destination: p.client.destination} }
