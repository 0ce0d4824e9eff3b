// Package midtrans makes charges and refunds through the Midtrans Core API.
//
// The reference is a charge's order_id and a refund's refund_key, and a lookup
// reads the transaction's status. Requests and results are Midtrans's own JSON.
package midtrans

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/sekali-go/sekali/adapters/sendonce"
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

// Config holds a client's settings. It needs one of Environment and BaseURL, and
// one of ServerKey and ServerKeyFor.
type Config struct {
	// Environment has no default, because a key does not reliably say which it is for.
	Environment Environment
	// BaseURL names another server, such as a fake. It must be https, unless its
	// host is loopback.
	BaseURL string

	ServerKey string
	// ServerKeyFor returns the server key of a scope, before every request. A scope
	// must keep its account: another account knows nothing of its payments. The
	// text of an error is not passed on.
	ServerKeyFor func(ctx context.Context, scope string) (string, error)

	HTTP sendonce.Config
	// Logger hears of a hint that [Webhook] could not store. The default is slog.Default().
	Logger *slog.Logger
}

// Client is a connection to Midtrans, for [Charges], [Refunds] and [Webhook]. It
// is safe for concurrent use, and needs no closing.
type Client struct {
	http     *http.Client
	baseURL  string
	keyFor   func(ctx context.Context, scope string) (string, error)
	perScope bool
	log      *slog.Logger
}

// NewClient checks cfg and returns its client. It sends nothing.
func NewClient(cfg Config) (*Client, error) {
	base, err := cfg.baseURL()
	if err != nil {
		return nil, fmt.Errorf("midtrans: %w", err)
	}
	c := &Client{http: sendonce.NewClient(cfg.HTTP), baseURL: base, keyFor: cfg.ServerKeyFor, perScope: cfg.ServerKeyFor != nil, log: cfg.Logger}
	if c.perScope {
		if cfg.ServerKey != "" {
			return nil, errors.New("midtrans: set ServerKey or ServerKeyFor, not both")
		}
		return c, nil
	}
	if err := c.checkKey(cfg.ServerKey); err != nil {
		return nil, fmt.Errorf("midtrans: %w", err)
	}
	c.keyFor = func(context.Context, string) (string, error) { return cfg.ServerKey, nil }
	return c, nil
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
	key, err := c.keyFor(ctx, scope)
	if err != nil {
		return "", errors.New("ServerKeyFor failed")
	}
	return key, c.checkKey(key)
}

// call posts a charge or a refund. Its key guards against a proxy that repeats it.
func (c *Client) call(ctx context.Context, scope, path, reference string, body []byte) answer {
	return c.exchange(ctx, scope, http.MethodPost, path, http.Header{"Idempotency-Key": {reference}}, body)
}

func (c *Client) status(ctx context.Context, scope, id string) answer {
	return c.exchange(ctx, scope, http.MethodGet, pathOf(id, "status"), http.Header{}, nil)
}

// expire has no key: keys span endpoints, so the charge's would replay the charge.
func (c *Client) expire(ctx context.Context, scope, id string) answer {
	return c.exchange(ctx, scope, http.MethodPost, pathOf(id, "expire"), http.Header{}, nil)
}

func pathOf(id, action string) string { return "/v2/" + url.PathEscape(id) + "/" + action }

func (c *Client) exchange(ctx context.Context, scope, method, path string, header http.Header, body []byte) answer {
	key, err := c.serverKey(ctx, scope)
	if err != nil {
		return notSent(err)
	}
	req, err := http.NewRequestWithContext(ctx, method, c.baseURL+path, bytes.NewReader(body))
	if err != nil {
		return notSent(sendonce.Scrub(err))
	}
	req.Header = header
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "sekali")
	req.SetBasicAuth(key, "")
	resp, err := c.http.Do(req) //nolint:bodyclose // readAnswer closes it.
	if err != nil {
		return answer{flaw: sendonce.Scrub(err)}
	}
	return readAnswer(resp)
}
