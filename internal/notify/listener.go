package notify

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

const (
	// sharedSlots is how many POSTs the listeners of one audience have under way. It is half of
	// what the engine runs for a scope, so those that hang leave room for the others.
	sharedSlots = 64
	// stalledAfter is how long a listener's slots may all stay taken before it is passed over.
	stalledAfter = time.Second
)

// listener is one URL of an audience.
type listener struct {
	url     string
	secrets []string
	slots   chan struct{} // Nil if it is alone, and so can hold up no other.

	mu                    sync.Mutex
	postedAt, pausedUntil time.Time
}

func shareSlots(listeners []*listener) {
	if len(listeners) == 1 {
		return
	}
	for _, l := range listeners {
		l.slots = make(chan struct{}, max(sharedSlots/len(listeners), 1))
	}
}

// mark stands for this listener's having heard a message. It is stored, so it is a hash.
func (l *listener) mark(id string) uint64 {
	sum := sha256.Sum256([]byte(id + " " + l.url))
	return binary.BigEndian.Uint64(sum[:])
}

func (l *listener) pauseLeft() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(time.Until(l.pausedUntil), 0)
}

// tell posts a message, unless the listener has asked for a pause or has stalled.
func (l *listener) tell(ctx context.Context, client *http.Client, id string, body []byte) error {
	if l.pauseLeft() > 0 {
		return errors.New("the listener has asked for a pause")
	}
	if l.slots != nil {
		if !l.takeSlot() {
			return errors.New("the listener has not answered earlier notifications")
		}
		defer func() { <-l.slots }()
	}
	return l.post(ctx, client, id, body)
}

// takeSlot waits for as long as the listener's slots keep changing hands.
func (l *listener) takeSlot() bool {
	for {
		l.mu.Lock()
		patience := time.Until(l.postedAt.Add(stalledAfter))
		if len(l.slots) < cap(l.slots) {
			patience = stalledAfter
		}
		l.mu.Unlock()
		if patience <= 0 {
			return false
		}
		select {
		case l.slots <- struct{}{}:
			l.mu.Lock()
			l.postedAt = time.Now()
			l.mu.Unlock()
			return true
		case <-time.After(patience):
		}
	}
}

func (l *listener) sign(id string, now time.Time, body []byte) (string, error) {
	signatures := make([]string, len(l.secrets))
	for i, secret := range l.secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err == nil {
			signatures[i], err = signer.Sign(id, now, body)
		}
		if err != nil {
			return "", err
		}
	}
	return strings.Join(signatures, " "), nil
}

func (l *listener) post(ctx context.Context, client *http.Client, id string, body []byte) error {
	now := time.Now()
	signature, err := l.sign(id, now, body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.url, bytes.NewReader(body))
	if err != nil {
		return sendonce.Scrub(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "sekali")
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	res, err := client.Do(req)
	if err != nil {
		return fmt.Errorf("the listener did not answer: %w", sendonce.Scrub(err))
	}
	defer res.Body.Close()
	_, _ = io.CopyN(io.Discard, res.Body, maxAnswerBytes) // Only so that the connection can be used again.
	if res.StatusCode/100 == 2 {
		return nil
	}
	if pause := sendonce.RetryAfter(res); pause > l.pauseLeft() {
		l.mu.Lock()
		l.pausedUntil = time.Now().Add(pause)
		l.mu.Unlock()
	}
	return fmt.Errorf("the listener answered %d", res.StatusCode)
}
