package dashboard_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/dashboard"
	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

func signedOut(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t, testdb.SQLite(t))
}

func TestItDoesNotStartWithAWeakToken(t *testing.T) {
	f := signedOut(t)
	for _, weak := range []string{"", "hunter2", "0123456789abcde", "long enough but spaced", strings.Repeat("é", 16)} {
		_, err := dashboard.New(f.engine, dashboard.Config{Token: weak})
		if err == nil || !strings.Contains(err.Error(), "at least 16") || weak != "" && strings.Contains(err.Error(), weak) {
			t.Errorf("token %q: %v", weak, err)
		}
	}
}

func TestWithoutTheTokenEveryAnswerIsTheSame(t *testing.T) {
	f := signedOut(t)
	r := f.queue("order-1")
	id := "?id=" + r.ID.String()
	first := f.get(401, "").says("Admin token").lacks("charge", "form_token")
	for _, path := range []string{"search?q=order-1", "review", "metrics", "operation" + id, "operation?id=none", "cancel" + id, "no-such-page"} {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			p := f.send(401, method, f.url+path, url.Values{"version": {"1"}, "reason": {"why not"}}, "Cookie", "sekali=x")
			p.header["Date"] = first.header["Date"]
			if p.html != first.html || !maps.EqualFunc(p.header, first.header, slices.Equal) {
				t.Errorf("%s %s is told apart: %v %s", method, path, p.header, p.text())
			}
		}
	}
	f.get(401, "metrics?token="+token)
	f.get(401, "metrics", "Authorization", "Basic "+token)
	f.get(401, "metrics", "Authorization", "Bearer "+token[:len(token)-1])
	f.get(401, "metrics", "Authorization", "Bearer ")
	f.unchanged(r)

	f.get(200, "metrics", "Authorization", "bearer "+token).says("some_metric 1")
	f.get(404, "no-such-page", "Authorization", "Bearer "+token)
	admitted := f.get(200, "operation"+id, "Authorization", "Bearer "+token).says("order-1").lacks("Sign out")
	for _, p := range []page{first, admitted} {
		policy := p.header.Get("Content-Security-Policy")
		if p.header.Get("Cache-Control") != "no-store" || !strings.HasPrefix(policy, "default-src 'none'") ||
			!strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("headers: %v", p.header)
		}
	}
}

// cookie signs in at an address, and returns the session's cookie and where it is sent next.
func (f *fixture) cookie(address string, headers ...string) (*http.Cookie, string) {
	f.Helper()
	f.client.Jar, f.client.CheckRedirect = nil, func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	p := f.send(303, http.MethodPost, address, url.Values{"token": {token}}, headers...)
	cookie, err := http.ParseSetCookie(p.header.Get("Set-Cookie"))
	f.must(err)
	return cookie, p.header.Get("Location")
}

func TestASessionHoldsInEveryProcessWithTheTokenUntilItExpires(t *testing.T) {
	f := signedOut(t)
	var passed atomic.Int64
	other := f.another(process{})
	dashboard.SetClock(other.handler, func() time.Time { return time.Now().Add(time.Duration(passed.Load())) })
	c, _ := f.cookie(f.url)
	if !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Secure || c.MaxAge != 12*3600 || strings.Contains(c.String(), token) {
		t.Errorf("cookie: %s", c)
	}
	other.get(200, "review", "Cookie", c.Name+"="+c.Value)
	f.another(process{token: "another-token-0123456789"}).get(401, "review", "Cookie", c.Name+"="+c.Value)
	other.get(401, "review", "Authorization", "Bearer "+c.Value)
	other.get(401, "review", "Cookie", c.Name+"="+strings.Replace(c.Value, ".", ".9", 1)) // A later expiry.

	passed.Store(int64(13 * time.Hour))
	other.get(401, "review", "Cookie", c.Name+"="+c.Value)
}

func TestTheCookieIsSecureOverTLS(t *testing.T) {
	f := signedOut(t)
	proxied, _ := f.cookie(f.url, "Origin", "https://ops.example", "Sec-Fetch-Site", "same-origin")
	server := httptest.NewTLSServer(f.handler)
	defer server.Close()
	f.client = server.Client()
	if direct, _ := f.cookie(server.URL); !direct.Secure || !proxied.Secure {
		t.Errorf("cookies: %s and %s", direct, proxied)
	}
}

func TestSigningInLeadsBackToThePageAndNowhereElse(t *testing.T) {
	f := signedOut(t)
	server := httptest.NewServer(f.handler) // A ServeMux would clean the paths first.
	defer server.Close()
	for path, want := range map[string]string{
		"/search?q=a+b":                 "./search?q=a+b",
		"//evil.example":                "./",
		"//evil.example/review":         "./review",
		"/%5Cevil.example":              "./",
		"/https:evil.example":           "./",
		"/?next=https://evil.example/x": "./?next=https%3A%2F%2Fevil.example%2Fx",
	} {
		if _, got := f.cookie(server.URL + path); got != want {
			t.Errorf("%s leads to %q, want %q", path, got, want)
		}
	}
}

func TestSigningOutEndsTheSession(t *testing.T) {
	f := signedOut(t)
	secondTab := f.get(401, "review")
	f.signIn()
	secondTab.submit(200, "token", token).says("Nothing needs a person")
	address, err := url.Parse(f.url)
	f.must(err)
	stolen := f.client.Jar.Cookies(address)[0].String()

	_, form := f.get(200, "sign-out").form() // A link cannot sign out.
	f.send(401, http.MethodPost, f.url+"sign-out", form)
	f.get(401, "review", "Cookie", stolen)
	if left := f.client.Jar.Cookies(address); len(left) > 0 {
		t.Errorf("cookies are left: %v", left)
	}
}

func TestASignOutHoldsInEveryProcessAndAfterARestart(t *testing.T) {
	each(t, func(f *fixture) {
		running := f.another(process{noKinds: true})
		leaving, _ := f.cookie(f.url)
		staying, _ := f.cookie(f.url)
		_, form := running.get(200, "review", with(leaving)...).form()
		f.send(303, http.MethodPost, f.url+"sign-out", form, with(leaving)...)

		f.db.Advance(11 * time.Hour)
		_, err := f.engine.Reconciliation().Purge(f.Context(), 10)
		f.must(err)
		for _, p := range []*fixture{f, running, f.another(process{})} {
			p.get(401, "", with(leaving)...)
			p.get(401, "review", with(leaving)...)
			p.get(200, "search?q=", with(staying)...).says("No operation matches")
		}

		f.db.Advance(14 * time.Hour)
		if purged, err := f.engine.Reconciliation().Purge(f.Context(), 10); purged != 1 {
			f.Errorf("%d sign-outs were purged: %v", purged, err)
		}
	})
}

func with(c *http.Cookie) []string { return []string{"Cookie", c.Name + "=" + c.Value} }

// unreachable is a store that can neither get nor write a record while down is set.
type unreachable struct {
	engine.Store
	down *atomic.Bool
}

var errDown = errors.New("connection to db-private refused")

func (s unreachable) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	if s.down.Load() {
		return nil, time.Time{}, errDown
	}
	return s.Store.Get(ctx, ids)
}

func (s unreachable) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	if s.down.Load() {
		return nil, time.Time{}, errDown
	}
	return s.Store.Write(ctx, writes)
}

func TestAnOutageLetsNoSignedOutSessionBackIn(t *testing.T) {
	var down atomic.Bool
	first := signedOut(t)
	f := first.another(process{store: func(s engine.Store) engine.Store { return unreachable{s, &down} }})
	signOut := func(status int, at *fixture, c *http.Cookie) page {
		_, form := at.get(200, "", with(c)...).form()
		return at.send(status, http.MethodPost, at.url+"sign-out", form, with(c)...)
	}
	staying, _ := f.cookie(f.url)
	left, _ := f.cookie(f.url)
	leftElsewhere, _ := first.cookie(first.url)
	signOut(303, f, left)
	signOut(303, first, leftElsewhere)

	down.Store(true)
	f.get(401, "")
	f.get(503, "", with(left)...).lacks("db-private", "form_token")
	f.get(503, "", with(leftElsewhere)...)
	f.get(503, "search?q=", with(staying)...)
	signOut(503, f, staying).says("still signed in")
	down.Store(false)
	signOut(303, f, staying)
}

func TestAForgedFormChangesNothing(t *testing.T) {
	f := signedOut(t).signIn()
	r := f.queue("order-1")
	cancel := f.open(r).follow("Cancel")
	_, theirs := f.another(process{}).signIn().open(r).form()

	cancel.submit(403, "reason", "forged", "form_token", "")
	cancel.submit(403, "reason", "forged", "form_token", theirs.Get("form_token"))
	address, form := cancel.form("reason", "forged")
	f.send(403, http.MethodPost, address, form, "Sec-Fetch-Site", "same-site")
	f.send(403, http.MethodPost, address, form, "Origin", "http://evil.example")
	f.send(200, http.MethodGet, address+"&"+form.Encode(), nil)
	f.send(405, http.MethodPut, address, form)
	bearer := f.another(process{})
	form.Del("form_token")
	bearer.send(403, http.MethodPost, bearer.url+"cancel?id="+r.ID.String(), form, "Authorization", "Bearer "+token)
	f.unchanged(r)
	cancel.submit(200, "reason", "meant").says("No money moved")
}

func TestWrongTokensAreSlowedAndLockNobodyOut(t *testing.T) {
	f := signedOut(t)
	dashboard.StopForgiving(f.handler)
	form := f.get(401, "review")
	for range 5 {
		form.submit(401, "token", "a-guess").says("not the token").lacks("a-guess")
		f.get(401, "", "Authorization", "Bearer a-guess")
	}
	form.submit(429, "token", "a-guess")
	form.submit(200, "token", token).says("Nothing needs a person")
	if log := f.log.String(); strings.Count(log, "wrong token") != 10 || strings.Contains(log, "a-guess") {
		t.Errorf("log: %s", log)
	}
}

func TestTheLogHasEachActionAndNothingPrivate(t *testing.T) {
	f := signedOut(t).signIn()
	f.open(f.pay("key-private", enginetest.Succeed)).follow("Show the request").says(card)
	r := f.strand("key-private-too")
	f.open(r).follow("Resolve").submit(200, "as", "committed", "reason", "reason-private", "result", `{"Receipt":"typed-private"}`).
		submit(200, "step", "confirm")
	log := f.log.String()
	if strings.Contains(log, "private") || strings.Contains(log, token) || !strings.Contains(log, "payloads shown") ||
		!strings.Contains(log, `"dashboard: resolve" id=`+r.ID.String()+" kind=charge was=unknown is=committed") {
		t.Errorf("log: %s", log)
	}
}
