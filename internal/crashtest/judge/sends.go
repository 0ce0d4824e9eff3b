package judge

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

// send is a call together with the line of its reference.
type send struct {
	*plan.Call
	line *plan.Line
}

func (s send) failed() bool { return s.Status == http.StatusInternalServerError }

// began is no later than the write that allowed a REST call.
func (s send) began() time.Time { return s.Deadline.Add(-plan.Timeout) }

// turn is a time at which a REST call's sender had the right to send.
func (s send) turn() time.Time {
	if s.Deadline.Before(s.SentAt) {
		return s.Deadline
	}
	return s.SentAt
}

// sends returns the payment's calls under every reference, in the order of their
// sending. A stalled sender's can arrive after later ones.
func (c *Case) sends() (sends []send) {
	for _, line := range c.Lines {
		for _, call := range line.Calls {
			sends = append(sends, send{call, line})
		}
	}
	slices.SortStableFunc(sends, func(a, b send) int { return cmp.Or(a.turn().Compare(b.turn()), a.At.Compare(b.At)) })
	return sends
}

func (c *Case) anyCall(fits func(send) bool) bool { return slices.ContainsFunc(c.sends(), fits) }

// anyPair reports whether any two calls fit.
func (c *Case) anyPair(fits func(earlier, later send) bool) bool {
	sends := c.sends()
	for i, later := range sends {
		if slices.ContainsFunc(sends[:i], func(earlier send) bool { return fits(earlier, later) }) {
			return true
		}
	}
	return false
}

func (c *Case) acted() bool { return c.anyCall(send.Acted) }

func (c *Case) lastCallFailed() bool {
	sends := c.sends()
	return len(sends) > 0 && sends[len(sends)-1].failed()
}

// deadBefore reports whether call a was known to be unable to move money when b came.
func (c *Case) deadBefore(a, b send) bool {
	refused := a.Refused() && a.At.Before(b.At)
	closed := a.line != b.line && !a.line.ClosedAt.IsZero() && a.line.ClosedAt.Before(b.At)
	presumed := c.Kind == plan.Presuming && !a.Acted() && b.Deadline.After(a.Deadline.Add(plan.AbsentAfter))
	// After a restore, a call that left no trace at the provider has none anywhere.
	forgotten := !a.Acted() && a.At.Before(c.RestoredAt) && b.At.After(c.RestoredAt)
	return refused || closed || presumed || forgotten
}

// overlap reports two calls of which neither was known to be dead when the other came.
func (c *Case) overlap(a, b send) bool { return !c.deadBefore(a, b) && !c.deadBefore(b, a) }

// repeats reports whether b asks a provider that de-duplicates about a.
func (c *Case) repeats(a, b send) bool {
	return c.Kind.Window() > 0 && a.line == b.line && c.overlap(a, b)
}

// sentTwice reports two live calls that are no repeat. That is a fault even if the
// provider charged only once.
func (c *Case) sentTwice() bool {
	return c.anyPair(func(a, b send) bool { return c.overlap(a, b) && !c.repeats(a, b) })
}

// badRepeat reports a repeat with other bytes, beside a send that was still under way,
// or past the first half of the window.
func (c *Case) badRepeat() bool {
	return c.anyPair(func(a, b send) bool {
		early := b.At.Before(a.Ended) && b.At.Before(a.Deadline)
		late := b.Deadline.After(a.At.Add(c.Kind.Window() / 2))
		return c.repeats(a, b) && (!bytes.Equal(a.Request, b.Request) || early || late)
	})
}

// backgroundRepeats returns the repeats that no caller's request made.
func (c *Case) backgroundRepeats() (repeats []send) {
	sends := c.sends()
	for i, b := range sends {
		if b.Background && slices.ContainsFunc(sends[:i], func(a send) bool { return c.repeats(a, b) }) {
			repeats = append(repeats, b)
		}
	}
	return repeats
}

// resentInBackground reports a repeat with neither a caller nor an operator's retry of its own.
func (c *Case) resentInBackground() bool {
	for i, repeat := range c.backgroundRepeats() {
		if i >= len(c.Retries) || repeat.At.Before(c.Retries[i]) {
			return true
		}
	}
	return false
}

// sentAfterCancel reports a REST call that began after a cancel was known to be stored.
func (c *Case) sentAfterCancel() bool {
	return slices.ContainsFunc(c.Cancels, func(t Told) bool {
		stored := t.Outcome == plan.CancelStored || t.Outcome == plan.NothingMoved
		return stored && c.anyCall(func(s send) bool { return s.began().After(t.AnsweredAt) })
	})
}
