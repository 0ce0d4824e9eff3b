// Package notify tells the gateway's clients of their settlements and reversals, by
// POSTs that are signed as the Standard Webhooks specification says.
package notify

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

const (
	timeout = 15 * time.Second
	// maxAnswerBytes bounds an answer's header, and what is read of its body.
	maxAnswerBytes = 64 << 10
)

// Target is where one client hears of its settlements.
type Target struct {
	Scope string
	// Kinds has to hold the kinds' aliases too, since a record keeps the name that
	// it was stored under.
	Kinds  []string
	URL    string
	Secret string
}

// ValidateURL reports why text cannot be a target's URL, without quoting it.
func ValidateURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("the URL has to start with http:// or https:// and name a host")
	}
	return nil
}

// ValidateSecret reports why text cannot be a target's secret, without quoting it.
func ValidateSecret(text string) error {
	encoded, ok := strings.CutPrefix(text, "whsec_")
	if key, err := base64.StdEncoding.DecodeString(encoded); !ok || err != nil || len(key) < 24 || len(key) > 64 {
		return errors.New("the secret has to be whsec_ and then 24 to 64 random bytes in base64, as from: openssl rand -base64 32")
	}
	return nil
}

// Notifier sends notifications. It is safe for concurrent use.
type Notifier struct {
	byScope map[string][]listener
	client  *http.Client
}

var _ engine.Notifier = (*Notifier)(nil)

type listener struct {
	Target
	signer *standardwebhooks.Webhook
}

// New returns the notifier for [engine.Config]. Several targets can share a scope.
func New(targets []Target) (*Notifier, error) {
	n := &Notifier{byScope: map[string][]listener{}, client: &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute,
			MaxResponseHeaderBytes: maxAnswerBytes, DisableCompression: true,
		},
	}}
	for _, target := range targets {
		signer, err := standardwebhooks.NewWebhook(target.Secret)
		if err := errors.Join(ValidateURL(target.URL), ValidateSecret(target.Secret), err); err != nil {
			return nil, fmt.Errorf("notify, for scope %q: %w", target.Scope, err)
		}
		n.byScope[target.Scope] = append(n.byScope[target.Scope], listener{target, signer})
	}
	return n, nil
}

// listeners returns who hears of a kind's operations in a scope. Two clients that
// differ only in their tokens hear once.
func (n *Notifier) listeners(kind, scope string) (found []listener) {
	for _, l := range n.byScope[scope] {
		same := func(other listener) bool { return other.URL == l.URL && other.Secret == l.Secret }
		if slices.Contains(l.Kinds, kind) && !slices.ContainsFunc(found, same) {
			found = append(found, l)
		}
	}
	return found
}

// Wants implements [engine.Notifier].
func (n *Notifier) Wants(kind, scope string) bool { return len(n.listeners(kind, scope)) > 0 }

// Notify implements [engine.Notifier]. It succeeds once every target has answered 2xx.
func (n *Notifier) Notify(ctx context.Context, r *operation.Record) error {
	listeners := n.listeners(r.Kind, r.Key.Scope)
	if len(listeners) == 0 {
		// It has to stay pending for a process whose config is newer.
		return fmt.Errorf("no client of this scope and of kind %q has a notify URL in this process", r.Kind)
	}
	event, at, id := "operation.settled", r.SettledAt, messageID(r.ID, r.SettledAt.UnixMicro(), r.Status, string(r.Result))
	if !r.ReversedAt.IsZero() && r.Notes.HooksOwed&operation.HookNotify == 0 {
		event, at, id = "operation.reversed", r.ReversedAt, messageID(r.ID, r.ReversedAt.UnixMicro(), "reversed")
	}
	body, err := json.Marshal(struct {
		Type      string         `json:"type"`
		Timestamp time.Time      `json:"timestamp"`
		Data      view.Operation `json:"data"`
	}{event, at.UTC(), view.Of(r)})
	if err != nil {
		return errors.New("the operation cannot be written as JSON")
	}
	var errs []error
	for _, l := range listeners {
		errs = append(errs, n.post(ctx, l, id, body))
	}
	return errors.Join(errs...)
}

// messageID names an event by its facts. A correction settles anew, and so has another.
func messageID(facts ...any) string {
	sum := sha256.Sum256(bytes.TrimSuffix(fmt.Appendln(nil, facts...), []byte("\n")))
	return fmt.Sprintf("msg_%x", sum[:16])
}

func (n *Notifier) post(ctx context.Context, l listener, id string, body []byte) error {
	now := time.Now()
	signature, err := l.signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.URL, bytes.NewReader(body))
	if err != nil {
		return sendonce.Scrub(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "sekali")
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	res, err := n.client.Do(req)
	if err != nil {
		return fmt.Errorf("the listener did not answer: %w", sendonce.Scrub(err))
	}
	defer res.Body.Close()
	_, _ = io.CopyN(io.Discard, res.Body, maxAnswerBytes) // Only so that the connection can be used again.
	if res.StatusCode/100 != 2 {
		return fmt.Errorf("the listener answered %d", res.StatusCode)
	}
	return nil
}
