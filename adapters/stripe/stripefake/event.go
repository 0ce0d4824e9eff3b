package stripefake

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"
)

// Event is a webhook that is waiting to be delivered.
type Event struct {
	Type string
	Body []byte
}

func (s *Server) announce(kind string, about object) {
	s.events = append(s.events, Event{Type: kind, Body: encode(object{
		"id": s.newID("evt"), "object": "event", "type": kind, "created": s.cfg.Now().Unix(), "livemode": false,
		"api_version": "2026-05-27.dahlia", "data": object{"object": about},
	})})
}

// TakeEvents returns the events since it was last called, oldest first.
func (s *Server) TakeEvents() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expireSessions()
	events := s.events
	s.events = nil
	return events
}

// Scramble returns the events in another order, with about a quarter of them
// lost and a quarter repeated.
func (s *Server) Scramble(events []Event) []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	var scrambled []Event
	for _, event := range events {
		for range []int{0, 1, 1, 2}[s.random.IntN(4)] {
			scrambled = append(scrambled, event)
		}
	}
	s.random.Shuffle(len(scrambled), func(i, j int) { scrambled[i], scrambled[j] = scrambled[j], scrambled[i] })
	return scrambled
}

// Deliver signs each event, at the real time, and hands it to a webhook handler.
// It stops at the first that is not answered with a 2xx.
func (s *Server) Deliver(to http.Handler, events ...Event) error {
	for _, event := range events {
		r := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(event.Body))
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Stripe-Signature", Sign(s.cfg.WebhookSecret, time.Now(), event.Body))
		w := httptest.NewRecorder()
		if to.ServeHTTP(w, r); w.Code/100 != 2 {
			return fmt.Errorf("stripefake: the handler answered %d to %s", w.Code, event.Type)
		}
	}
	return nil
}

// Sign returns the Stripe-Signature header for a body.
func Sign(secret string, at time.Time, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	_, _ = fmt.Fprintf(mac, "%d.%s", at.Unix(), body)
	return fmt.Sprintf("t=%d,v1=%x", at.Unix(), mac.Sum(nil))
}
