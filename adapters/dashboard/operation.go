package dashboard

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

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
		if page, err = v.find(engine.Filter{Reference: text}); err != nil {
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
	return told{row{r, page.Now}, view.StoryOf(r, page.Now), slices.Contains(d.engine.Reconciliation().Kinds(), r.Kind)}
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
	Notice *notice
	// Payloads is nil unless they were asked for.
	Payloads *payloads
}

type payloads struct{ Request, Result string }

func (v *visit) operation() {
	op, ok := v.load()
	if !ok {
		return
	}
	p := operationPage{told: op, Notice: outcome(v.query.Get("after"), op)}
	if v.query.Has("payloads") {
		v.log.Info("dashboard: payloads shown", "id", op.ID, "kind", op.Kind, "from", v.r.RemoteAddr)
		p.Payloads = &payloads{indent(op.Request), indent(op.VisibleResult())}
	}
	v.render(http.StatusOK, "operation", op.Key.Name, p)
}

// outcome says what came of an action. It reads that off the record, so an old or
// forged link tells no lie about money.
func outcome(action string, op told) *notice {
	switch action {
	case "check":
		return &notice{"busy", "Checked", "The timeline has what the provider said."}
	case "retry":
		if op.Status == operation.StatusQueued || op.Notes.Repeat.Asked {
			return &notice{"busy", "Retry asked for", "A dispatcher, such as sekali serve, sends the call. Reload to see what came of it."}
		}
	case "resolve":
		return resolved(op)
	case "cancel":
		switch err := rules.CancelAnswer(op.Record, op.Now); {
		case err == nil:
			return &notice{"good", "No money moved", "It has ended as " + string(op.Status) + ", and nothing more will be sent."}
		case errors.Is(err, operation.ErrCommitted):
			return &notice{"bad", "Too late to cancel", "The call took effect. Only a refund can undo it."}
		case op.Notes.CancelAsked:
			return &notice{"warn", "Not cancelled yet", "Nothing more will be sent, but an earlier call may still take effect. Checks go on."}
		}
	}
	return nil
}

// resolved warns of an unpaid outcome that the provider has not confirmed.
func resolved(op told) *notice {
	history := op.Notes.History
	for i, e := range slices.Backward(history) {
		if e.Event != operation.EventResolved || e.Status != op.Status {
			continue
		}
		n := &notice{"good", "Resolved", "It now stands as " + string(op.Status) + ", and your reason is in the timeline."}
		if lookup := history[max(i-1, 0)]; op.Status != operation.StatusCommitted &&
			lookup.Event == operation.EventVerdict && lookup.Verdict == operation.Unknown {
			n.Tone, n.Title = "warn", "Resolved on your word alone"
		}
		return n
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
