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
	return &plan.Call{At: at(second), Deadline: at(second).Add(plan.Timeout), Acted: acted}
}

func told(outcomes ...plan.Outcome) (answers []judge.Told) {
	for _, outcome := range outcomes {
		answers = append(answers, judge.Told{Outcome: outcome, Response: string(outcome), AskedAt: at(20)})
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
	c.Lines[0].Moved, c.Lines[0].Calls[0].Acted, c.Effects, c.Answers = 0, false, nil, told(plan.Open)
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
		"retried after a 429":             {func(c, _ *judge.Case) { also(c, &plan.Call{At: at(1), Limited: true}) }, nil},
		"resent into a 429":               {func(c, _ *judge.Case) { also(c, &plan.Call{At: at(11), Limited: true}) }, findings{judge.SentTwice}},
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
		"unknown, but findable": {func(c, _ *judge.Case) { lose(c); c.Lines[0].Calls[0].Acted = true }, findings{judge.Stranded}},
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
