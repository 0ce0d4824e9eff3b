package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// actions has each action's title, and the entry that it leaves in a history.
var actions = map[string]struct {
	title string
	event operation.Event
}{
	"check":   {title: "Check now"},
	"retry":   {"Retry", operation.EventRetryAsked},
	"cancel":  {"Cancel", operation.EventCancelAsked},
	"resolve": {"Resolve", operation.EventResolved},
}

// form is what an operator typed.
type form struct {
	Action string
	// Seen is the version of the record that they were looking at, and Shown is when,
	// in microseconds on the database's clock.
	Seen, Shown                int64
	As                         operation.Status
	Reason, Result, ProviderID string
	// WithoutLookup is their second word, after a lookup has failed.
	WithoutLookup bool
	by            string
}

func readForm(action string, values url.Values) form {
	get := func(name string) string { return strings.TrimSpace(strings.ReplaceAll(values.Get(name), "\r\n", "\n")) }
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(get(name), 10, 64) // Zero is no version, and no time.
		return n
	}
	return form{
		Action: action, Seen: number("version"), Shown: number("shown"), As: operation.Status(get("as")), Reason: get("reason"),
		Result: get("result"), ProviderID: get("provider_id"), WithoutLookup: get("without_lookup") == "yes",
	}
}

var errNoReason = errors.New("it needs a reason")

func (f form) validate() error {
	if f.Action != "check" && (f.Reason == "" || f.Reason != operation.Printable(f.Reason)) {
		return errNoReason
	}
	return nil
}

func (f form) resolution() operation.Resolution {
	r := operation.Resolution{Version: f.Seen, Status: f.As, Reason: f.Reason, By: f.by, ProviderID: f.ProviderID, WithoutLookup: f.WithoutLookup}
	if f.Result != "" {
		r.Result = []byte(f.Result)
	}
	return r
}

// appliedTo reports whether r's history shows this very form.
func (f form) appliedTo(r *operation.Record) bool {
	return f.Shown > 0 && slices.ContainsFunc(r.Notes.History, func(e operation.Entry) bool {
		return e.Event == actions[f.Action].event && e.Status == f.As && e.Reason == f.Reason && e.By == f.by && e.At.UnixMicro() >= f.Shown
	})
}

// actionTimeout leaves time to answer within a server's usual minute.
const actionTimeout = 45 * time.Second

// actionContext outlives the visit: leaving must not stop an action halfway, or keep it from the log.
func (v *visit) actionContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(v.r.Context()), actionTimeout)
}

// once runs an action on r. A form that is sent twice, as by a double click, acts once
// and succeeds twice: the second waits for the first, or finds it in the history.
func (v *visit) once(ctx context.Context, r *operation.Record, f form, run func(form) (*operation.Record, error)) error {
	f.by = v.operator()
	_, err, _ := v.running.Do(fmt.Sprintf("%s %#v", r.ID, f), func() (any, error) {
		after, err := run(f)
		v.figures.stats.expire()
		if err == nil {
			v.log.Info("dashboard: "+f.Action, "id", r.ID, "kind", r.Kind, "was", r.Status, "is", after.Status, "by", f.by)
			return after, nil
		}
		if now, getErr := v.engine.Get(ctx, r.ID); getErr == nil && f.appliedTo(now) {
			return now, nil
		}
		if status, _ := whyNot(err); status == http.StatusServiceUnavailable {
			v.log.Error("dashboard: "+f.Action+" failed", "id", r.ID, "kind", r.Kind, "error", err)
		}
		return nil, err
	})
	return err
}

// apply gives a form to the engine, which checks the version as it writes.
func (d *dashboard) apply(ctx context.Context, id operation.ID, f form) (*operation.Record, error) {
	switch {
	case f.Action == "check":
		return d.engine.Check(ctx, id)
	case f.Seen == 0: // The engine would take that for any version.
		return nil, operation.ErrChanged
	case f.Action == "retry":
		return d.engine.Retry(ctx, id, operation.Retry{Version: f.Seen, Reason: f.Reason, By: f.by})
	case f.Action == "resolve":
		return d.engine.Resolve(ctx, id, f.resolution())
	}
	r, err := d.engine.CancelWith(ctx, id, operation.Cancel{Version: f.Seen, Reason: f.Reason, By: f.by})
	if r != nil && !errors.Is(err, operation.ErrRefused) && r.Barred() {
		err = nil // It is stored. The next page says whether money moved.
	}
	return r, err
}
