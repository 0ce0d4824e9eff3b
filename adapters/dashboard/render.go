package dashboard

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

var (
	//go:embed pages
	files embed.FS
	//go:embed style.css
	styleFile string
	// A browser hashes the style after it has normalized its line breaks.
	style     = strings.ReplaceAll(styleFile, "\r\n", "\n")
	styleHash = sha256.Sum256([]byte(style))

	// The style is in each page, so nothing has to be served without the token.
	contentSecurityPolicy = "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) +
		"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// parsePages returns each page inside the layout, by name.
func parsePages() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"style":   func() template.CSS { return template.CSS(style) }, //nolint:gosec // It is embedded.
		"visible": visible, "tone": tone, "moment": newMoment, "span": view.Span, "count": count, "operations": operations,
	}).ParseFS(files, "pages/layout.html", "pages/parts.html"))
	pages := map[string]*template.Template{}
	for _, name := range []string{"sign-in", "refusal", "overview", "list", "operation", "action", "many"} {
		pages[name] = template.Must(template.Must(layout.Clone()).ParseFS(files, "pages/"+name+".html"))
	}
	return pages
}

// frame is what the layout gets. Without the token, it holds nothing of the request.
type frame struct {
	Title, Name, FormToken string
	Admitted, SignedIn     bool
	// Recovery is nil unless the database is in one.
	Recovery *notice
	Body     any
}

func (v *visit) render(status int, page, title string, body any) {
	f := frame{Title: title, Body: body}
	if v.admitted {
		f.Name, f.FormToken, f.Admitted, f.SignedIn = v.name, v.auth.formToken(v.session), true, v.session != ""
		f.Recovery = recoveryNotice(v.engine.Recovery())
	}
	var html bytes.Buffer
	if err := v.pages[page].Execute(&html, f); err != nil {
		v.log.Error("dashboard: a page could not be made", "page", page, "error", err)
		http.Error(v.w, "The page could not be made.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // It fails only if the visitor has left.
}

func (v *visit) refuse(status int, title, text string) { v.render(status, "refusal", title, text) }

// notice is a line that stands out. Its text can be anyone's.
type notice struct{ Tone, Title, Text string }

var recoveryCauses = map[operation.RecoveryCause]string{
	operation.RecoveryManual:    "An operator started it.",
	operation.RecoveryAdopted:   "An empty database took the place of a lost one.",
	operation.RecoveryRestored:  "The database was restored from a copy.",
	operation.RecoveryFailover:  "The database failed over, or was restored to an earlier time.",
	operation.RecoveryLostWrite: "The database lost a write that it had acknowledged.",
}

func recoveryNotice(r operation.Recovery) *notice {
	if !r.Active {
		return nil
	}
	until := "an operator ends it"
	if !r.Until.IsZero() {
		until = newMoment(r.Until, r.Since).Absolute
	}
	return &notice{"warn", "In recovery since " + newMoment(r.Since, r.Since).Absolute, recoveryCauses[r.Cause] +
		" A payment that is missing here may have been made. Each key is looked up at the provider before it is sent, until " + until + "."}
}

// trouble explains a failure to read the database.
func (d *dashboard) trouble(err error) *notice {
	if errors.Is(err, context.DeadlineExceeded) {
		return &notice{"bad", "The database took too long", "Ask for less, or try again."}
	}
	if !errors.Is(err, context.Canceled) {
		d.log.Error("dashboard: the database could not be read", "error", err)
	}
	return &notice{"bad", "The database could not be read", err.Error()}
}

// visible keeps line breaks, which a payload has.
func visible(text string) string { return view.Visible(text, "\n") }

// tone returns the class that colours a status, a flag or a hook's state.
func tone(of any) string {
	switch fmt.Sprint(of) {
	case string(operation.StatusCommitted), "done":
		return "good"
	case string(operation.StatusUnknown), string(operation.Overdue), "owed":
		return "warn"
	case string(operation.Conflict), "failing":
		return "bad"
	case string(operation.StatusPending), string(operation.StatusInFlight), string(operation.StatusPreparing):
		return "busy"
	}
	return "plain"
}

func count(n int) string { return message.NewPrinter(language.English).Sprint(n) }

func operations(n int) string {
	if n == 1 {
		return "1 operation"
	}
	return count(n) + " operations"
}

// sentence returns the cause in an error from the engine, without the words that
// the page has said already.
func sentence(err error) string {
	text := err.Error()
	for _, sentinel := range []error{operation.ErrInvalid, operation.ErrRefused, operation.ErrUnreadable} {
		if _, cause, ok := strings.Cut(text, sentinel.Error()+": "); ok && cause != "" && errors.Is(err, sentinel) {
			return strings.ToUpper(cause[:1]) + cause[1:] + "."
		}
	}
	return text
}

// moment is a time in three spellings. With no script, a page cannot know its
// reader's zone, so they are in UTC.
type moment struct{ ISO, Absolute, Relative string }

func newMoment(at, now time.Time) moment {
	at = at.UTC()
	m := moment{ISO: at.Format(time.RFC3339), Absolute: at.Format("2 Jan 2006, 15:04:05 UTC"), Relative: "just now"}
	if d := now.Sub(at); d >= time.Second {
		m.Relative = view.Span(d) + " ago"
	} else if d <= -time.Second {
		m.Relative = "in " + view.Span(-d)
	}
	return m
}
