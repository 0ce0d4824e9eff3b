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

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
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

// auth knows who holds the token. A session is signed with it, so every process that has
// the token honours it. Only its sign-out is stored, where they all see it.
type auth struct {
	engine *engine.Engine
	token  []byte
	wrong  *rate.Limiter
	now    func() time.Time
	cookie string

	mu sync.Mutex
	// held has the sessions that had not signed out when this process last knew.
	held map[session]bool
}

func newAuth(eng *engine.Engine, token string) *auth {
	a := &auth{
		engine: eng, token: []byte(token), wrong: rate.NewLimiter(rate.Every(wrongTokenPause), wrongTokenBurst),
		now: time.Now, held: map[session]bool{},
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

// session is when it began, a random value and its operator's name, with dots between.
// A request with the bearer header has the empty one.
type session string

const maxNameLength = 60

func newSession(now time.Time, name string) session {
	letters := []rune(strings.TrimSpace(operation.Printable(name)))
	name = string(letters[:min(len(letters), maxNameLength)])
	return session(fmt.Sprint(now.UnixMicro(), ".", rand.Text(), ".", hex.EncodeToString([]byte(name))))
}

func (s session) began() time.Time {
	text, _, _ := strings.Cut(string(s), ".")
	micros, _ := strconv.ParseInt(text, 10, 64) // Zero has expired.
	return time.UnixMicro(micros)
}

func (s session) name() string {
	name, _ := hex.DecodeString(string(s[strings.LastIndex(string(s), ".")+1:])) // It is signed.
	return string(name)
}

// session returns the request's session, or "" if it has none that holds. An error means
// that the database did not say whether that session has signed out.
func (a *auth) session(ctx context.Context, r *http.Request) (session, error) {
	for _, cookie := range r.CookiesNamed(a.cookie) {
		signature, text, _ := strings.Cut(cookie.Value, ".")
		s := session(text)
		if !equal(signature, a.sign("session", text)) || a.expired(s) {
			continue
		}
		ended, err := a.engine.Revoked(ctx, a.sign("sign-out", text))
		if err != nil {
			return s, err
		}
		if a.remember(s, !ended); !ended {
			return s, nil
		}
	}
	return "", nil
}

func (a *auth) expired(s session) bool { return a.now().Sub(s.began()) >= sessionLife }

func (a *auth) remember(s session, holds bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, known := a.held[s]; !known {
		maps.DeleteFunc(a.held, func(s session, _ bool) bool { return a.expired(s) })
	}
	a.held[s] = holds
}

func (a *auth) lastHeld(s session) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.held[s]
}

func (a *auth) signIn(w http.ResponseWriter, r *http.Request, name string) session {
	s := newSession(a.now(), name)
	a.remember(s, true)
	a.setCookie(w, r, a.sign("session", string(s))+"."+string(s), int(sessionLife/time.Second))
	return s
}

// signOut leaves the cookie if it fails, so that it can be tried again.
func (a *auth) signOut(w http.ResponseWriter, r *http.Request, s session) error {
	// Twice its life allows for hosts whose clocks differ.
	if err := a.engine.Revoke(context.WithoutCancel(r.Context()), a.sign("sign-out", string(s)), 2*sessionLife); err != nil {
		return err
	}
	a.remember(s, false)
	a.setCookie(w, r, "", -1)
	return nil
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
func (a *auth) formToken(s session) string { return a.sign("form", string(s)) }
