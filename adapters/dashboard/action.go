package dashboard

import (
	"context"
	"errors"
	"net/http"

	"github.com/sekali-go/sekali/operation"
)

type actionPage struct {
	Op     told
	Form   form
	Notice *notice
	// Preview is what a resolution that only waits for a yes would store.
	Preview *operation.Record
	// LookupFailed says that the yes has to include going on without the provider.
	LookupFailed bool
}

var staleNotice = &notice{"bad", "The operation has changed since you read it",
	"So this was not applied. Read how it stands now, and go on if you still mean to. What you typed is kept."}

// ask shows an action's form, which says what will happen.
func (v *visit) ask() {
	op, ok := v.load()
	if !ok {
		return
	}
	p := actionPage{Op: op}
	if seen := readForm(v.name, v.query).Seen; seen != 0 && seen != op.Version && v.name != "check" {
		p.Notice = &notice{"warn", staleNotice.Title, "Here is how it stands now."}
	}
	v.showForm(http.StatusOK, p)
}

// keep shows a form as it was typed, and does not act on it.
func (v *visit) keep(status int, why *notice) {
	if op, ok := v.load(); ok {
		v.showForm(status, actionPage{Op: op, Form: readForm(v.name, v.r.PostForm), Notice: why})
	}
}

// act takes an action's form. A resolution is shown once more before it is made.
func (v *visit) act() {
	op, ok := v.load()
	if !ok {
		return
	}
	p, step := actionPage{Op: op, Form: readForm(v.name, v.r.PostForm)}, v.r.PostForm.Get("step")
	err := p.Form.validate()
	switch {
	case err != nil:
	case v.name == "resolve" && step == "edit":
		v.showForm(http.StatusOK, p)
		return
	case v.name == "resolve" && step != "confirm":
		if p.Preview, err = v.engine.PreviewResolve(v.r.Context(), op.ID, p.Form.resolution()); err == nil {
			v.showForm(http.StatusOK, p)
			return
		}
	default:
		ctx, cancel := v.actionContext()
		defer cancel()
		err = v.once(ctx, op.Record, p.Form, func(f form) (*operation.Record, error) { return v.apply(ctx, op.ID, f) })
	}
	if err == nil {
		v.redirect(op.Link() + "&after=" + v.name)
		return
	}
	v.explain(p, err)
}

// explain shows a form again, beside the operation as it stands.
func (v *visit) explain(p actionPage, err error) {
	// If it cannot be read again, the older reading still lets the form be kept.
	if page, findErr := v.find(v.r.Context(), byID(p.Op.ID)); findErr == nil && len(page.Records) > 0 {
		p.Op = v.tell(page)
	}
	status, why := whyNot(err)
	if p.Notice, p.Preview = why, nil; v.name == "resolve" && errors.Is(err, operation.ErrLookupFailed) {
		p.Form.Seen = p.Op.Version
		if next, err := v.engine.PreviewResolve(context.WithoutCancel(v.r.Context()), p.Op.ID, p.Form.resolution()); err == nil {
			p.Preview, p.LookupFailed = next, true
		}
	}
	v.showForm(status, p)
}

// whyNot explains an action's error.
func whyNot(err error) (int, *notice) {
	switch code := operation.CodeOf(err); {
	case errors.Is(err, errNoReason):
		return http.StatusUnprocessableEntity, &notice{"bad", "It needs a reason", "Give one line of at most 500 bytes."}
	case errors.Is(err, operation.ErrChanged):
		return http.StatusConflict, staleNotice
	case errors.Is(err, operation.ErrLookupFailed):
		return http.StatusConflict, &notice{"bad", "Not resolved: the provider could not be asked",
			"It may have the call. Wait until it answers, or go on at your own risk."}
	case code == operation.CodeInvalid:
		return http.StatusUnprocessableEntity, &notice{"bad", "That cannot be recorded", sentence(err)}
	case code == operation.CodeRefused, code == operation.CodeUnreadable:
		return http.StatusConflict, &notice{"bad", "Refused", sentence(err)}
	}
	return http.StatusServiceUnavailable, &notice{"bad", "It failed, and may or may not have been stored", err.Error()}
}

func (v *visit) showForm(status int, p actionPage) {
	v.keepInHistory()
	v.render(status, "action", actions[v.name].title, p)
}

// keepInHistory lets Back return to a form with what was typed. Browsers forget that for
// a page which may not be stored.
func (v *visit) keepInHistory() { v.w.Header().Set("Cache-Control", "private, no-cache") }
