package dashboard

import (
	"net/http"
	"strings"
)

// admit lets a holder of the token in, and answers all others. They get the sign-in
// form, which is the same at every address and is sent back to that address.
func (v *visit) admit() bool {
	v.session = v.auth.session(v.r)
	switch scheme, bearer, _ := strings.Cut(v.r.Header.Get("Authorization"), " "); {
	case v.session != "":
		v.admitted = true
	case strings.EqualFold(scheme, "Bearer"):
		v.admitted = v.try(bearer)
	default:
		v.signIn()
	}
	return v.admitted
}

func (v *visit) signIn() {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	_ = v.r.ParseForm() // A form that cannot be read has no token.
	switch token := v.r.PostForm.Get("token"); {
	case token == "":
		v.askForToken(http.StatusUnauthorized, "")
	case v.try(token):
		v.auth.signIn(v.w, v.r)
		v.log.Info("dashboard: signed in", "from", v.r.RemoteAddr)
		v.redirect(v.self())
	}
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

func (v *visit) askForToken(status int, problem string) {
	v.w.Header().Set("WWW-Authenticate", `Bearer realm="sekali"`)
	v.render(status, "sign-in", "Sign in", problem)
}

func (v *visit) signOut() {
	v.auth.signOut(v.w, v.r, v.session)
	v.redirect("./")
}
