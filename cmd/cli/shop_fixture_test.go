//go:build unix

package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// shop is a gateway as a shop runs it, with a dashboard and a listener for notifications.
type shop struct {
	*server
	dashboard *server
	// heard has a line for each signed notification: its key and what it tells.
	heard *output
}

// startShop serves a kind for each name in adapters, all with the same account, such
// as "base_url: …, secret: …". No lookup falls due by itself, so only a webhook or a
// cancel can settle what is pending.
func (f *fixture) startShop(account string, adapters map[string]string) *shop {
	f.Helper()
	s := &shop{heard: newOutput()}
	verifier, _ := standardwebhooks.NewWebhook(notifySecret)
	listener := f.host(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event struct {
			Type string
			Data op
			Card struct {
				Token string `json:"saved_token_id"`
			}
		}
		body, _ := io.ReadAll(r.Body)
		if verifier.Verify(body, r.Header) != nil || json.Unmarshal(body, &event) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		news := cmp.Or(event.Data.Detail, event.Data.State)
		if event.Type == "operation.reversed" {
			news = "reversed"
		}
		if event.Type == "card.saved" {
			news = "saved " + event.Card.Token
		}
		fmt.Fprintf(s.heard, "%q %s\n", event.Data.Key, news)
	}))

	var kinds []string
	for kind, adapter := range adapters {
		kinds = append(kinds, kind)
		f.extend("  %s: {adapter: %s, retention: forever, backoff: {min: 1h}, %s}", kind, adapter, account)
	}
	f.extend(clients+"    kinds: [%s]\n    notify: {url: %q, secret: %s}\n"+withAdmin, strings.Join(kinds, ", "), listener, notifySecret)
	s.server = f.startServer()
	s.dashboard = s.admin("http", s.client)
	return s
}

// hears waits for a notification that a key is committed, declined, cancelled or reversed.
func (s *shop) hears(key, news string) {
	s.f.Helper()
	line, giveUp := fmt.Sprintf("%q %s\n", key, news), time.After(time.Minute)
	for !strings.Contains(s.heard.String(), line) {
		select {
		case <-s.heard.changed:
		case <-giveUp:
			s.f.Fatalf("no notification %sonly:\n%s\nthe log:\n%s", line, s.heard, s.command)
		}
	}
}

var hiddenField = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)"`)

// cancelFromDashboard opens an operation's cancel form, and sends it as a browser would.
func (s *shop) cancelFromDashboard(id string) {
	s.f.Helper()
	path := "/cancel?id=" + id
	for range 10 { // A lookup can change the operation while the form is open.
		form := url.Values{"reason": {"the customer asked"}}
		for _, field := range hiddenField.FindAllStringSubmatch(s.dashboard.get(http.StatusOK, path).body, -1) {
			form.Set(field[1], field[2])
		}
		a, err := s.dashboard.try(http.MethodPost, path, form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
		if a.status == http.StatusOK {
			return
		}
		if a.status != http.StatusConflict {
			s.f.Fatalf("the cancel form got %d, %v; the log:\n%s", a.status, err, s.command)
		}
	}
	s.f.Fatal("the dashboard never took the cancel")
}
