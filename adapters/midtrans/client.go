// Package midtrans takes payments through Midtrans's Snap page and its Core API,
// captures holds and makes refunds.
//
// The reference is a payment's order_id and a refund's refund_key, and a lookup
// reads the transaction's status. Requests and results are Midtrans's own JSON.
package midtrans

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
)

// Environment says whether money is real.
type Environment string

// The environments.
const (
	Sandbox    Environment = "sandbox"
	Production Environment = "production"
)

var baseURLs = map[Environment]string{
	Sandbox:    "https://api.sandbox.midtrans.com",
	Production: "https://api.midtrans.com",
}

// snapURLs has the host that serves Snap beside each of baseURLs.
var snapURLs = map[string]string{
	baseURLs[Sandbox]:    "https://app.sandbox.midtrans.com",
	baseURLs[Production]: "https://app.midtrans.com",
}

// Midtrans confirms a refund about a day after it is made. This allows for a weekend.
const defaultRefundWait = 72 * time.Hour

// Config holds a client's settings. It needs one of Environment and BaseURL, and
// one of ServerKey and ServerKeyFor.
type Config struct {
	// Environment has no default, because a key does not reliably say which it is for.
	Environment Environment
	// BaseURL names another server, such as a fake, for both Snap and the Core API.
	// It must be https, unless its host is loopback.
	BaseURL string

	ServerKey string
	// ServerKeyFor returns the server key of a scope, before every request. A scope
	// must keep its account: another account knows nothing of its payments. The
	// text of an error is not passed on.
	ServerKeyFor func(ctx context.Context, scope string) (string, error)

	// RefundWait is how long a refund that Midtrans has accepted stays pending for
	// the bank's confirmation. It then succeeds without one. The default is 72
	// hours. If it is negative, a refund succeeds as soon as it is accepted.
	RefundWait time.Duration
	// OnSavedCard gets each notification that has a saved card's token, which a
	// lookup may lack. It can run more than once for a payment. If it fails, Midtrans
	// is asked to send the notification again.
	OnSavedCard func(context.Context, Charge) error

	HTTP sendonce.Config
	// Logger hears of a hint that [Webhook] could not store. The default is slog.Default().
	Logger *slog.Logger
}

// Client is a connection to Midtrans, for this package's providers and [Webhook].
// It is safe for concurrent use, and needs no closing.
type Client struct {
	cfg              Config
	http             *http.Client
	baseURL, snapURL string
}

// NewClient checks cfg and returns its client. It sends nothing.
func NewClient(cfg Config) (*Client, error) {
	base, err := cfg.baseURL()
	if err != nil {
		return nil, fmt.Errorf("midtrans: %w", err)
	}
	cfg.RefundWait = cmp.Or(cfg.RefundWait, defaultRefundWait)
	c := &Client{cfg: cfg, http: sendonce.NewClient(cfg.HTTP), baseURL: base, snapURL: cmp.Or(snapURLs[base], base)}
	if cfg.ServerKeyFor == nil {
		err = c.checkKey(cfg.ServerKey)
	} else if cfg.ServerKey != "" {
		err = errors.New("set ServerKey or ServerKeyFor, not both")
	}
	if err != nil {
		return nil, fmt.Errorf("midtrans: %w", err)
	}
	return c, nil
}

// provider is what this package's providers share.
type provider struct{ client *Client }

// Traits names the account as the destination. With [Config.ServerKeyFor] it names
// only the server, since a scope keeps its account.
func (p provider) Traits() engine.Traits {
	return engine.Traits{Destination: p.client.baseURL + " " + p.client.cfg.ServerKey}
}

func (cfg Config) baseURL() (string, error) {
	if cfg.BaseURL == "" {
		if base, ok := baseURLs[cfg.Environment]; ok {
			return base, nil
		}
		return "", fmt.Errorf("the environment must be %q or %q, unless there is a base URL", Sandbox, Production)
	}
	if cfg.Environment != "" {
		return "", errors.New("set an environment or a base URL, not both")
	}
	u, err := url.Parse(cfg.BaseURL) // Its error quotes the URL.
	if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(cfg.BaseURL, "?# ") {
		return "", errors.New("the base URL must have a host, and no user, query, fragment or space")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	if loopback := ip.IsLoopback() || u.Hostname() == "localhost"; u.Scheme != "https" && (u.Scheme != "http" || !loopback) {
		return "", errors.New("the base URL must be https, unless its host is loopback")
	}
	base := strings.TrimRight(cfg.BaseURL, "/")
	if strings.HasSuffix(base, "/v2") {
		return "", errors.New("the base URL must not end in /v2, which is added to it")
	}
	return base, nil
}

func (c *Client) checkKey(key string) error {
	switch {
	case key == "":
		return errors.New("the server key is empty")
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' || r == ':' }):
		return errors.New("the server key has a space, a line break or another character that no key has")
	case strings.Contains(key, "Mid-client-"):
		return errors.New("the server key is a client key")
	case strings.HasPrefix(key, "SB-") && c.baseURL == baseURLs[Production]:
		return errors.New("the server key is for the sandbox, and the environment is production")
	}
	return nil
}

func (c *Client) serverKey(ctx context.Context, scope string) (string, error) {
	if c.cfg.ServerKeyFor == nil {
		return c.cfg.ServerKey, nil
	}
	key, err := c.cfg.ServerKeyFor(ctx, scope)
	if err != nil {
		return "", errors.New("ServerKeyFor failed")
	}
	return key, c.checkKey(key)
}

// call posts a charge, a capture or a refund. Its key guards against a proxy that
// repeats it.
func (c *Client) call(ctx context.Context, scope, path, reference string, body []byte) answer {
	return c.exchange(ctx, scope, outgoing{url: c.baseURL + path, idempotencyKey: reference, body: body}).fromCore()
}

func (c *Client) status(ctx context.Context, scope, id string) answer {
	if id == "" { // A key that is cancelled after the database forgot it has no request.
		return notSent(errors.New("no request names the payment"))
	}
	return c.exchange(ctx, scope, outgoing{method: http.MethodGet, url: c.baseURL + pathOf(id, "status")}).fromCore()
}

// end posts "expire" or "cancel". It has no key: keys span endpoints, so the
// charge's would replay the charge.
func (c *Client) end(ctx context.Context, scope, id, action string) answer {
	return c.exchange(ctx, scope, outgoing{url: c.baseURL + pathOf(id, action)}).fromCore()
}

func pathOf(id, action string) string { return "/v2/" + url.PathEscape(id) + "/" + action }

// outgoing is a request to Midtrans. Its method is POST unless it names another.
type outgoing struct {
	method, url, idempotencyKey string
	body                        []byte
	// bareKey sends the server key as it is, in place of Basic authentication.
	bareKey bool
}

func (c *Client) exchange(ctx context.Context, scope string, out outgoing) answer {
	key, err := c.serverKey(ctx, scope)
	if err != nil {
		return notSent(err)
	}
	req, err := http.NewRequestWithContext(ctx, cmp.Or(out.method, http.MethodPost), out.url, bytes.NewReader(out.body))
	if err != nil {
		return notSent(sendonce.Scrub(err))
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "sekali")
	if out.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", out.idempotencyKey)
	}
	if req.SetBasicAuth(key, ""); out.bareKey {
		req.Header.Set("Authorization", key)
	}
	resp, err := c.http.Do(req) //nolint:bodyclose // ReadBody closes it.
	if err != nil {
		return answer{flaw: sendonce.Scrub(err)}
	}
	a := answer{httpStatus: resp.StatusCode, retryAfter: sendonce.RetryAfter(resp), date: sendonce.Date(resp)}
	a.body, a.flaw = sendonce.ReadBody(resp, maxAnswerBytes)
	return a
}
