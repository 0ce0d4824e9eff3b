package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// actionTimeout leaves time to answer within a server's usual minute.
const actionTimeout = 45 * time.Second

// form is what an operator typed.
type form struct {
	// Seen is the version of the record that they were looking at.
	Seen                       int64
	As                         operation.Status
	Reason, Result, ProviderID string
	// WithoutLookup is their second word, after a lookup has failed.
	WithoutLookup bool
}

func readFields(values url.Values) form {
	get := func(name string) string { return strings.TrimSpace(strings.ReplaceAll(values.Get(name), "\r\n", "\n")) }
	seen, _ := strconv.ParseInt(get("version"), 10, 64) // No record has version 0.
	return form{seen, operation.Status(get("as")), get("reason"), get("result"), get("provider_id"), get("without_lookup") == "yes"}
}

func (f form) resolution() operation.Resolution {
	r := operation.Resolution{Version: f.Seen, Status: f.As, Reason: f.Reason, ProviderID: f.ProviderID, WithoutLookup: f.WithoutLookup}
	if f.Result != "" {
		r.Result = []byte(f.Result)
	}
	return r
}

type actionPage struct {
	Op     told
	Form   form
	Notice *notice
	// Confirming says that a resolution is filled in, and only waits for a yes.
	Confirming bool
	// LookupFailed says that the yes has to include going on without the provider.
	LookupFailed bool
}

var actionTitles = map[string]string{"check": "Check now", "retry": "Retry", "cancel": "Cancel", "resolve": "Resolve"}

var staleNotice = &notice{"bad", "The operation has changed since you read it",
	"So this was not applied. Read how it stands now, and go on if you still mean to. What you typed is kept."}

// ask shows an action's form, which says what will happen.
func (v *visit) ask() {
	op, ok := v.load()
	if !ok {
		return
	}
	p := actionPage{Op: op}
	if seen := readFields(v.query).Seen; seen != 0 && seen != op.Version && v.name != "check" {
		p.Notice = &notice{"warn", staleNotice.Title, "Here is how it stands now."}
	}
	v.render(http.StatusOK, "action", actionTitles[v.name], p)
}

func (v *visit) check() {
	if op, ok := v.load(); ok {
		v.perform(op, form{Seen: op.Version}, func(ctx context.Context) (*operation.Record, error) { return v.engine.Check(ctx, op.ID) })
	}
}

func (v *visit) retry() {
	if op, f, ok := v.loadWithReason(); ok {
		v.perform(op, f, func(ctx context.Context) (*operation.Record, error) {
			return v.engine.Retry(ctx, op.ID, operation.Retry{Version: f.Seen, Reason: f.Reason})
		})
	}
}

func (v *visit) cancel() {
	op, f, ok := v.loadWithReason()
	if !ok {
		return
	}
	v.perform(op, f, func(ctx context.Context) (*operation.Record, error) {
		r, err := v.engine.CancelWith(ctx, op.ID, operation.Cancel{Version: f.Seen, Reason: f.Reason})
		if r != nil && !errors.Is(err, operation.ErrRefused) && r.Barred() {
			err = nil // It is stored. The operation's page says whether money moved.
		}
		return r, err
	})
}

func (v *visit) resolve() {
	op, f, ok := v.loadWithReason()
	if !ok {
		return
	}
	step := v.r.PostForm.Get("step")
	if step == "confirm" {
		v.perform(op, f, func(ctx context.Context) (*operation.Record, error) {
			return v.engine.Resolve(ctx, op.ID, f.resolution())
		})
		return
	}
	// A dry run, so that nobody confirms what is sure to be refused. No policy bears on that.
	if _, err := rules.Apply(op.Record, op.Now, &rules.Policy{}, rules.Resolve{Resolution: f.resolution(), BeforeLookup: true}); err != nil {
		v.explain(op, f, err)
		return
	}
	v.render(http.StatusOK, "action", actionTitles[v.name], actionPage{Op: op, Form: f, Confirming: step != "edit"})
}

// loadWithReason is load for a form that changes an operation. The engine checks
// the version again as it writes.
func (v *visit) loadWithReason() (told, form, bool) {
	op, ok := v.load()
	f := readFields(v.r.PostForm)
	switch {
	case !ok:
	case f.Seen != op.Version:
		v.again(http.StatusConflict, op, f, staleNotice)
	case f.Reason == "" || f.Reason != operation.Printable(f.Reason):
		v.again(http.StatusUnprocessableEntity, op, f, &notice{"bad", "It needs a reason", "Give one line of at most 500 bytes."})
	default:
		return op, f, true
	}
	return op, f, false
}

// perform runs an action, and goes to the operation's page or back to the form.
func (v *visit) perform(op told, f form, action func(context.Context) (*operation.Record, error)) {
	// Leaving the page must not stop it halfway, or keep it from the log.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.r.Context()), actionTimeout)
	defer cancel()
	r, err := action(ctx)
	v.figures.stats.expire()
	if err == nil {
		v.log.Info("dashboard: "+v.name, "id", op.ID, "kind", op.Kind, "was", op.Status, "is", r.Status, "from", v.r.RemoteAddr)
		v.redirect(op.Link() + "&after=" + v.name)
		return
	}
	// If it cannot be read again, the older reading still lets the form be kept.
	if page, findErr := v.find(byID(op.ID)); findErr == nil && len(page.Records) > 0 {
		op = v.tell(page)
	}
	v.explain(op, f, err)
}

func (v *visit) explain(op told, f form, err error) {
	switch code := operation.CodeOf(err); {
	case v.name == "resolve" && errors.Is(err, operation.ErrLookupFailed):
		why := &notice{"bad", "Not resolved: the provider could not be asked", "It may have the call. Wait until it answers, or go on at your own risk."}
		v.render(http.StatusConflict, "action", actionTitles[v.name], actionPage{Op: op, Form: f, Notice: why, Confirming: true, LookupFailed: true})
	case code == operation.CodeInvalid:
		v.again(http.StatusUnprocessableEntity, op, f, &notice{"bad", "That cannot be recorded", sentence(err)})
	case code == operation.CodeRefused, code == operation.CodeUnreadable:
		v.again(http.StatusConflict, op, f, &notice{"bad", "Refused", sentence(err)})
	default:
		v.log.Error("dashboard: "+v.name+" failed", "id", op.ID, "kind", op.Kind, "error", err)
		v.again(http.StatusServiceUnavailable, op, f, &notice{"bad", "It failed, and may or may not have been stored", err.Error()})
	}
}

// again shows the form as it was typed, beside the operation as it stands.
func (v *visit) again(status int, op told, f form, why *notice) {
	v.render(status, "action", actionTitles[v.name], actionPage{Op: op, Form: f, Notice: why})
}
