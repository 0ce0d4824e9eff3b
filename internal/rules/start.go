package rules

import (
	"fmt"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// open reports whether a new attempt may start.
func (s state) open() bool {
	return (s.Status == op.StatusQueued || s.Status == op.StatusNoEffect) && !s.Notes.CancelAsked && s.Review != op.Conflict
}

// queued reports whether the record waits for a dispatcher.
func (s state) queued() bool { return s.Status == op.StatusQueued && s.Notes.Submitted }

// Start begins an attempt. Once the record is written, its owner may prepare,
// or send if there is nothing to prepare.
type Start struct {
	Owner   op.Token
	Request []byte
	// After is the lookup that was just made. A presumed no-effect needs one
	// that found nothing.
	After *Finding
	// Background is set by a dispatcher, which may start only what is submitted
	// and queued: any other attempt takes a caller who asks for it.
	Background bool
}

func (e Start) apply(s state) error {
	n := &s.Notes
	switch {
	case !s.open() || e.Background && !s.queued():
		return op.ErrRefused
	case s.mustLookFirst():
		return ErrNotSearched
	case n.Presumed && (e.After == nil || s.read(*e.After) != op.Absent || !s.isCurrent(e.After.Target)):
		return fmt.Errorf("%w: the last call was never found, and no lookup has ruled it out now", op.ErrUnresolved)
	}
	if n.Proved {
		n.Retired, n.Refusals = n.Retired+1, 0
	}
	s.beginAttempt(op.StatusInFlight)
	s.Owner, s.Deadline, s.Request = e.Owner, s.now.Add(s.p.Timeout), e.Request
	n.RequeueIfClosed = n.Submitted
	s.noteFirstSend()
	// A presumed call keeps its handle, so that one lookup covers every call
	// made under its reference.
	if !n.Presumed {
		s.ProviderID, n.Handle = "", ""
		if s.p.Prepares {
			s.Status = op.StatusPreparing
		}
	}
	if s.Attempt > 1 {
		s.log(op.EventAttemptStarted, "")
	}
	return nil
}

// beginAttempt drops what the last attempt left.
func (s state) beginAttempt(status op.Status) {
	n := &s.Notes
	if s.Status == op.StatusNoEffect {
		n.Since = s.now
	}
	s.endAttempt()
	s.takeHooks()
	s.Attempt++
	s.Status = status
	s.explain("")
	n.CallStatus, n.Proved, n.Closing, n.VisibleAt = 0, false, false, time.Time{}
}

const maxHandleBytes = 4096

// Prepared stores the handle, which is at most 4096 bytes of UTF-8 without
// control characters. Once the record is written, its owner may send.
type Prepared struct {
	Owner  op.Token
	Handle string
}

func (e Prepared) apply(s state) error {
	if err := (Confirm{Owner: e.Owner}).apply(s); err != nil {
		return err
	}
	if e.Handle != "" {
		if err := op.ValidateText("handle", e.Handle, maxHandleBytes); err != nil {
			return err
		}
	}
	s.Status, s.Deadline, s.Notes.Handle = op.StatusInFlight, s.now.Add(s.p.Timeout), e.Handle
	return nil
}

// Confirm writes an owner's record again, after a write whose fate was unclear.
// Seeing its own token proves nothing to the owner: only a write that was
// acknowledged permits a send.
type Confirm struct {
	Owner op.Token
}

func (e Confirm) apply(s state) error {
	if s.Owner != e.Owner || !s.owned() || s.Notes.CancelAsked || s.Review == op.Conflict {
		return op.ErrRefused
	}
	return nil
}
