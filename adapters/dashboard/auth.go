package dashboard

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	minTokenLength = 16
	sessionLife    = 12 * time.Hour

	// Wrong tokens are let through at one a second, after a first few.
	wrongTokenBurst = 10
	wrongTokenPause = time.Second
)

// ValidateToken reports why [New] would refuse a token, without quoting it.
func ValidateToken(token string) error {
	if len(token) < minTokenLength || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return fmt.Errorf("the token needs at least %d characters of printable ASCII, with no space; "+
			`make one with "openssl rand -hex 32"`, minTokenLength)
	}
	return nil
}

// auth knows who holds the token. A session is signed with it and stored nowhere,
// so every process that has the token honours it.
type auth struct {
	token  []byte
	wrong  *rate.Limiter
	now    func() time.Time
	cookie string

	mu sync.Mutex
	// ended has the sessions that signed out here, until they would have expired.
	ended map[string]time.Time
}

func newAuth(token string) *auth {
	a := &auth{
		token: []byte(token), wrong: rate.NewLimiter(rate.Every(wrongTokenPause), wrongTokenBurst),
		now: time.Now, ended: map[string]time.Time{},
	}
	// Cookies ignore ports, so dashboards on one host need names of their own.
	a.cookie = "sekali-" + a.sign("cookie", "")[:8]
	return a
}

func (a *auth) sign(purpose, text string) string {
	mac := hmac.New(sha256.New, a.token)
	mac.Write([]byte("sekali dashboard " + purpose + "\x00" + text))
	return hex.EncodeToString(mac.Sum(nil))
}

func equal(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

// try returns 200 for the token, and the status that refuses any other. While
// wrong tokens come too fast, the right one waits too, or its speed would tell it
// from them. It is never refused.
func (a *auth) try(ctx context.Context, token string) int {
	refusal := http.StatusUnauthorized
	if a.wrong.Tokens() < 1 {
		refusal = http.StatusTooManyRequests
		select {
		case <-time.After(wrongTokenPause):
		case <-ctx.Done():
			return refusal
		}
	}
	// Signatures are all as long, so comparing them does not show the token's length.
	if equal(a.sign("token", token), a.sign("token", string(a.token))) {
		return http.StatusOK
	}
	a.wrong.Allow()
	return refusal
}

// session returns the request's session, or "" if it has none that holds.
func (a *auth) session(r *http.Request) string {
	for _, cookie := range r.CookiesNamed(a.cookie) {
		signature, session, _ := strings.Cut(cookie.Value, ".")
		if !equal(signature, a.sign("session", session)) || !a.now().Before(expiry(session)) {
			continue
		}
		a.mu.Lock()
		_, ended := a.ended[session]
		a.mu.Unlock()
		if !ended {
			return session
		}
	}
	return ""
}

func expiry(session string) time.Time {
	text, _, _ := strings.Cut(session, ".")
	seconds, _ := strconv.ParseInt(text, 10, 64) // Zero has expired.
	return time.Unix(seconds, 0)
}

func (a *auth) signIn(w http.ResponseWriter, r *http.Request) {
	session := fmt.Sprint(a.now().Add(sessionLife).Unix(), ".", rand.Text())
	a.setCookie(w, r, a.sign("session", session)+"."+session, int(sessionLife/time.Second))
}

func (a *auth) signOut(w http.ResponseWriter, r *http.Request, session string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	maps.DeleteFunc(a.ended, func(_ string, expires time.Time) bool { return expires.Before(now) })
	a.ended[session] = expiry(session)
	a.setCookie(w, r, "", -1)
}

// setCookie names no path, so the browser takes the one that the dashboard is
// mounted at. Behind a proxy that ends TLS, the origin shows that there is TLS.
func (a *auth) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // A secure cookie would be lost over plain HTTP.
		Name: a.cookie, Value: value, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

// formToken is what a session's forms have to send back. The bearer header has
// the empty session, since a proxy could add that header to a forged request.
func (a *auth) formToken(session string) string { return a.sign("form", session) }
