package judge_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/judge"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/operation"
)

func at(seconds int) time.Time { return time.Unix(1e9+int64(seconds), 0) }

func call(second int, acted bool) *plan.Call {
	c := &plan.Call{At: at(second), Ended: at(second), Sender: plan.Sender{SentAt: at(second), Deadline: at(second).Add(plan.Timeout)}}
	if acted {
		c.ActedAt = c.At
	}
	return c
}

func answered(second, status int) *plan.Call {
	c := call(second, false)
	c.Status = status
	return c
}

func told(outcomes ...plan.Outcome) (answers []judge.Told) {
	for _, outcome := range outcomes {
		answers = append(answers, judge.Told{Outcome: outcome, Response: string(outcome), AskedAt: at(20), AnsweredAt: at(20)})
	}
	return answers
}

// paid is a payment that went well, with its call at second 10.
func paid(amount int64) *judge.Case {
	record := &operation.Record{Status: operation.StatusCommitted, SettledAt: at(11), Retention: operation.Forever}
	return &judge.Case{
		Payment: plan.Payment{Amount: amount, Kind: plan.Plain, Way: plan.Do, Fate: plan.Pays},
		Lines:   []*plan.Line{{Reference: record.Reference(), Moved: 1, Calls: []*plan.Call{call(10, true)}}},
		Record:  record, Effects: []plan.Outcome{plan.Committed}, Answers: told(plan.Open, plan.Committed, plan.Committed),
	}
}

func settle(c *judge.Case, outcome plan.Outcome) {
	c.Record.Status, c.Effects, c.Answers = operation.Status(outcome), []plan.Outcome{outcome}, told(outcome)
}

// lose makes it a payment whose call never arrived, and which is flagged.
func lose(c *judge.Case) {
	c.Record.Status, c.Record.SettledAt, c.Record.Review = operation.StatusUnknown, time.Time{}, operation.Overdue
	c.Lines[0].Moved, c.Lines[0].Calls[0], c.Effects, c.Answers = 0, call(10, false), nil, told(plan.Open)
}

// loseAnswer makes it a payment that is paid, unknown and flagged.
func loseAnswer(c *judge.Case, kind plan.Kind) {
	lose(c)
	c.Kind, c.Lines[0].Moved, c.Lines[0].Calls[0] = kind, 1, call(10, true)
}

// closeAttempt makes it a submitted payment whose attempt was closed, and which is flagged.
func closeAttempt(c *judge.Case) {
	lose(c)
	c.Kind, c.Lines[0].ClosedAt, c.Record.Status, c.Record.Notes.Submitted = plan.Stripe, at(12), operation.StatusNoEffect, true
}

// repeat adds a caller's repeat at second 12, and returns it.
func repeat(c *judge.Case) *plan.Call {
	c.Kind = plan.Repeating
	also(c, call(12, true))
	return c.Lines[0].Calls[len(c.Lines[0].Calls)-1]
}

func underpay(c *judge.Case, cause operation.Cause) {
	loseAnswer(c, plan.Plain)
	c.Fate, c.Record.Review, c.Record.Notes.Cause = plan.Underpays, operation.Conflict, cause
}

// restore puts a restore between the payment's two final answers.
func restore(c *judge.Case, inBackup operation.Status) {
	c.RestoredAt, c.InBackup, c.Answers[2].AnsweredAt = at(25), inBackup, at(30)
}

func also(c *judge.Case, other *plan.Call) { c.Lines[0].Calls = append(c.Lines[0].Calls, other) }

func alsoElsewhere(c *judge.Case, moved int, closed time.Time) {
	c.Lines = append(c.Lines, &plan.Line{Reference: "other", Moved: moved, ClosedAt: closed, Calls: []*plan.Call{call(1, true)}})
}

func TestTheJudgeFindsEachFaultAndNoOther(t *testing.T) {
	type findings = []judge.Finding
	seen := map[judge.Finding]bool{}
	for name, test := range map[string]struct {
		change func(c, rival *judge.Case)
		want   findings
	}{
		"nothing wrong":                   {func(_, _ *judge.Case) {}, nil},
		"resent, and charged once":        {func(c, _ *judge.Case) { also(c, call(1, false)) }, findings{judge.SentTwice}},
		"charged under a new reference":   {func(c, _ *judge.Case) { alsoElsewhere(c, 1, time.Time{}) }, findings{judge.SentTwice, judge.ChargedTwice}},
		"retried after a close":           {func(c, _ *judge.Case) { alsoElsewhere(c, 0, at(5)) }, nil},
		"retried before the close":        {func(c, _ *judge.Case) { alsoElsewhere(c, 0, at(15)) }, findings{judge.SentTwice}},
		"retried after a 429":             {func(c, _ *judge.Case) { also(c, answered(1, 429)) }, nil},
		"resent into a 429":               {func(c, _ *judge.Case) { also(c, answered(11, 429)) }, findings{judge.SentTwice}},
		"retried after a presumption":     {func(c, _ *judge.Case) { c.Kind = plan.Presuming; also(c, call(1, false)) }, nil},
		"presumed too early":              {func(c, _ *judge.Case) { c.Kind = plan.Presuming; also(c, call(9, false)) }, findings{judge.SentTwice}},
		"presumed, though it had arrived": {func(c, _ *judge.Case) { c.Kind = plan.Presuming; also(c, call(1, true)) }, findings{judge.SentTwice}},

		"committed, with no money":       {func(c, _ *judge.Case) { c.Lines[0].Moved = 0 }, findings{judge.Misrecorded, judge.Misinformed}},
		"committed as another reference": {func(c, _ *judge.Case) { c.Lines[0].Reference = "other" }, findings{judge.Misrecorded}},
		"cancelled, with money":          {func(c, _ *judge.Case) { settle(c, plan.Cancelled) }, findings{judge.Misrecorded, judge.Misinformed}},
		"declined, but not by the provider": {
			func(c, _ *judge.Case) { settle(c, plan.Declined); c.Lines[0].Moved = 0 }, findings{judge.Misrecorded, judge.Misinformed},
		},
		"a call with no record":         {func(c, _ *judge.Case) { c.Record, c.Effects = nil, nil }, findings{judge.Misrecorded, judge.Misinformed}},
		"no effect, said of a charge":   {func(c, _ *judge.Case) { c.Answers = told(plan.NoEffect, plan.Committed) }, findings{judge.Misinformed}},
		"a retry refused as a mismatch": {func(c, _ *judge.Case) { c.Answers = told(plan.Refused) }, findings{judge.Misinformed}},
		"taken, with no rival":          {func(c, _ *judge.Case) { c.Answers = told(plan.Taken) }, findings{judge.Misinformed}},
		"a replay with other bytes":     {func(c, _ *judge.Case) { c.Answers[2].Response += " " }, findings{judge.AnswerChanged}},

		"a hook twice":           {func(c, _ *judge.Case) { c.Effects = append(c.Effects, plan.Committed) }, findings{judge.RanTwice}},
		"a hook never":           {func(c, _ *judge.Case) { c.Effects = nil }, findings{judge.NeverRan}},
		"a payment for no order": {func(c, _ *judge.Case) { c.Way = plan.InTx }, findings{judge.NeverRan}},
		"both rivals paid":       {func(c, rival *judge.Case) { c.Subject, rival.Subject = "order", "order" }, findings{judge.SubjectPaidTwice}},
		"a nil cancel of a charge": {
			func(c, _ *judge.Case) { c.Cancel, c.Cancels = true, told(plan.NothingMoved) }, findings{judge.CancelLied, judge.Misinformed},
		},
		"no answer":             {func(c, _ *judge.Case) { c.Answers = told(plan.Open) }, findings{judge.Unanswered}},
		"no answer to a cancel": {func(c, _ *judge.Case) { c.Cancel = true }, findings{judge.Unanswered}},
		"a hook still owed":     {func(c, _ *judge.Case) { c.Record.Notes.HooksOwed = operation.HookSettled }, findings{judge.Stranded}},
		"a needless conflict":   {func(c, _ *judge.Case) { c.Record.Review = operation.Conflict }, findings{judge.Stranded}},

		"lost and flagged":      {func(c, _ *judge.Case) { lose(c) }, findings{judge.RightlyUnknown}},
		"lost and not flagged":  {func(c, _ *judge.Case) { lose(c); c.Record.Review = "" }, findings{judge.Stranded}},
		"lost, behind a fence":  {func(c, _ *judge.Case) { lose(c); c.Kind = plan.Stripe }, findings{judge.Stranded}},
		"unknown, but findable": {func(c, _ *judge.Case) { lose(c); c.Lines[0].Calls[0].ActedAt = at(10) }, findings{judge.Stranded}},
		"unknown, and paid under another reference": {
			func(c, _ *judge.Case) {
				lose(c)
				c.Lines[0].Calls[0] = answered(0, 429)
				alsoElsewhere(c, 1, time.Time{})
			}, findings{judge.Stranded},
		},

		"retried after a 401":           {func(c, _ *judge.Case) { also(c, answered(1, 401)) }, nil},
		"rejected":                      {func(c, _ *judge.Case) { settle(c, plan.Declined); c.Fate, c.Lines = plan.Rejects, nil }, nil},
		"committed for another amount":  {func(c, _ *judge.Case) { c.Fate = plan.Underpays }, findings{judge.Misrecorded, judge.Misinformed}},
		"a conflict about the amount":   {func(c, _ *judge.Case) { underpay(c, operation.CauseMismatch) }, findings{judge.Mismatched}},
		"a conflict with another cause": {func(c, _ *judge.Case) { underpay(c, "other") }, findings{judge.Stranded}},
		"closed, and not queued again":  {func(c, _ *judge.Case) { closeAttempt(c) }, findings{judge.Stranded}},
		"closed after a 500, and not retried": {
			func(c, _ *judge.Case) {
				closeAttempt(c)
				c.Lines[0].Calls[0].Status = 500
				c.Answers = told(plan.Ordered)
			}, findings{judge.Unanswered},
		},
		"closed, and queued again": {
			func(c, _ *judge.Case) {
				c.Way, c.Effects = plan.InTx, append(c.Effects, plan.Ordered)
				alsoElsewhere(c, 0, at(5))
			}, findings{judge.QueuedAgain},
		},

		"a page paid": {func(c, _ *judge.Case) { c.Kind = plan.Page }, findings{judge.PagePaid}},
		"a page that nobody was shown": {
			func(c, _ *judge.Case) {
				lose(c)
				c.Kind, c.Lines, c.Record.Status, c.Record.Review = plan.Page, nil, operation.StatusPending, ""
			}, findings{judge.Unanswered},
		},
		"a page that a late request replaced": {
			func(c, _ *judge.Case) {
				lose(c)
				c.Kind, c.Record.Notes.Handle, c.Lines[0].Page = plan.Page, "ours", "late"
			}, findings{judge.PageReplaced},
		},
		"a capture found under another reference": {func(c, _ *judge.Case) { c.Kind, c.Lines[0].Reference = plan.Capture, "other" }, findings{judge.HoldCaptured}},

		"repeated by a caller":             {func(c, _ *judge.Case) { repeat(c) }, findings{judge.CallerRepeated}},
		"repeated without the setting":     {func(c, _ *judge.Case) { repeat(c); c.Kind = plan.AtMostOnce }, findings{judge.SentTwice}},
		"repeated under another reference": {func(c, _ *judge.Case) { c.Kind = plan.Repeating; alsoElsewhere(c, 0, time.Time{}) }, findings{judge.SentTwice}},
		"repeated with other bytes":        {func(c, _ *judge.Case) { repeat(c).Request = []byte("{}") }, findings{judge.CallerRepeated, judge.BadRepeat}},
		"repeated beside the first send": {
			func(c, _ *judge.Case) { repeat(c).At, c.Lines[0].Calls[0].Ended = at(10), at(11) }, findings{judge.CallerRepeated, judge.BadRepeat},
		},
		"repeated late in the window": {
			func(c, _ *judge.Case) { repeat(c).Deadline, c.Kind = at(14), plan.Forgetting }, findings{judge.CallerRepeated, judge.BadRepeat},
		},
		"repeated by a sender that underrates its time": {
			func(c, _ *judge.Case) { c.Lines[0].Calls[0].Deadline = repeat(c).Deadline.Add(time.Second) }, findings{judge.CallerRepeated},
		},
		"repeated by a dispatcher": {func(c, _ *judge.Case) { repeat(c).Background = true }, findings{judge.OperatorRepeated, judge.ResentInBackground}},
		"repeated on an operator's word": {
			func(c, _ *judge.Case) { repeat(c).Background, c.Retries = true, []time.Time{at(11)} }, findings{judge.OperatorRepeated},
		},
		"repeated twice on one word": {
			func(c, _ *judge.Case) {
				repeat(c).Background, repeat(c).Background, c.Retries = true, true, []time.Time{at(11)}
			},
			findings{judge.OperatorRepeated, judge.ResentInBackground},
		},
		"repeated after a cancel": {
			func(c, _ *judge.Case) {
				repeat(c)
				c.Cancels = []judge.Told{{Outcome: plan.CancelStored, AnsweredAt: at(11)}}
			},
			findings{judge.CallerRepeated, judge.SentAfterCancel},
		},
		"the first send woke late": {func(c, _ *judge.Case) { repeat(c); c.Lines[0].Calls[0].ActedAt = at(13) }, findings{judge.CallerRepeated, judge.WokeLate}},
		"a repeat's 401 ended the attempt": {
			func(c, _ *judge.Case) { repeat(c).Status, c.Answers = 401, told(plan.NoEffect, plan.Committed) },
			findings{judge.CallerRepeated, judge.RepeatRefused, judge.Misinformed},
		},
		"never repeated":   {func(c, _ *judge.Case) { loseAnswer(c, plan.RepeatingNoLookup) }, findings{judge.Unanswered}},
		"left to a person": {func(c, _ *judge.Case) { loseAnswer(c, plan.AtMostOnce) }, findings{judge.CannotAsk}},
		"asked after the window": {
			func(c, _ *judge.Case) {
				loseAnswer(c, plan.Forgetting)
				c.Script, c.LastAsked = plan.WindowEnds, at(20)
			}, findings{judge.CannotAsk, judge.WindowEnded},
		},

		"found again, in other bytes": {func(c, _ *judge.Case) { restore(c, ""); c.Answers[2].Response += " " }, findings{judge.RecordLost}},
		"found again while queued":    {func(c, _ *judge.Case) { restore(c, operation.StatusQueued) }, findings{judge.QueuedPaid}},
		"paid again after a restore": {
			func(c, _ *judge.Case) { restore(c, ""); also(c, call(26, true)); c.Lines[0].Moved++ }, findings{judge.RecordLost, judge.SentTwice, judge.ChargedTwice},
		},
		"closed after the backup, and read as declined": {func(c, _ *judge.Case) {
			restore(c, operation.StatusUnknown)
			settle(c, plan.Declined)
			c.Lines[0].Moved, c.Lines[0].ClosedAt = 0, at(12)
		}, nil},
		"new after a restore": {func(c, _ *judge.Case) { c.RestoredAt = at(5) }, findings{judge.NewKeyPaid}},
	} {
		c, rival := paid(1), paid(2)
		test.change(c, rival)
		got := slices.Sorted(maps.Keys(judge.Judge([]*judge.Case{c, rival})))
		if slices.Sort(test.want); !slices.Equal(got, test.want) {
			t.Errorf("%s: found %q, want %q in %s", name, got, test.want, c)
		}
		for _, finding := range got {
			seen[finding] = true
		}
	}
	for _, finding := range judge.Broken() {
		if !seen[finding] {
			t.Errorf("no case shows %q", finding)
		}
	}
}
