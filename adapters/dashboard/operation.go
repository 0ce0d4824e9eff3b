package dashboard

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// told is the operation that a page is about, with its story.
type told struct {
	row
	Story view.Story
	// Registered says that this process has its kind, and so can act on it.
	Registered bool
}

// load reads the operation that the address names. If it cannot, it answers the visit.
func (v *visit) load() (told, bool) {
	var page engine.Page
	text := v.query.Get("id")
	if _, err := operation.ParseReference(text); err == nil {
		if page, err = v.find(v.r.Context(), engine.Filter{Reference: text}); err != nil {
			n := v.trouble(err)
			v.refuse(http.StatusServiceUnavailable, n.Title, n.Text)
			return told{}, false
		}
	}
	if len(page.Records) == 0 {
		v.refuse(http.StatusNotFound, "There is no such operation", "It may have expired, or belong to another database.")
		return told{}, false
	}
	return v.tell(page), true
}

// byID is for Find, which unlike Get also gives the database's time.
func byID(id operation.ID) engine.Filter { return engine.Filter{Reference: id.String()} }

func (d *dashboard) tell(page engine.Page) told {
	r := page.Records[0]
	return told{d.newRow(r, page.Now), view.StoryOf(r, page.Now), slices.Contains(d.engine.Reconciliation().Kinds(), r.Kind)}
}

// CanLookUp reports whether the provider can be asked about it.
func (t told) CanLookUp() bool { return t.Attempt > 0 && rules.CanLookUp(t.Record) == nil }

// OffersRetry reports whether a retry may be allowed. The engine decides, after a lookup.
func (t told) OffersRetry() bool {
	n := &t.Notes
	return !t.Barred() && t.Review != operation.Conflict &&
		(t.Status == operation.StatusNoEffect || t.Standing() == operation.StatusUnknown && n.Repeat.Destination != 0 && !n.Repeat.Asked)
}

type event struct {
	view.Event
	When moment
	Tone string
}

// Timeline is the story's, ready to show.
func (t told) Timeline() (events []event) {
	for _, e := range t.Story.Timeline {
		events = append(events, event{e, newMoment(e.At, t.Now), eventTone(e)})
	}
	return events
}

func eventTone(e view.Event) string {
	switch c := e.Codes; {
	case e.Source == view.FromOperator:
		return "busy"
	case c.Event == operation.EventFlagged:
		return tone(c.Review)
	case c.Event == operation.EventHookFailed, c.Event == operation.EventReversed:
		return "bad"
	case c.Event == operation.EventRepeated, c.Event == operation.EventAdopted:
		return "warn"
	}
	return tone(e.Codes.Status)
}

// Latest is the end of the timeline.
func (t told) Latest() []event { return t.Timeline()[max(len(t.Story.Timeline)-3, 0):] }

type operationPage struct {
	told
	Notice, Waits *notice
	// Payloads is nil unless they were asked for.
	Payloads *payloads
}

type payloads struct{ Request, Result, Mismatched string }

func (v *visit) operation() {
	op, ok := v.load()
	if !ok {
		return
	}
	p := operationPage{told: op, Notice: outcome(v.query.Get("after"), op.row), Waits: v.whyItWaits(op)}
	if v.query.Has("payloads") {
		v.log.Info("dashboard: payloads shown", "id", op.ID, "kind", op.Kind, "by", v.operator())
		p.Payloads = &payloads{indent(op.Request), indent(op.VisibleResult()), indent(op.Notes.Mismatched)}
	}
	v.render(http.StatusOK, "operation", op.Key.Name, p)
}

// whyItWaits explains a call that a dispatcher should send, or returns nil.
func (d *dashboard) whyItWaits(op told) *notice {
	switch breakers := d.engine.Breakers()[op.Kind]; {
	case op.DispatchAt.IsZero():
	case breakers.Open+breakers.HalfOpen > 0:
		text := "Too many calls of its kind have failed. It has used up no attempt, and is sent once the provider answers again."
		if breakers.Closed+breakers.Open+breakers.HalfOpen > 1 {
			return &notice{"warn", "It may wait for a breaker, which is open for some scopes", text}
		}
		return &notice{"warn", "It waits for a breaker that is open", text}
	case op.Now.Sub(op.DispatchAt) > time.Minute:
		return &notice{"warn", "It is due, and no dispatcher has taken it",
			"Either none is running, or the kind's limit or a breaker in another process holds it back."}
	}
	return nil
}

// maxIndented bounds the work of indenting, which grows with a payload's depth too.
const maxIndented = 16 << 10

func indent(payload []byte) string {
	var out bytes.Buffer
	if len(payload) > maxIndented || json.Indent(&out, payload, "", "  ") != nil || out.Len() > 8*maxIndented {
		return string(payload)
	}
	return out.String()
}
