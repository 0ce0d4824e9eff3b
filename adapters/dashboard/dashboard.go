// Package dashboard serves the pages on which a person finds an operation, reads
// its story, and checks, retries, cancels or resolves it. They are plain HTML, with
// no script and no outside assets, behind one token.
package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
)

// Config is a dashboard's settings. Only Token is required.
type Config struct {
	// Token opens the dashboard, through its sign-in form or as a bearer token. It
	// needs at least 16 characters. Its holder can read every scope's payloads, and
	// change any operation's answer.
	Token string
	// Scopes are those in which the search box tries its text as a key: at most
	// [engine.MaxKeyScopes]. A key of any other is found by naming its scope.
	Scopes []string
	// Money says, by a kind's name, where its requests have their amount and currency.
	// The default is "amount" and "currency".
	Money map[string]MoneyFields
	// Metrics, if set, is served at "metrics", behind the same token.
	Metrics http.Handler
	// Logger gets each sign-in, change and failure, with no key, reason or payload.
	// The default is slog.Default().
	Logger *slog.Logger
}

// MoneyFields has two dotted paths, Amount and Currency, such as "price.value".
type MoneyFields = view.MoneyFields

type dashboard struct {
	engine  *engine.Engine
	log     *slog.Logger
	scopes  []string
	money   map[string]MoneyFields
	pages   map[string]*template.Template
	auth    *auth
	origins http.CrossOriginProtection
	// routes is by the last part of a path.
	routes  map[string]route
	figures figures
	// running has the actions that are under way.
	running      singleflight.Group
	widenTimeout time.Duration
}

type route struct {
	get, post func(*visit)
	// keep shows a form that was posted again, without acting on it.
	keep func(v *visit, status int, why *notice)
	// inOutage marks a page that shows no operation, and works while the database is down.
	inOutage bool
}

// New returns a dashboard of the engine's operations. It shows those of every
// kind, and acts on those whose kind is registered.
//
// Mount it at any path that ends in a slash. Its links are relative, so it needs
// no [http.StripPrefix], and a proxy may change the prefix.
func New(eng *engine.Engine, config Config) (http.Handler, error) {
	if eng == nil {
		return nil, errors.New("dashboard: the engine is nil")
	}
	if err := ValidateToken(config.Token); err != nil {
		return nil, fmt.Errorf("dashboard: %w", err)
	}
	if len(config.Scopes) > engine.MaxKeyScopes {
		return nil, fmt.Errorf("dashboard: there are %d scopes, and the limit is %d", len(config.Scopes), engine.MaxKeyScopes)
	}
	d := &dashboard{
		engine: eng, log: cmp.Or(config.Logger, slog.Default()), scopes: slices.Clone(config.Scopes),
		pages: parsePages(), auth: newAuth(eng, config.Token), figures: newFigures(eng),
		money: maps.Clone(config.Money), widenTimeout: widenTimeout,
	}
	d.routes = map[string]route{
		"":          {get: (*visit).overview, inOutage: true},
		"search":    {get: (*visit).search},
		"review":    {get: (*visit).review},
		"operation": {get: (*visit).operation},
		"csv":       {get: (*visit).csv},
		"many":      {get: (*visit).askMany, post: (*visit).actOnMany, keep: (*visit).keepMany},
		"sign-out":  {get: func(v *visit) { v.redirect("./") }, post: (*visit).signOut, inOutage: true},
	}
	for name := range actions {
		d.routes[name] = route{get: (*visit).ask, post: (*visit).act, keep: (*visit).keep}
	}
	if config.Metrics != nil {
		d.routes["metrics"] = route{get: func(v *visit) { config.Metrics.ServeHTTP(v.w, v.r) }, inOutage: true}
	}
	return d, nil
}

// visit is one request.
type visit struct {
	*dashboard
	w     http.ResponseWriter
	r     *http.Request
	name  string
	query url.Values

	admitted bool
	session  session
}

// maxFormBytes limits a form, but for the result in a resolution.
const maxFormBytes = 64 << 10

func (d *dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Cache-Control":                "no-store",
		"Content-Security-Policy":      contentSecurityPolicy,
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Referrer-Policy":              "same-origin", // With no-referrer, a form would send a null origin.
		"X-Content-Type-Options":       "nosniff",
	} {
		w.Header().Set(name, value)
	}
	v := &visit{dashboard: d, w: w, r: r, name: r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:], query: r.URL.Query()}
	if d.origins.Check(r) != nil {
		v.refuse(http.StatusForbidden, "That form came from another site", "Nothing was changed.")
		return
	}
	if !v.admit() {
		return
	}
	switch route, known := d.routes[v.name]; {
	case !known:
		v.refuse(http.StatusNotFound, "There is no such page", "")
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		route.get(v)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", "GET, HEAD, POST")
		v.refuse(http.StatusMethodNotAllowed, "The dashboard does not take that method", "")
	default:
		v.post(route)
	}
}

// post passes a form on if it is whole, and is one that this session was given.
func (v *visit) post(to route) {
	// Percent-encoding can triple a result.
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes+3*int64(v.engine.MaxPayloadBytes()))
	err := v.r.ParseForm()
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		v.refuse(http.StatusRequestEntityTooLarge, "That form is too large",
			fmt.Sprintf("A result can have %d bytes. Nothing was changed.", v.engine.MaxPayloadBytes()))
	case err != nil:
		v.refuse(http.StatusBadRequest, "That form could not be read", "Nothing was changed.")
	case to.post == nil, v.r.PostForm.Has("token"): // A sign-in, after another tab's.
		v.resume()
	case equal(v.r.PostForm.Get("form_token"), v.auth.formToken(v.session)):
		to.post(v)
	case to.keep != nil:
		to.keep(v, http.StatusForbidden, &notice{"warn", "That form is from another session, so it was not applied", "Send it again only if you typed it."})
	default:
		v.refuse(http.StatusForbidden, "That form is from another session", "Nothing was changed. Open the page again, and repeat it.")
	}
}

// self returns the address of this page. No input can make it that of another site.
func (v *visit) self() string {
	if _, known := v.routes[v.name]; !known {
		return "./"
	}
	return link(v.name, v.query)
}

// redirect keeps to relative, which [http.Redirect] would not.
func (v *visit) redirect(to string) {
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusSeeOther)
}

// link returns the address of a page, from any other.
func link(name string, query url.Values) string {
	return (&url.URL{Path: "./" + name, RawQuery: query.Encode()}).String()
}
