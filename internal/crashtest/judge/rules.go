package judge

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/operation"
)

func (c *Case) moved() (times int) {
	for _, line := range c.Lines {
		times += line.Moved
	}
	return times
}

// agrees reports whether the ledger bears out a status. An unresolved one claims nothing.
func (c *Case) agrees(status operation.Status) bool {
	switch status {
	case operation.StatusCommitted:
		return c.moved() > 0 && c.Fate != plan.Underpays
	case operation.StatusDeclined:
		return c.moved() == 0 && (c.Fate == plan.Declines && c.acted() || c.Fate == plan.Rejects || c.closedSinceBackup())
	case operation.StatusCancelled, operation.StatusNoEffect, operation.StatusQueued, operation.StatusPreparing:
		return c.moved() == 0
	default:
		return true
	}
}

// closedSinceBackup reports an attempt that was open in the backup, and that sekali then
// closed. The provider shows that as it shows a decline.
func (c *Case) closedSinceBackup() bool {
	return c.InBackup.Unresolved() && slices.ContainsFunc(c.Lines, func(line *plan.Line) bool {
		return !line.ClosedAt.IsZero() && line.ClosedAt.Before(c.RestoredAt)
	})
}

func (c *Case) misrecorded() bool {
	switch r := c.Record; {
	case c.Way == plan.Once:
		return c.acted() && (c.Request == nil || c.Request.Status == operation.StatusNoEffect)
	case r == nil:
		return len(c.Lines) > 0
	case r.Status == operation.StatusCommitted:
		// A capture is looked up by its hold, and so is found under any of its references.
		own := func(line *plan.Line) bool {
			return line.Moved > 0 && (line.Reference == r.Reference() || c.Kind == plan.Capture)
		}
		return !c.agrees(r.Status) || !slices.ContainsFunc(c.Lines, own)
	default:
		return !c.agrees(r.Status)
	}
}

func (c *Case) is(status operation.Status) bool { return c.Record != nil && c.Record.Status == status }

func (c *Case) misinformed(rivals []*Case) bool {
	return slices.ContainsFunc(slices.Concat(c.Answers, c.Cancels), func(t Told) bool {
		switch status := operation.Status(t.Outcome); t.Outcome {
		case plan.Committed, plan.Declined, plan.Cancelled:
			return !c.agrees(status) || c.Way != plan.Once && !c.is(status)
		case plan.Ordered:
			return c.Record == nil
		case plan.TooLate:
			return c.moved() == 0
		case plan.NothingMoved:
			return !c.is(operation.StatusCancelled) && !c.is(operation.StatusDeclined)
		case plan.NoEffect: // No call that had arrived by then may have moved money, even later.
			return c.anyCall(func(s send) bool { return s.line.Moved > 0 && s.Acted() && s.At.Before(t.AskedAt) })
		case plan.Taken:
			return !slices.ContainsFunc(rivals, func(rival *Case) bool { return rival.Record != nil })
		default:
			return t.Outcome == plan.Refused
		}
	})
}

// changed reports two final answers that differ in any byte. Across a restore, which
// loses the bytes, it reports two that differ in their outcome.
func (c *Case) changed(answers []Told) bool {
	final := slices.DeleteFunc(slices.Clone(answers), func(t Told) bool { return !t.Outcome.Ends() || t.Outcome == plan.Taken })
	first := map[bool]string{}
	return slices.ContainsFunc(final, func(t Told) bool {
		restored := t.AnsweredAt.After(c.RestoredAt)
		first[restored] = cmp.Or(first[restored], t.Response)
		return t.Outcome != final[0].Outcome || t.Response != first[restored]
	})
}

// effects compares the application's rows with those that the records call for.
func (c *Case) effects() (extra, missing bool) {
	want := map[plan.Outcome]int{}
	if r := c.Record; r != nil && !r.SettledAt.IsZero() && !r.Notes.Tombstone {
		want[plan.Outcome(r.Status)]++
	}
	if c.Way == plan.InTx && c.Record != nil {
		want[plan.Ordered]++
	}
	for _, effect := range c.Effects {
		want[effect]--
	}
	for _, short := range want {
		extra, missing = extra || short < 0, missing || short > 0
	}
	return extra, missing
}

// standing says why a payment's records are not finished. It is empty if they are,
// or if the next step is a caller's or an operator's retry.
func (c *Case) standing() Finding {
	if r := c.Request; r != nil {
		switch {
		case c.Way == plan.Once && r.Status == operation.StatusUnknown && r.Review == operation.Overdue:
			return Interrupted
		case r.Review != "" || r.Status != operation.StatusCommitted && r.Status != operation.StatusNoEffect:
			return Stranded
		}
	}
	r := c.Record
	if r == nil {
		return ""
	}
	switch flagged := r.Review == operation.Overdue; {
	case r.Notes.HooksOwed != 0:
	case r.Review == operation.Conflict:
		if c.Fate == plan.Underpays && c.moved() > 0 && r.Notes.Cause == operation.CauseMismatch {
			return Mismatched
		}
	case r.Status.Unresolved() && c.pageReplaced():
		return PageReplaced
	case r.Status == operation.StatusUnknown:
		if flagged {
			return c.whyUnknown()
		}
	case r.Status == operation.StatusNoEffect && r.Notes.CancelAsked:
		if c.presumed() && !r.CheckAt.IsZero() {
			return AwaitsRecheck
		}
	case r.Status == operation.StatusNoEffect && r.Notes.Submitted:
		// A dispatcher has to try again by itself, except after these.
		if flagged && (c.Kind == plan.Presuming || c.lastCallFailed()) {
			return ""
		}
	case flagged:
	case r.Status == operation.StatusPending && c.Kind == plan.Page && !c.acted() && !r.Notes.CancelAsked:
		return "" // Its caller has yet to ask for the page.
	case r.Status == operation.StatusDeclined && c.Cancel && c.presumed():
		return AwaitsRecheck
	case r.Status == operation.StatusNoEffect, !r.SettledAt.IsZero():
		return ""
	}
	return Stranded
}

// whyUnknown is the standing of a record that is unknown and flagged.
func (c *Case) whyUnknown() Finding {
	findable := c.anyCall(func(s send) bool { return s.Acted() && (s.line.Moved > 0 || s.line.Reference == c.Record.Reference()) })
	switch {
	case c.Kind.HasLookup() && findable, c.Kind.Closes(), c.Kind == plan.Presuming:
		return Stranded
	case c.mayRepeat():
		return ""
	case c.Kind.HasLookup():
		return RightlyUnknown
	}
	return CannotAsk
}

// pageReplaced reports an unused page whose reference has a newer one at the provider.
func (c *Case) pageReplaced() bool {
	r := c.Record
	return r.Notes.Handle != "" && !c.acted() && slices.ContainsFunc(c.Lines, func(line *plan.Line) bool {
		return line.Reference == r.Reference() && !strings.Contains(r.Notes.Handle, line.Page)
	})
}

// presumed reports a recheck that is owed for a call which may rightly be presumed lost.
func (c *Case) presumed() bool {
	unlisted := c.anyCall(func(s send) bool { return s.Status == http.StatusUnauthorized })
	return len(c.Record.Notes.Rechecks) > 0 && (c.Kind == plan.Presuming || unlisted)
}

// mayRepeat reports an unknown call that can be repeated for as long as the run lasts.
func (c *Case) mayRepeat() bool {
	return c.is(operation.StatusUnknown) && c.Kind.Window() > plan.Window && !c.Record.Notes.CancelAsked
}

// CallerCanRepeat reports whether the payment has to finish without an operator.
func (c *Case) CallerCanRepeat() bool {
	return c.mayRepeat() && c.Record.Review != operation.Conflict && !c.Way.Submits() && !c.anyCall(send.failed)
}

// awaitsRetry reports a record that asking again will finish, whatever the client was told.
func (c *Case) awaitsRetry() bool {
	return c.mayRepeat() || c.is(operation.StatusNoEffect) && c.Record.Notes.Submitted
}
