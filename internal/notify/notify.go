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
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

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
	Kinds []string
	URL   string
	// Secrets each sign every notification, so that one can be replaced without a gap.
	Secrets []string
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
	listeners map[audience][]*listener
	client    *http.Client
}

var _ engine.Notifier = (*Notifier)(nil)

// audience is those who hear of one kind's operations in one scope.
type audience struct{ kind, scope string }

// New returns the notifier for [engine.Config]. Several targets can share a scope.
// Those that also share a URL are told by one POST, signed with all their secrets.
func New(targets []Target) (*Notifier, error) {
	n := &Notifier{listeners: map[audience][]*listener{}, client: &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute,
			MaxResponseHeaderBytes: maxAnswerBytes, DisableCompression: true,
		},
	}}
	for _, target := range targets {
		if err := target.validate(); err != nil {
			return nil, fmt.Errorf("notify, for scope %q: %w", target.Scope, err)
		}
		for _, kind := range target.Kinds {
			l := n.listener(audience{kind, target.Scope}, target.URL)
			l.secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.secrets, target.Secrets))))
		}
	}
	for _, listeners := range n.listeners {
		shareSlots(listeners)
	}
	return n, nil
}

func (t Target) validate() error {
	errs := []error{ValidateURL(t.URL)}
	if len(t.Secrets) == 0 {
		errs = append(errs, errors.New("it needs a secret"))
	}
	for _, secret := range t.Secrets {
		errs = append(errs, ValidateSecret(secret))
	}
	return errors.Join(errs...)
}

// listener finds or adds one of an audience.
func (n *Notifier) listener(of audience, url string) *listener {
	for _, l := range n.listeners[of] {
		if l.url == url {
			return l
		}
	}
	l := &listener{url: url}
	n.listeners[of] = append(n.listeners[of], l)
	return l
}

// Wants implements [engine.Notifier].
func (n *Notifier) Wants(kind, scope string) bool { return len(n.listeners[audience{kind, scope}]) > 0 }

// Notify implements [engine.Notifier]. It succeeds once every listener has answered 2xx.
func (n *Notifier) Notify(ctx context.Context, r *operation.Record) error {
	listeners := n.listeners[audience{r.Kind, r.Key.Scope}]
	if len(listeners) == 0 {
		// It has to stay pending for a process whose config is newer.
		return fmt.Errorf("no client of this scope and of kind %q has a notify URL in this process", r.Kind)
	}
	settled := event{Type: "operation.settled", Timestamp: r.SettledAt.UTC(), Data: view.Of(r)}
	settled.id = messageID(r.ID, r.SettledAt.UnixMicro(), r.Status, string(r.Result))
	reversed := event{Type: "operation.reversed", Timestamp: r.ReversedAt.UTC(), Data: settled.Data}
	reversed.id = messageID(r.ID, r.ReversedAt.UnixMicro(), "reversed")
	due := settled
	if !r.ReversedAt.IsZero() && r.Notes.HooksOwed&operation.HookNotify == 0 {
		due = reversed
	}

	d := &delivery{client: n.client, told: slices.Clone(r.Notes.Told)}
	heard := d.tell(ctx, listeners, due)
	if len(heard) == len(listeners) {
		return nil
	}
	// Those who know of the settlement need not wait for the others to hear of its reversal.
	if due.id == settled.id && r.Notes.HooksOwed&operation.HookNotifyReversed != 0 {
		d.tell(context.WithoutCancel(ctx), heard, reversed)
	}
	return &engine.NotifyError{Err: errors.Join(d.errs...), Told: d.told, RetryAfter: slices.Min(d.waits)}
}

// Card is a card that a provider has saved for later payments.
type Card struct {
	Token     string `json:"saved_token_id"`
	ExpiresAt string `json:"saved_token_id_expired_at,omitempty"`
	Masked    string `json:"masked_card,omitempty"`
}

// CardSaved tells the listeners of a payment of the card that it saved. Nothing of it
// is stored, so after an error the provider has to send the card again.
func (n *Notifier) CardSaved(ctx context.Context, payment *operation.Record, card Card) error {
	saved := event{Type: "card.saved", Timestamp: time.Now().UTC(), Data: view.Of(payment), Card: &card, id: messageID(payment.ID, card.Token)}
	d := &delivery{client: n.client}
	d.tell(ctx, n.listeners[audience{payment.Kind, payment.Key.Scope}], saved)
	return errors.Join(d.errs...)
}

type event struct {
	Type      string         `json:"type"`
	Timestamp time.Time      `json:"timestamp"`
	Data      view.Operation `json:"data"`
	Card      *Card          `json:"card,omitempty"`
	id        string
}

// delivery is one try to tell an audience about one operation.
type delivery struct {
	client *http.Client

	mu   sync.Mutex
	told []uint64
	// Each failure has an error, and the wait that its listener asked for.
	errs  []error
	waits []time.Duration
}

// tell posts an event to all listeners at once, except those that have been told. It
// returns those that have heard it by now.
func (d *delivery) tell(ctx context.Context, listeners []*listener, e event) (heard []*listener) {
	body, err := json.Marshal(e)
	if err != nil {
		d.errs, d.waits = append(d.errs, errors.New("the operation cannot be written as JSON")), append(d.waits, 0)
		return nil
	}
	var posts sync.WaitGroup
	toldBefore := slices.Clone(d.told)
	for _, l := range listeners {
		posts.Go(func() {
			var err error
			mark := l.mark(e.id)
			if !slices.Contains(toldBefore, mark) {
				err = l.tell(ctx, d.client, e.id, body)
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			if err != nil {
				d.errs, d.waits = append(d.errs, err), append(d.waits, l.pauseLeft())
			} else {
				d.told, heard = append(d.told, mark), append(heard, l)
			}
		})
	}
	posts.Wait()
	return heard
}

// messageID names an event by its facts. A correction settles anew, and so has another.
func messageID(facts ...any) string {
	sum := sha256.Sum256(bytes.TrimSuffix(fmt.Appendln(nil, facts...), []byte("\n")))
	return fmt.Sprintf("msg_%x", sum[:16])
}
