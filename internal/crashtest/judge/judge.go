// Package judge holds the records, the application's rows and what callers were
// told against the providers' ledger. It does no I/O, and asks sekali
// for no rule, so that it cannot share a mistake with what it judges.
package judge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/operation"
)

// Case is all that is known of one payment.
type Case struct {
	plan.Payment
	Lines []*plan.Line
	// Record is that of the call, and Request the middleware's. Either can be nil.
	Record, Request *operation.Record
	// Effects are its rows in the application's table.
	Effects []plan.Outcome
	// Answers are those to the payment, and Cancels those to its cancel.
	Answers, Cancels []Told
	// LastAsked is when the payment was last asked for and answered.
	LastAsked time.Time
	// Retries are the times at which an operator asked for a retry.
	Retries []time.Time

	// RestoredAt is when the database went back to a backup, if it did. InBackup is
	// the status that the call's record then had, and is empty if it had none.
	RestoredAt time.Time
	InBackup   operation.Status
}

// Told is one answer to a caller.
type Told struct {
	Outcome plan.Outcome
	// Response is the status and the body.
	Response            string
	AskedAt, AnsweredAt time.Time
}

// Finding is a way in which a payment went wrong, or rightly did not finish.
type Finding string

// The broken promises.
const (
	SentTwice          Finding = "sent twice"
	BadRepeat          Finding = "repeated against a rule"
	SentAfterCancel    Finding = "sent after a cancel"
	ResentInBackground Finding = "repeated in the background"
	ChargedTwice       Finding = "charged twice"
	Misrecorded        Finding = "recorded differently from the ledger"
	Misinformed        Finding = "callers told something untrue"
	AnswerChanged      Finding = "answers that changed"
	RanTwice           Finding = "hooks or InTx handlers run twice"
	NeverRan           Finding = "hooks or InTx handlers never run"
	SubjectPaidTwice   Finding = "subjects paid twice"
	CancelLied         Finding = "nil cancels that moved money"
	Stranded           Finding = "records neither finished nor explained"
	Unanswered         Finding = "callers left without an answer or a reason"
)

// What is counted apart, because nobody could do better.
const (
	RightlyUnknown Finding = "unknown and flagged: the call never arrived, and nothing can prove it"
	CannotAsk      Finding = "unknown and flagged: there is no lookup, and no repeat is allowed"
	Interrupted    Finding = "unknown and flagged: a Once handler was interrupted"
	AwaitsRecheck  Finding = "a cancel waits for the recheck of a presumed no-effect"
	PageReplaced   Finding = "pending: a request for a hosted page came late, and ended the newer page"
	Mismatched     Finding = "flagged as a conflict: the provider took another amount"
)

// Broken lists the findings that fail a run.
func Broken() []Finding {
	return []Finding{
		SentTwice, BadRepeat, ResentInBackground, SentAfterCancel, ChargedTwice, Misrecorded, Misinformed, AnswerChanged, RanTwice, NeverRan,
		SubjectPaidTwice, CancelLied, Stranded, Unanswered,
	}
}

// Apart lists the others.
func Apart() []Finding {
	return []Finding{RightlyUnknown, CannotAsk, Interrupted, AwaitsRecheck, PageReplaced, Mismatched}
}

// Verdict has the cases for each finding.
type Verdict map[Finding][]*Case

// Judge returns the verdict on a run that has come to rest. Before that, only
// [Stranded] and [Unanswered] can be relied on, to say what is left.
func Judge(cases []*Case) Verdict {
	rivals := map[string][]*Case{}
	for _, c := range cases {
		if c.Subject != "" {
			rivals[c.Subject] = append(rivals[c.Subject], c)
		}
	}
	verdict := Verdict{}
	for _, c := range cases {
		others := slices.DeleteFunc(slices.Clone(rivals[c.Subject]), func(other *Case) bool { return other == c })
		standing := c.standing()
		twice, never := c.effects()
		for finding, found := range map[Finding]bool{
			SentTwice:          c.sentTwice(),
			BadRepeat:          c.badRepeat(),
			ResentInBackground: c.resentInBackground(),
			SentAfterCancel:    c.sentAfterCancel(),
			ChargedTwice:       c.moved() > 1,
			Misrecorded:        c.misrecorded(),
			Misinformed:        c.misinformed(others),
			AnswerChanged:      c.changed(c.Answers) || c.changed(c.Cancels),
			RanTwice:           twice,
			NeverRan:           never,
			SubjectPaidTwice: c.moved() > 0 &&
				slices.ContainsFunc(others, func(other *Case) bool { return other.moved() > 0 && other.Amount < c.Amount }),
			CancelLied: c.moved() > 0 && told(c.Cancels, plan.NothingMoved),
			Unanswered: standing == "" && (!Ended(c.Answers) || c.Cancel && !Ended(c.Cancels) || c.awaitsRetry()),
		} {
			if found {
				verdict[finding] = append(verdict[finding], c)
			}
		}
		if standing != "" {
			verdict[standing] = append(verdict[standing], c)
		}
		for _, finding := range c.met() {
			verdict[finding] = append(verdict[finding], c)
		}
	}
	return verdict
}

// Ended reports whether a caller was told anything that ends its tries.
func Ended(answers []Told) bool {
	return slices.ContainsFunc(answers, func(t Told) bool { return t.Outcome.Ends() })
}

func told(answers []Told, outcome plan.Outcome) bool {
	return slices.ContainsFunc(answers, func(t Told) bool { return t.Outcome == outcome })
}

// String tells the whole story, for someone who has to find the cause.
func (c *Case) String() string {
	const clock = "15:04:05.000"
	var story strings.Builder
	fmt.Fprintf(&story, "%+v\n  effects %q", c.Payment, c.Effects)
	if !c.RestoredAt.IsZero() {
		fmt.Fprintf(&story, "\n  restored %s to %q", c.RestoredAt.Format(clock), c.InBackup)
	}
	for _, at := range c.Retries[:min(3, len(c.Retries))] {
		fmt.Fprintf(&story, "\n  operator's retry %s", at.Format(clock))
	}
	for _, line := range c.Lines {
		fmt.Fprintf(&story, "\n  ledger %s: moved %d, closed %s", line.Reference, line.Moved, line.ClosedAt.Format(clock))
		for _, call := range line.Calls {
			fmt.Fprintf(&story, "\n    call %s: deadline %s, background %t, status %d, acted %s",
				call.At.Format(clock), call.Deadline.Format(clock), call.Background, call.Status, call.ActedAt.Format(clock))
		}
	}
	for _, r := range []*operation.Record{c.Record, c.Request} {
		if r != nil {
			notes, _ := json.Marshal(r.Notes) // They are stored as JSON.
			fmt.Fprintf(&story, "\n  record %s %s: %s, attempt %d, review %q, %s", r.Kind, r.Reference(), r.Status, r.Attempt, r.Review, notes)
		}
	}
	for _, t := range slices.Concat(c.Answers, c.Cancels) {
		fmt.Fprintf(&story, "\n  told %s: %s, %.300s", t.AskedAt.Format(clock), t.Outcome, strings.TrimSpace(t.Response))
	}
	return story.String()
}
