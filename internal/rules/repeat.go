package rules

import (
	"fmt"
	"strings"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// Repeat sends an unknown call again, to a provider that answers from its own
// record: the same attempt and the same reference, under a new owner. Once the
// record is written, that owner may send the stored request.
type Repeat struct {
	Owner op.Token
	// After is the lookup that was just made. Where there is a lookup, a repeat
	// needs one that followed the last send and found nothing.
	After *Finding
	// Background is set by a dispatcher, which repeats only on an operator's word.
	Background bool
}

func (e Repeat) apply(s state) error {
	n := &s.Notes
	switch {
	case !s.mayRepeat(e.Background):
		return op.ErrRefused
	case s.mustLookFirst():
		return ErrNotSearched
	case !s.p.NoLookup && (e.After == nil || !s.followsSend(*e.After) || !s.foundNothing(*e.After)):
		return fmt.Errorf("%w: outcome unknown, and not repeated, since no lookup has ruled the call out now", op.ErrUnresolved)
	}
	s.takeHooks()
	s.Status, s.Owner, s.Deadline = op.StatusInFlight, e.Owner, s.now.Add(s.p.Timeout)
	n.Repeat.Count++
	n.Repeat.Asked, n.CallStatus = false, 0
	s.resetBackoff()
	s.log(op.EventRepeated, "")
	return nil
}

// foundNothing reports whether a lookup comes as near to absent as the kind's can.
func (s state) foundNothing(f Finding) bool {
	return s.read(f) == op.Absent || s.p.NoAbsent && s.read(f) == op.Unknown && !f.Unanswered()
}

// mayRepeat reports whether a caller, or else a dispatcher, may repeat the call now.
func (s state) mayRepeat(background bool) bool {
	r := &s.Notes.Repeat
	if s.whyNoRepeat() != "" {
		return false
	}
	return r.Asked || !background && !r.OperatorOnly && r.Count < s.p.MaxAttempts && !s.now.Before(r.NotBefore)
}

// whyNoRepeat says what keeps even an operator from repeating the call, if anything does.
func (s state) whyNoRepeat() string {
	n := &s.Notes
	switch {
	case s.Review == op.Conflict && !s.Status.Settled():
		return "it is flagged as a conflict; resolve that first"
	case n.CancelAsked && !s.Status.Settled():
		return "it is being cancelled"
	case s.Status != op.StatusUnknown:
		return "it is " + string(s.Status)
	case s.p.ResendWithin == 0:
		return "its outcome is unknown, and its kind does not say that the provider de-duplicates; if it had no effect, resolve it so first"
	case n.Closing:
		return "it is being cancelled or closed"
	case !n.VisibleAt.IsZero(), s.ProviderID != "", n.HeldDecline != "", n.HeldNoEffect:
		return "the provider has answered or shown the call, so a lookup has to settle it"
	}
	return s.whyNotDeduplicated()
}

// whyNotDeduplicated says why the provider might take a repeat for a new call, if it might.
func (s state) whyNotDeduplicated() string {
	switch n := &s.Notes; {
	case n.Repeat.Destination == 0:
		return "it was sent before its kind said that the provider de-duplicates, or by an older release; if it had no effect, resolve it so first"
	case n.Repeat.Destination != s.destination():
		return "the endpoint or the credential has changed since it was sent"
	case s.now.Add(s.p.Timeout).Sub(s.firstSend()) > s.p.ResendWithin/2:
		return "the provider may have forgotten its reference by now"
	}
	return ""
}

// NotRepeatedError says why a call is not repeated, although its kind repeats calls.
type NotRepeatedError struct{ Why string }

func (e NotRepeatedError) Error() string { return "not repeated, because " + e.Why }

// NotRepeated returns a [NotRepeatedError] for an unknown call that asking again will
// not repeat, or nil.
func NotRepeated(r *op.Record, now time.Time, p *Policy) error {
	s := state{r, now, p}
	if why := s.whyNotDeduplicated(); why != "" && why == s.whyNoRepeat() {
		return NotRepeatedError{why}
	}
	return nil
}

// noteFirstSend starts the window in which the attempt can be repeated. After a
// presumed no-effect, the first send under the reference was the earlier one.
func (s state) noteFirstSend() {
	r := &s.Notes.Repeat
	switch {
	case s.Notes.Presumed:
		*r = op.Repeat{Destination: r.Destination, FirstSend: r.FirstSend}
	case s.p.ResendWithin > 0:
		*r = op.Repeat{Destination: s.destination(), FirstSend: s.now.Sub(s.CreatedAt).Microseconds()}
	default:
		*r = op.Repeat{}
	}
}

func (s state) destination() uint32 { return hash(string(s.ID[:]), s.p.Destination) }

func (s state) firstSend() time.Time {
	return s.CreatedAt.Add(time.Duration(s.Notes.Repeat.FirstSend) * time.Microsecond)
}

// repeated reports whether f is the answer to a send of an attempt that has been
// repeated. It needs no note, which an older program could have dropped.
func (s state) repeated(f Finding) bool {
	return f.Source == op.FromCall && s.isCurrent(f.Target) && (f.Repeat || f.Target.Owner != s.Owner)
}

// noteSend keeps what a send's answer means for the sends after it.
func (s state) noteSend(f Finding) {
	n, r := &s.Notes, &s.Notes.Repeat
	if s.repeated(f) {
		r.Count = max(r.Count, 1)
	}
	if f.HTTPStatus >= 500 {
		n.RequeueIfClosed = false // The request itself may be what the provider fails on.
	}
	if f.Verdict == op.Succeeded || f.Verdict == op.Pending {
		return
	}
	r.OperatorOnly = r.OperatorOnly || r.Destination != 0 && failedInside(f.HTTPStatus)
	if f.Target.Owner == s.Owner {
		n.CallStatus = f.HTTPStatus
	}
	if r.Count > 0 {
		r.NotBefore = s.waitUntil(r.Count-1, f.RetryAfter)
	} else if r.Destination != 0 && f.RetryAfter > 0 {
		r.NotBefore = s.now.Add(s.asked(f.RetryAfter))
	}
}

// Retry is an operator's word that a dispatcher may try the operation again, or
// repeat its unknown call once.
type Retry op.Retry

func (e Retry) apply(s state) error {
	if strings.TrimSpace(e.Reason) == "" {
		return fmt.Errorf("%w: a retry needs a reason", op.ErrInvalid)
	}
	if err := s.atVersion(e.Version); e.Version != 0 && err != nil {
		return err
	}
	switch why := s.whyNoRepeat(); {
	case s.open():
		s.queue()
	case why == "":
		s.Notes.Repeat.Asked, s.DispatchAt = true, s.now
	default:
		return because(op.ErrRefused, why)
	}
	s.logEntry(op.Entry{Event: op.EventRetryAsked, Reason: e.Reason, By: e.By})
	return nil
}
