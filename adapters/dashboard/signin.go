package dashboard

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// admit lets a holder of the token in, and answers all others. They get the sign-in
// form, which is the same at every address and is sent back to that address.
func (v *visit) admit() bool {
	var err error
	v.session, err = v.findSession()
	switch scheme, bearer, _ := strings.Cut(v.r.Header.Get("Authorization"), " "); {
	case err != nil:
		// The visitor may have signed out, so the error's text is not for them.
		v.log.Error("dashboard: a session could not be checked", "error", err)
		v.refuse(http.StatusServiceUnavailable, "The database is not answering", "Nothing was changed. Load this page again when it is back.")
	case v.session != "":
		v.admitted = true
	case strings.EqualFold(scheme, "Bearer"):
		v.admitted = v.try(bearer)
	default:
		v.signIn()
		return false
	}
	return v.admitted
}

// findSession fails while the database does not say whether the session has signed out.
// A page that is meant for such an outage goes by what this process last knew.
func (v *visit) findSession() (session, error) {
	if !v.routes[v.name].inOutage {
		return v.auth.session(v.r.Context(), v.r)
	}
	ctx, cancel := context.WithTimeout(v.r.Context(), v.figures.timeout)
	defer cancel()
	s, err := v.auth.session(ctx, v.r)
	if v.auth.lastHeld(s) {
		return s, nil
	}
	return s, err
}

func (v *visit) signIn() {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	_ = v.r.ParseForm() // A form that cannot be read has no token.
	switch token := v.r.PostForm.Get("token"); {
	case token == "":
		v.askForToken(http.StatusUnauthorized, "")
	case v.try(token):
		v.session, v.admitted = v.auth.signIn(v.w, v.r, v.r.PostForm.Get("name")), true
		v.log.Info("dashboard: signed in", "by", v.operator())
		v.resume()
	}
}

// resume goes on to the page that asked for a sign-in. If that was a form whose session
// had ended, it is shown as it was typed.
func (v *visit) resume() {
	if keep := v.routes[v.name].keep; keep != nil && v.r.PostForm.Has("form_token") {
		keep(v, http.StatusOK, &notice{"warn", "Your session had ended, so this was not applied", "What you typed is kept."})
		return
	}
	v.redirect(v.self())
}

// operator names who is acting. There is one token, so the name is their own word.
func (v *visit) operator() string {
	host, _, _ := net.SplitHostPort(v.r.RemoteAddr) // A Unix socket has none.
	return strings.TrimSpace(v.session.name() + " on the dashboard from " + host)
}

// try reports whether token is right. If not, it answers the visit.
func (v *visit) try(token string) bool {
	status := v.auth.try(v.r.Context(), strings.TrimSpace(token))
	switch status {
	case http.StatusUnauthorized:
		v.log.Warn("dashboard: wrong token", "from", v.r.RemoteAddr)
		v.askForToken(status, "That is not the token.")
	case http.StatusTooManyRequests:
		v.w.Header().Set("Retry-After", "1")
		v.askForToken(status, "That is not the token. After many wrong ones, each try takes a second.")
	}
	return status == http.StatusOK
}

type signInPage struct {
	Problem, Name string
	// Typed is a form whose session has ended, which the sign-in carries along.
	Typed url.Values
}

func (v *visit) askForToken(status int, problem string) {
	p := signInPage{Problem: problem, Name: v.r.PostForm.Get("name")}
	if v.r.PostForm.Has("form_token") {
		p.Typed = maps.Clone(v.r.PostForm)
		p.Typed.Del("token")
		p.Typed.Del("name")
	}
	v.w.Header().Set("WWW-Authenticate", `Bearer realm="sekali"`)
	v.render(status, "sign-in", "Sign in", p)
}

func (v *visit) signOut() {
	if err := v.auth.signOut(v.w, v.r, v.session); err != nil {
		v.log.Error("dashboard: a sign-out failed", "error", err)
		v.refuse(http.StatusServiceUnavailable, "You are still signed in", "The database did not store the sign-out. Try again, or delete this site's cookies.")
		return
	}
	v.redirect("./")
}
