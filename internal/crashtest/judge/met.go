package judge

import (
	"net/http"
	"slices"

	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/operation"
)

// The situations that a run is there to test. One that it never met fails it.
const (
	CallerRepeated   Finding = "a caller repeated a call"
	OperatorRepeated Finding = "an operator's retry repeated a call"
	WokeLate         Finding = "a first send woke after its repeat"
	RepeatRefused    Finding = "a repeat got a 401"
	CancelledBetween Finding = "a cancel came between a lost call and its caller's retry"
	WindowEnded      Finding = "a caller asked again after the provider had forgotten its charge"
	QueuedAgain      Finding = "a submitted operation was queued again after its attempt was closed"
	PagePaid         Finding = "a hosted page was paid"
	HoldCaptured     Finding = "a hold was captured"

	RecordLost Finding = "paid, and missing from the backup"
	QueuedPaid Finding = "paid, and still queued in the backup"
	NewKeyPaid Finding = "a new key was paid after the restore"
)

// Met lists the situations of a run without a restore.
func Met() []Finding {
	return []Finding{CallerRepeated, OperatorRepeated, WokeLate, RepeatRefused, CancelledBetween, WindowEnded, QueuedAgain, PagePaid, HoldCaptured}
}

// MetInRestores lists those of a run with one.
func MetInRestores() []Finding { return []Finding{RecordLost, QueuedPaid, NewKeyPaid} }

func (c *Case) met() (findings []Finding) {
	repeat := func(fits func(a, b send) bool) bool {
		return c.anyPair(func(a, b send) bool { return c.repeats(a, b) && fits(a, b) })
	}
	paidBefore := c.anyCall(func(s send) bool { return s.line.Moved > 0 && s.Acted() && s.At.Before(c.RestoredAt) })
	calledBefore := c.anyCall(func(s send) bool { return s.At.Before(c.RestoredAt) })
	for finding, found := range map[Finding]bool{
		CallerRepeated:   repeat(func(_, b send) bool { return !b.Background }),
		OperatorRepeated: len(c.backgroundRepeats()) > 0,
		WokeLate:         repeat(func(a, b send) bool { return b.Acted() && a.ActedAt.After(b.ActedAt) }),
		RepeatRefused:    repeat(func(_, b send) bool { return b.Status == http.StatusUnauthorized }),
		CancelledBetween: c.Script == plan.CancelBetween && told(c.Cancels, plan.CancelStored),
		WindowEnded: c.Script == plan.WindowEnds && c.moved() > 0 &&
			c.anyCall(func(s send) bool { return c.LastAsked.After(s.At.Add(plan.Window)) }),
		QueuedAgain: c.Way == plan.InTx && len(c.Retries) == 0 && c.moved() > 0 &&
			slices.ContainsFunc(c.Lines, func(line *plan.Line) bool { return !line.ClosedAt.IsZero() }),
		PagePaid:     c.Kind == plan.Page && c.moved() > 0,
		HoldCaptured: c.Kind == plan.Capture && c.moved() > 0,
		RecordLost:   paidBefore && c.InBackup == "",
		QueuedPaid:   paidBefore && c.InBackup == operation.StatusQueued,
		NewKeyPaid:   !c.RestoredAt.IsZero() && c.InBackup == "" && !calledBefore && c.moved() > 0,
	} {
		if found {
			findings = append(findings, finding)
		}
	}
	return findings
}
