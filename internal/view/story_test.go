package view_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// life is an operation that the real rules move on.
type life struct {
	*testing.T
	record *operation.Record
	now    time.Time
	policy rules.Policy
}

func begin(t *testing.T, hooks operation.Hooks, first rules.Event) *life {
	claim := rules.Claim{Request: []byte(`1`), Retention: 72 * time.Hour, Hooks: hooks}
	l := &life{t, claim.Record(), operation.Origin(), rules.Policy{
		Timeout: 30 * time.Second, ReviewAfter: time.Hour, ReviewPendingAfter: 168 * time.Hour,
		MinBackoff: time.Minute, MaxBackoff: time.Minute, MaxAttempts: 1,
	}}
	return l.then(first)
}

func (l *life) then(events ...rules.Event) *life {
	l.Helper()
	var err error
	if l.record, err = rules.Apply(l.record, l.now, &l.policy, events...); err != nil {
		l.Fatal(err)
	}
	return l
}

func (l *life) wait(d time.Duration) *life { l.now = l.now.Add(d); return l }

func (l *life) hears(source operation.Source, verdict operation.Verdict, reason string) *life {
	l.Helper()
	return l.then(rules.Finding{Target: rules.TargetOf(l.record), Source: source, Verdict: verdict, Reason: reason, StartedAt: l.now})
}

// tells requires each text in the story. Its lists are in brackets, so that a text
// can say what one starts or ends with.
func (l *life) tells(texts ...string) *life {
	l.Helper()
	s := view.StoryOf(l.record, l.now)
	var timeline, work, when []string
	for _, e := range s.Timeline {
		timeline = append(timeline, fmt.Sprintf("%s:%s×%d", e.Source, e.Event, e.Times))
	}
	for _, next := range s.Next {
		if work, when = append(work, string(next.Work)), append(when, next.When); next.What == "" {
			l.Errorf("%s has no words", next.Work)
		}
	}
	story := fmt.Sprintf("%s\n%v\nnext %v %q\nhooks %v\n", s.Summary, timeline, work, when, s.Hooks)
	if s.LastError != nil {
		story += "last error: " + s.LastError.Reason
	} else {
		story += "no error"
	}
	for _, text := range texts {
		if !strings.Contains(story, text) {
			l.Fatalf("the story lacks %q:\n%s", text, story)
		}
	}
	return l
}

const call, lookup = operation.FromCall, operation.FromLookup

func TestAPlainCallHasAStoryThoughItHasNoHistory(t *testing.T) {
	begin(t, 0, rules.Start{Owner: 1}).tells("under way", `next [deadline] ["in 30s"]`).
		wait(time.Second).hears(call, operation.Succeeded, "").
		tells("took effect", "[engine:created×1 engine:attempt started×1 engine:settled as committed×1]", `next [expiry] ["in 3d"]`, "hooks []", "no error")
}

func TestACallPastItsDeadlineIsToldAsUnknown(t *testing.T) {
	begin(t, 0, rules.Start{Owner: 1}).wait(2*time.Minute).tells("may have taken effect", `next [lookup] ["due 1m30s ago"]`)
}

func TestALostAnswerIsToldUpToItsResolutionAndItsHook(t *testing.T) {
	l := begin(t, operation.HookSettled|operation.HookReview, rules.Start{Owner: 1}).hears(call, operation.Unknown, "timeout").
		tells("last error: timeout", "next [lookup]", "hooks [{OnSettled waiting } {OnReview waiting }]").
		hears(lookup, operation.Unknown, "503").hears(lookup, operation.Unknown, "503").
		wait(time.Hour).hears(lookup, operation.Absent, "not found").
		tells("last error: 503", "provider:lookup: unknown×2", "engine:flagged overdue", `next [review hook lookup] ["" "now"`, "{OnReview owed }")
	l.then(rules.Resolve{Resolution: operation.Resolution{Version: l.record.Version, Status: operation.StatusDeclined, Reason: "asked"}}).
		wait(time.Second).then(rules.HookFailed{Hook: operation.HookSettled, Reason: "no such order"}).
		tells("operator:resolved as declined×1 engine:settled as declined×1 hook:hook failed×1]", "{OnSettled failing no such order}", "next [hook]").
		then(rules.HookRan{Hook: operation.HookSettled}).tells("{OnSettled done }", "next [expiry]").
		then(rules.Hint{}).tells("next [lookup]").
		hears(lookup, operation.Succeeded, "").tells("recorded as declined, but the evidence conflicts", "next [review hook lookup]")
}

func TestAPresumptionIsToldWithItsRechecks(t *testing.T) {
	l := begin(t, 0, rules.Start{Owner: 1})
	l.policy.AbsentAfter = time.Second
	l.wait(time.Minute).hears(lookup, operation.Absent, "").tells("presumed", `next [retry recheck recheck] ["" "in 1h" "in 1d"]`).
		then(rules.Cancel{}).tells("no further call", "next [recheck recheck]")
}

func TestACancelIsToldWithWhoAskedForIt(t *testing.T) {
	queued := func() *life { return begin(t, 0, rules.Submit{Request: []byte(`1`)}) }
	queued().tells("[engine:created and queued×1]", `next [call check] ["now" "in 1h"]`).
		then(rules.Cancel{Reason: "the wrong file"}).tells("operator:cancel asked", "no call took effect")
	queued().then(rules.Start{Owner: 1}).hears(call, operation.NoEffect, "refused").tells("engine:cancel asked", "last error: refused")
	old := queued()
	old.policy.CancelAfter = time.Minute
	old.wait(time.Minute).then().tells("engine:cancel asked")

	pending := begin(t, 0, rules.Start{Owner: 1})
	pending.policy.Closes = true
	pending.hears(call, operation.Pending, "").tells("next [lookup]").then(rules.Cancel{}).tells("next [close]")
}

func TestARetryDoesNotMakeADirectCallLookQueuedFromTheStart(t *testing.T) {
	begin(t, 0, rules.Start{Owner: 1}).hears(call, operation.NoEffect, "refused").then(rules.Retry{Reason: "it is up again"}).
		tells("[engine:created×1 ", "operator:retry asked", "next [call")
}
