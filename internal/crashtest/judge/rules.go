package judge

import (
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

// anyCall reports whether a call of the payment fits, under any reference.
func (c *Case) anyCall(fits func(*plan.Line, *plan.Call) bool) bool {
	return slices.ContainsFunc(c.Lines, func(line *plan.Line) bool {
		return slices.ContainsFunc(line.Calls, func(call *plan.Call) bool { return fits(line, call) })
	})
}

func (c *Case) acted() bool {
	return c.anyCall(func(_ *plan.Line, call *plan.Call) bool { return call.Acted })
}

// sentTwice reports two calls of which neither was known to be dead when the
// other came. That is a fault even if the provider charged only once.
func (c *Case) sentTwice() bool {
	deadBefore := func(line *plan.Line, call *plan.Call, otherLine *plan.Line, other *plan.Call) bool {
		limited := call.Limited && call.At.Before(other.At)
		closed := line != otherLine && !line.ClosedAt.IsZero() && line.ClosedAt.Before(other.At)
		presumed := c.Kind == plan.Presuming && !call.Acted && other.Deadline.After(call.Deadline.Add(plan.AbsentAfter))
		return limited || closed || presumed
	}
	return c.anyCall(func(aLine *plan.Line, a *plan.Call) bool {
		return c.anyCall(func(bLine *plan.Line, b *plan.Call) bool {
			return a != b && !deadBefore(aLine, a, bLine, b) && !deadBefore(bLine, b, aLine, a)
		})
	})
}

// agrees reports whether the ledger bears out a status. An unresolved one claims nothing.
func (c *Case) agrees(status operation.Status) bool {
	switch status {
	case operation.StatusCommitted:
		return c.moved() > 0
	case operation.StatusDeclined:
		return c.moved() == 0 && c.Fate == plan.Declines && c.acted()
	case operation.StatusCancelled, operation.StatusNoEffect, operation.StatusQueued, operation.StatusPreparing:
		return c.moved() == 0
	default:
		return true
	}
}

func (c *Case) misrecorded() bool {
	switch r := c.Record; {
	case c.Way == plan.Once:
		return c.acted() && (c.Request == nil || c.Request.Status == operation.StatusNoEffect)
	case r == nil:
		return len(c.Lines) > 0
	case r.Status == operation.StatusCommitted:
		return !slices.ContainsFunc(c.Lines, func(line *plan.Line) bool { return line.Moved > 0 && line.Reference == r.Reference() })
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
			return c.anyCall(func(line *plan.Line, call *plan.Call) bool {
				return line.Moved > 0 && call.Acted && call.At.Before(t.AskedAt)
			})
		case plan.Taken:
			return !slices.ContainsFunc(rivals, func(rival *Case) bool { return rival.Record != nil })
		default:
			return t.Outcome == plan.Refused
		}
	})
}

// changed reports two final answers that differ in any byte.
func changed(answers []Told) bool {
	final := slices.DeleteFunc(slices.Clone(answers), func(t Told) bool { return !t.Outcome.Ends() || t.Outcome == plan.Taken })
	return slices.ContainsFunc(final, func(t Told) bool { return t.Response != final[0].Response })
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
// or if the next step is a caller's.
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
	lagged := slices.ContainsFunc(c.Lines, func(line *plan.Line) bool { return line.Missed > 0 })
	switch flagged := r.Review == operation.Overdue; {
	case r.Notes.HooksOwed != 0:
		return Stranded
	case r.Review == operation.Conflict:
		if lagged && c.Fate == plan.Pends && strings.Contains(r.Notes.ReviewReason, "no trace") && r.Status != operation.StatusPending {
			return Doubted
		}
	case r.Status == operation.StatusUnknown && flagged && (c.Kind == plan.Plain || c.Kind == plan.Midtrans):
		if !c.anyCall(func(line *plan.Line, call *plan.Call) bool { return call.Acted && line.Reference == r.Reference() }) {
			return RightlyUnknown
		}
	case r.Status == operation.StatusNoEffect && r.Notes.CancelAsked:
		if c.Kind == plan.Presuming && len(r.Notes.Rechecks) > 0 && !r.CheckAt.IsZero() {
			return AwaitsRecheck
		}
	case r.Status == operation.StatusNoEffect && r.Notes.Submitted:
		if flagged {
			return NeedsRetry
		}
	case flagged:
	case r.Status == operation.StatusDeclined && c.Cancel && c.Kind == plan.Presuming && len(r.Notes.Rechecks) > 0:
		return AwaitsRecheck
	case r.Status == operation.StatusNoEffect, !r.SettledAt.IsZero():
		return ""
	}
	return Stranded
}
