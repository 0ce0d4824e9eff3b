package view

import (
	"fmt"
	"slices"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// Story is what a person on call needs to know of an operation. It holds no
// payload. Its reasons are anyone's text, and have to be escaped.
type Story struct {
	// Summary says in a sentence whether the call took effect.
	Summary string `json:"summary"`
	// Timeline is oldest first.
	Timeline []Event `json:"timeline"`
	// LastError is the latest call, lookup or cancel that the adapter got no
	// answer to, or could not make.
	LastError *Event `json:"last_error"`
	// Hooks are those that the operation wants.
	Hooks []Hook `json:"hooks"`
	// Next is what is still to happen: first what waits for someone, then by time.
	Next []Next `json:"next"`
}

// Source says where an event came from.
type Source string

// The sources. A cancel that the application asked for is from an operator too.
const (
	FromEngine   Source = "engine"
	FromProvider Source = "provider"
	FromOperator Source = "operator"
	FromHook     Source = "hook"
)

// Event is a line of a timeline.
type Event struct {
	At time.Time `json:"at"`
	// Attempt is 0 before the first.
	Attempt int    `json:"attempt"`
	Source  Source `json:"source"`
	// Event says what happened, such as "lookup: absent".
	Event  string `json:"event"`
	Reason string `json:"reason"`
	// By names the operator, if that is known.
	By string `json:"by,omitempty"`
	// Times is how often it happened in a row, the last time at At.
	Times int `json:"times"`
	// Codes is for logic. The settlement, which is no entry of the history, has only a Status.
	Codes operation.Entry `json:"-"`
}

// Hook is the state of one hook.
type Hook struct {
	// Name is OnSettled, OnReversed, OnReview or Notify.
	Name string `json:"name"`
	// State is "waiting" for its cause, "owed", "failing" or "done".
	State string `json:"state"`
	// Error is why the last run of the operation's hooks failed, while it is failing.
	Error string `json:"error"`
}

// Next is something that is still to happen.
type Next struct {
	Work rules.Work `json:"work"`
	// What says it in words.
	What string `json:"what"`
	// At is nil if it waits for a person or a caller.
	At *time.Time `json:"at"`
	// When is At in words, such as "in 4m10s" or "due 2h ago". It is empty with no At.
	When string `json:"when"`
}

// StoryOf tells a record's story as of now, on the database's clock.
func StoryOf(r *operation.Record, now time.Time) Story {
	s := Story{Summary: summary(r, now), Timeline: timeline(r), Hooks: hooks(r), Next: []Next{}}
	for _, e := range s.Timeline {
		if c := e.Codes; c.Event == operation.EventSearchFailed ||
			c.Event == operation.EventVerdict && (c.Verdict == operation.Unknown || c.Verdict == operation.NoEffect) {
			s.LastError = &e
		}
	}
	for _, due := range rules.Upcoming(r, now) {
		s.Next = append(s.Next, Next{due.Work, workWords[due.Work], Time(due.At), when(due.At, now)})
	}
	return s
}

var workWords = map[rules.Work]string{
	rules.WorkReview:   "a person has to look at it",
	rules.WorkRetry:    "a caller may try the same key again",
	rules.WorkCall:     "a dispatcher sends the call",
	rules.WorkDeadline: "the attempt reaches its deadline, and is checked if it has no answer",
	rules.WorkLookup:   "a reconciler looks it up at the provider",
	rules.WorkClose:    "a reconciler looks it up, and closes it at the provider if it can",
	rules.WorkRecheck:  "a reconciler looks again, in case the outcome has changed",
	rules.WorkCheck:    "a reconciler flags, cancels or ends it if it has waited too long",
	rules.WorkHook:     "the hooks that are owed run",
	rules.WorkExpiry:   "it expires, and the key is free again",
}

var statusWords = map[operation.Status]string{
	operation.StatusQueued:    "The call waits to be sent, and has had no effect.",
	operation.StatusPreparing: "The call is being prepared, and has not been sent.",
	operation.StatusInFlight:  "The call is under way.",
	operation.StatusUnknown:   "The call may have taken effect: no answer has settled it yet.",
	operation.StatusPending:   "The provider holds the call, and has not finished it.",
	operation.StatusCommitted: "The call took effect.",
	operation.StatusDeclined:  "The call was declined, for good.",
	operation.StatusCancelled: "It was cancelled, and no call took effect.",
	operation.StatusNoEffect:  "The last attempt had no effect.",
}

func summary(r *operation.Record, now time.Time) string {
	text := statusWords[r.Status.Standing(!r.InProgress(now))]
	switch {
	case !r.ReversedAt.IsZero():
		text = "The call took effect, but money has come back since."
	case r.Review == operation.Conflict:
		text = "It is recorded as " + string(r.Status) + ", but the evidence conflicts."
	case r.Notes.Tombstone && r.Status == operation.StatusCancelled:
		text = "The key was cancelled before any request came."
	case rules.AwaitsCaller(r):
		text = "The database may have forgotten an earlier call, so nothing is sent until the provider has been asked."
	case r.Status == operation.StatusNoEffect && r.Notes.Presumed:
		text = "The call was never found at the provider, and is presumed to have had no effect."
	}
	if n := r.Notes.Repeat.Count; n == 1 {
		text += " It was repeated once, under the same reference."
	} else if n > 1 {
		text += fmt.Sprintf(" It was repeated %d times, under the same reference.", n)
	}
	if r.Notes.CancelAsked && !r.Status.Settled() {
		text += " A cancel was asked for, so no further call will be sent."
	}
	if r.Notes.Redacted {
		text += " Its payloads and history have been erased."
	}
	if r.Unreadable() != nil && r.Sealed.NotesDamaged {
		text += " Its stored notes are damaged."
	} else if r.Unreadable() != nil {
		text += " This process cannot decrypt its payloads."
	}
	return text
}

// timeline adds to the history what the happy path does not write there.
func timeline(r *operation.Record) []Event {
	event := func(at time.Time, attempt int, what string) Event {
		return Event{At: at.UTC(), Attempt: attempt, Source: FromEngine, Event: what, Times: 1}
	}
	events := []Event{event(r.CreatedAt, 0, "created")}
	queuedLater := func(e operation.Entry) bool {
		return e.Event == operation.EventRetryAsked || e.Event == operation.EventSubmitted
	}
	switch {
	case r.Notes.Submitted && slices.ContainsFunc(r.Notes.History, queuedLater): // How it began is not stored.
	case r.Notes.Submitted: // When its first attempt started is not stored.
		events[0].Event = "created and queued"
	case r.Attempt > 0:
		events = append(events, event(r.CreatedAt, 1, "attempt started"))
	}
	for _, e := range r.Notes.History {
		what, why := entryWords(e)
		events = append(events, Event{e.At.UTC(), e.Attempt, sourceOf(e), what, why, e.By, e.Repeats + 1, e})
	}
	if r.Status.Settled() {
		i := slices.IndexFunc(events, func(e Event) bool { return e.At.After(r.SettledAt) })
		if i < 0 {
			i = len(events)
		}
		settled := event(r.SettledAt, r.Attempt, "settled as "+string(r.Status))
		settled.Codes.Status = r.Status
		events = slices.Insert(events, i, settled)
	}
	return events
}

func entryWords(e operation.Entry) (what, why string) {
	switch e.Event {
	case operation.EventVerdict:
		if what = fmt.Sprintf("%s: %s", e.Source, e.Verdict); e.Earlier {
			what += ", for an earlier attempt"
		}
		return what, e.Reason
	case operation.EventResolved:
		return "resolved as " + string(e.Status), e.Reason
	case operation.EventFlagged:
		return "flagged " + string(e.Review), e.Reason
	case operation.EventCancelledByAge, operation.EventAttemptsUsedUp:
		return "cancel asked", string(e.Event)
	case operation.EventSearched:
		return "looked for forgotten calls at the provider, and found nothing new", e.Reason
	case operation.EventSearchFailed:
		return "could not look for a forgotten call", e.Reason
	default:
		return string(e.Event), e.Reason
	}
}

func sourceOf(e operation.Entry) Source {
	switch e.Event {
	case operation.EventVerdict, operation.EventReversed, operation.EventAdopted:
		return FromProvider
	case operation.EventHookRan, operation.EventHookFailed:
		return FromHook
	case operation.EventResolved, operation.EventRedacted, operation.EventCancelAsked, operation.EventRetryAsked:
		return FromOperator
	default:
		return FromEngine
	}
}

func hooks(r *operation.Record) []Hook {
	var lastError string
	for _, e := range r.Notes.History {
		if e.Event == operation.EventHookFailed {
			lastError = e.Reason
		}
	}
	states := []Hook{}
	for _, h := range []struct {
		which  operation.Hooks
		name   string
		caused bool
	}{
		{operation.HookSettled, "OnSettled", r.Status.Settled()},
		{operation.HookPending, "OnPending", r.Status == operation.StatusPending},
		{operation.HookReversed, "OnReversed", !r.ReversedAt.IsZero()},
		{operation.HookReview, "OnReview", r.Review != ""},
		{operation.HookNotify | operation.HookNotifyReversed, "Notify", r.Status.Settled()},
	} {
		switch owed := r.Notes.HooksOwed&h.which != 0; {
		case r.Notes.Hooks&h.which == 0, r.Status.Settled() && h.which == operation.HookPending:
		case owed && r.Notes.HookFailures > 0:
			states = append(states, Hook{h.name, "failing", lastError})
		case owed:
			states = append(states, Hook{Name: h.name, State: "owed"})
		case h.caused:
			states = append(states, Hook{Name: h.name, State: "done"})
		default:
			states = append(states, Hook{Name: h.name, State: "waiting"})
		}
	}
	return states
}

func when(at, now time.Time) string {
	switch d := at.Sub(now); {
	case at.IsZero():
		return ""
	case d >= time.Second:
		return "in " + Span(d)
	case d <= -time.Second:
		return "due " + Span(-d) + " ago"
	}
	return "now"
}

// Span spells a length of time in its two largest units, such as "3d4h" or "59s".
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	spell := func(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
		text := fmt.Sprintf("%d%s", d/large, largeUnit)
		if rest := d % large / small; rest > 0 {
			text += fmt.Sprintf("%d%s", rest, smallUnit)
		}
		return text
	}
	switch d = d.Round(time.Second); {
	case d >= day:
		return spell(day, "d", time.Hour, "h")
	case d >= time.Hour:
		return spell(time.Hour, "h", time.Minute, "m")
	case d >= time.Minute:
		return spell(time.Minute, "m", time.Second, "s")
	}
	return d.String()
}
