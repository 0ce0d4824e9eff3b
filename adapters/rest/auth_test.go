package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/operation"
)

// tokenServer takes only its newest token, and echoes it.
type tokenServer struct {
	newest, calls atomic.Int64
	// status, if set, is the token endpoint's answer.
	status atomic.Int64
	asked  atomic.Value
}

func (s *tokenServer) config(t *testing.T) rest.Config {
	cfg := config(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path != "/token" {
			if s.calls.Add(1); r.Header.Get("Authorization") != fmt.Sprint("Bearer ", secret, "-token-", s.newest.Load()) {
				w.WriteHeader(http.StatusUnauthorized)
			}
			_, _ = io.WriteString(w, charge(`"paid","echo":"`+r.Header.Get("Authorization")+`"`))
			return
		}
		if status := s.status.Load(); status != 0 {
			http.Error(w, `{"error":"`+secret+`"}`, int(status))
			return
		}
		user, password, _ := r.BasicAuth()
		body, _ := io.ReadAll(r.Body)
		s.asked.Store(strings.Join([]string{user, password, r.Header.Get("Subscription"), string(body)}, " "))
		fmt.Fprintf(w, `{"access_token":"%s-token-%d","token_type":"access_token","expires_in":3600}`, secret, s.newest.Add(1))
	})))
	cfg.Call.Headers, cfg.Headers = nil, map[string]string{"Subscription": "sub"}
	cfg.Auth.OAuth2 = rest.OAuth2{TokenURL: "/token", ClientID: "id", ClientSecret: secret, Scopes: []string{"pay", "read"}}
	return cfg
}

func TestATokenIsSharedAndARefusedCallIsNotSentAgain(t *testing.T) {
	var s tokenServer
	p := build(t, s.config(t))
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if out := expect(t, p.Call, payment, operation.Succeeded); strings.Contains(string(out.Value), "-token-") {
				t.Errorf("the result holds the token: %s", out.Value)
			}
		})
	}
	callers.Wait()
	if got := s.asked.Load(); s.newest.Load() != 1 || got != "id "+secret+" sub grant_type=client_credentials&scope=pay+read" {
		t.Errorf("%d tokens were fetched, the last by %q", s.newest.Load(), got)
	}

	s.newest.Add(1) // The token is revoked.
	if out := expect(t, p.Call, payment, operation.Unknown); out.HTTPStatus != 401 || s.calls.Load() != 21 {
		t.Errorf("got HTTP %d after %d calls, want 401 after 21", out.HTTPStatus, s.calls.Load())
	}
	expect(t, p.Lookup, payment, operation.Succeeded)
}

func TestWithNoTokenNothingIsSent(t *testing.T) {
	for status, want := range map[int]int{400: 401, 401: 401, 429: 429, 404: 0, 500: 0, 307: 0} {
		var s tokenServer
		s.status.Store(int64(status))
		p := build(t, s.config(t))
		called, found := expect(t, p.Call, payment, operation.NoEffect), expect(t, p.Lookup, payment, operation.Unknown)
		if !called.KeepReference || called.StatusOnly || called.HTTPStatus != want || found.HTTPStatus != want || s.calls.Load() != 0 {
			t.Errorf("HTTP %d gave %+v after %d calls", status, called, s.calls.Load())
		}
		s.status.Store(0)
		expect(t, p.Call, payment, operation.Succeeded)
	}
}

func TestATokenRequestMayHaveNoBody(t *testing.T) {
	var s tokenServer
	cfg := s.config(t)
	cfg.Auth.OAuth2.Body = "none"
	expect(t, build(t, cfg).Call, payment, operation.Succeeded)
	if got := s.asked.Load(); got != "id "+secret+" sub " {
		t.Errorf("the token was asked for by %q", got)
	}
}
