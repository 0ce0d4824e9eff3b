// Package notes is the stored form of a record's notes.
//
// The first release stored sentences where there are codes now. Its spelling of a
// history entry is kept, so that either program reads what the other wrote.
package notes

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/operation"
)

type stored struct {
	operation.Notes
	Newer jsontext.Value `json:",embed"`
}

// Encode returns the notes as they are stored.
func Encode(n *operation.Notes) ([]byte, error) {
	s := stored{Notes: *n, Newer: n.Newer}
	s.History = make([]operation.Entry, len(n.History))
	for i, e := range n.History {
		s.History[i] = spell(e)
	}
	return json.Marshal(&s)
}

// Decode reads stored notes. It keeps the members that it does not know.
func Decode(text []byte) (operation.Notes, error) {
	var s stored
	if err := json.Unmarshal(text, &s); err != nil {
		return operation.Notes{}, err
	}
	n := s.Notes
	n.Newer = s.Newer
	for i, e := range n.History {
		n.History[i] = parse(e)
	}
	if n.Cause == "" {
		n.Cause = causeOf(n.ReviewReason)
	}
	n.ByOperator = n.ByOperator || n.Reason == "resolved by an operator"
	return n, nil
}

const (
	earlierSuffix  = ", for an earlier attempt"
	resolvedPrefix = "resolved as "
	flaggedPrefix  = "flagged "
)

// spell folds an entry's codes into its event.
func spell(e operation.Entry) operation.Entry {
	text := string(e.Event)
	switch e.Event {
	case operation.EventVerdict:
		if text = string(e.Source) + ": " + e.Verdict.String(); e.Earlier {
			text += earlierSuffix
		}
	case operation.EventResolved:
		text = resolvedPrefix + string(e.Status)
	case operation.EventFlagged:
		text = flaggedPrefix + string(e.Review)
	case operation.EventCancelledByAge, operation.EventAttemptsUsedUp:
		text, e.Reason = string(operation.EventCancelAsked), text
	default:
	}
	return operation.Entry{At: e.At, Attempt: e.Attempt, Event: operation.Event(text), Reason: e.Reason + signature(e), By: e.By, Repeats: e.Repeats}
}

// signature ends a stored reason, so that the name outlives a program that drops By.
func signature(e operation.Entry) string {
	if e.By == "" {
		return ""
	}
	return " (by " + e.By + ")"
}

// parse undoes spell. An event that it does not know stays as it is.
func parse(e operation.Entry) operation.Entry {
	text := string(e.Event)
	e.Reason = strings.TrimSuffix(e.Reason, signature(e))
	if status, ok := strings.CutPrefix(text, resolvedPrefix); ok {
		e.Event, e.Status = operation.EventResolved, operation.Status(status)
	} else if review, ok := strings.CutPrefix(text, flaggedPrefix); ok {
		e.Event, e.Review = operation.EventFlagged, operation.Review(review)
	} else if why := operation.Event(e.Reason); e.Event == operation.EventCancelAsked && e.By == "" &&
		(why == operation.EventCancelledByAge || why == operation.EventAttemptsUsedUp) {
		e.Event, e.Reason = why, ""
	} else if source, rest, ok := strings.Cut(text, ": "); ok {
		name, earlier := strings.CutSuffix(rest, earlierSuffix)
		for v := range operation.Reversed + 1 {
			if v.String() == name {
				e.Event, e.Source, e.Verdict, e.Earlier = operation.EventVerdict, operation.Source(source), v, earlier
			}
		}
	}
	return e
}

// firstReasons holds the start of each reason for which the first release raised a
// flag. The first that fits counts.
var firstReasons = []struct {
	start string
	cause operation.Cause
}{
	{"unresolved for too long", operation.CauseUnresolved},
	{"pending at the provider for too long", operation.CausePending},
	{"its outcome is unknown, and cannot be looked up", operation.CauseNoLookup},
	{"submitted, but the call had no effect", operation.CauseNoRetry},
	{"no lookup has answered a hint", operation.CauseLateLookup},
	{"a recheck is late", operation.CauseLateCheck},
	{"its hook has not run", operation.CauseLateHook},
	{"the provider held the call, and now has no trace of it", operation.CauseMissing},
	{"the provider's record differs from the request", operation.CauseMismatch},
	{"the provider has another payment", operation.CauseDuplicate},
	{"an earlier attempt reached the provider", operation.CauseEarlierAttempt},
	{"it may have taken effect, but another operation holds its subject", operation.CauseSubjectTaken},
	{"the stored request no longer decodes", operation.CauseNoRequest},
	{"a webhook says that", operation.CauseNoRequest},
	{"the provider has a call that", operation.CauseContradicted},
	{"the call reported no effect", operation.CauseContradicted},
	{"it is ", operation.CauseContradicted},
}

func causeOf(reason string) operation.Cause {
	for _, first := range firstReasons {
		if strings.HasPrefix(reason, first.start) {
			return first.cause
		}
	}
	return ""
}
