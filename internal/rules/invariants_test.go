package rules_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sekali-go/sekali/internal/notes"
	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// TestMain seeds the property tests. The command line overrides these flags.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestInvariantsHoldThroughAnyEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWalk(t)
		for range 50 {
			w.step(w.events()...)
		}
	})
}

func TestAReconcilerNeverSpins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWalk(t)
		for range 50 {
			_ = w.try(w.events()...) // A refusal leaves the record as it was.

			s := *w.story
			if s.CheckAt.IsZero() {
				continue
			}
			// A record may be due for several things at once, but each pass does one.
			answer := pick(t, op.Unknown, op.Absent, op.Pending, op.Declined, op.Succeeded)
			s.reconcile(answer)
			for passes := 0; !s.CheckAt.IsZero() && !s.CheckAt.After(s.now); passes++ {
				if passes == 4 {
					t.Fatalf("still due after lookups that say %s: %+v", answer, s.Record)
				}
				s.reconcile(answer)
			}
		}
	})
}

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "pick") }

// walk is a story of random events.
type walk struct {
	*story
	rt *rapid.T
	// made are the findings so far, any of which may arrive late or twice.
	made []rules.Finding
}

func newWalk(t *rapid.T) *walk {
	var options []option
	for _, o := range []option{prepares, closes, presumes, presumes, hooked, reviewed, retains(time.Minute), exclusive, resends, rechecks} {
		if pick(t, false, true) {
			options = append(options, o)
		}
	}
	w := &walk{story: claimed(t, append(options, cancelAfter(pick(t, 0, 0, 0, time.Hour, 30*day)))...), rt: t}
	w.do(pick[rules.Event](t, w.attempt(), rules.Submit{Request: request}, w.attempt(), w.attempt(), rules.Cancel{}))
	if stored := w.notes(); strings.Contains(stored, "1970-") {
		t.Fatalf("a new record has a time in its notes, which no store moves: %s", stored)
	}
	w.checkRecord()
	return w
}

func (w *walk) events() []rules.Event {
	t := w.rt
	w.after(pick(t, 0, instant, time.Second, time.Second, timeout, timeout+absentAfter+instant, time.Hour, day, 8*day))
	var event rules.Event
	switch pick(t, "absent", "start", "unclear", "finding", "finding", "late", "time", "prepared", "resolve", "repeat", "other") {
	case "absent":
		event = w.finding(op.FromLookup, op.Absent)
	case "start":
		found, start := w.finding(op.FromLookup, op.Absent), w.attempt()
		start.After, start.Background = pick(t, &found, &found, nil), pick(t, false, false, true)
		event = start
	case "repeat":
		repeat := w.repeating()
		repeat.Background = pick(t, false, true)
		event = pick[rules.Event](t, repeat, repeat, rules.Retry{Reason: "why not"})
	case "unclear":
		return []rules.Event{w.finding(op.FromCall, op.Unknown), w.draw(op.FromLookup)}
	case "finding":
		event = w.draw(pick(t, sources...))
	case "late":
		w.draw(pick(t, sources...))
		event = pick(t, w.made...)
	case "time":
		return nil
	case "prepared":
		event = rules.Prepared{Owner: w.Owner, Handle: pick(t, "h", "\xff")}
	case "resolve":
		event = w.resolution(pick(t, op.StatusNoEffect, op.StatusCommitted, op.StatusDeclined, op.StatusCancelled), pick(t, verdicts...))
	default:
		hook := pick(t, op.HookSettled, op.HookReview)
		event = pick[rules.Event](t, rules.Hint{}, rules.Cancel{}, rules.Submit{Request: request}, rules.Confirm{Owner: w.Owner},
			rules.HookRan{Hook: hook}, rules.HookFailed{Hook: hook, Reason: "\xff"}, rules.Undecodable{})
	}
	return []rules.Event{event}
}

// draw returns a finding. Most leave the record open, so that walks go far.
func (w *walk) draw(source op.Source) rules.Finding {
	t := w.rt
	f := w.finding(source, pick(t, append([]op.Verdict{op.Absent, op.NoEffect, op.Closed, op.Unknown}, verdicts...)...))
	if source == op.FromLookup {
		f.Target, _ = rules.LookupTarget(w.Record, w.now)
		f.Mismatch = pick(t, "", "", "", "", "amount")
	}
	f.ProviderID, f.Reason = pick(t, "", "ch_1", "ch_2"), pick(t, "", "busy\xff\n")
	f.HTTPStatus, f.StatusOnly, f.Hold = pick(t, 0, 0, 0, 400, 429, 500, 503), pick(t, false, false, true), pick(t, false, false, true)
	f.Returned, f.Repeat = pick(t, false, true), w.Notes.Repeat.Count > 0
	f.RetryAfter = pick(t, 0, 0, time.Minute+time.Nanosecond)
	w.made = append(w.made, f)
	return f
}

func (w *walk) notes() string {
	stored, err := notes.Encode(&w.Notes)
	matches(w.t, err, nil)
	return string(stored)
}

func (w *walk) require(ok bool, broken string) {
	w.t.Helper()
	if !ok {
		w.t.Fatalf("%s at %v: %+v", broken, w.now, w.Record)
	}
}

func (w *walk) step(events ...rules.Event) {
	before := w.Record
	snapshot := *before
	snapshot.Request, snapshot.Result = slices.Clone(before.Request), slices.Clone(before.Result)
	snapshot.Notes.History, snapshot.Notes.Rechecks = slices.Clone(before.Notes.History), slices.Clone(before.Notes.Rechecks)

	rules.Next(w.Record, w.now, &w.policy)
	err := w.try(events...)
	w.require(reflect.DeepEqual(*before, snapshot), "the input was changed")
	if err == nil {
		w.checkChange(before, events)
		w.checkRecord()
	}
}

func (w *walk) checkChange(before *op.Record, events []rules.Event) {
	var evidence, refused bool
	for _, event := range events {
		switch e := event.(type) {
		case rules.Resolve:
			return
		case rules.Finding:
			evidence = evidence || e.Target.Attempt == before.Attempt && w.canEnd(e, before)
			refused = refused || e.Source == op.FromCall && e.Verdict == op.NoEffect
		}
	}
	answer := func(r *op.Record) string {
		return fmt.Sprint(r.Status, string(r.Result), r.ProviderID, r.SettledAt, r.Reference(), rules.Answer(r, w.now))
	}
	sent := before.Status.State() == op.StateCallingExternal

	w.require(w.Version == before.Version+1, "the version did not rise by one")
	w.require(!before.Status.Settled() || answer(w.Record) == answer(before), "a settled answer changed")
	w.require(!sent || evidence || w.Status.State() == op.StateCallingExternal, "a call ended without evidence")
	w.require(before.Review != op.Conflict || w.Review == op.Conflict ||
		before.Notes.Cause == op.CauseMissing || before.Notes.Cause == op.CausePendingAgain, "a conflict cleared itself")
	w.require(before.ReversedAt.IsZero() || w.ReversedAt.Equal(before.ReversedAt), "a reversal was undone")
	w.require(!sent || !refused || before.Notes.Repeat.Count == 0 || w.Status.State() == op.StateCallingExternal, "a refusal ended a repeated call")
	if w.Attempt == before.Attempt && w.Owner != before.Owner {
		n := before.Notes
		w.require(w.policy.ResendWithin > 0 && !n.CancelAsked && n.VisibleAt.IsZero() && before.Review != op.Conflict, "a barred repeat was written")
	}
	w.require(w.Reference() == before.Reference() || w.Attempt > before.Attempt && !before.Notes.Presumed, "the reference changed")
	if w.Attempt > before.Attempt {
		w.require(!sent && !before.Notes.CancelAsked && before.Review != op.Conflict, "a barred attempt started")
	}
}

// canEnd reports whether f is evidence that can end the call that r holds.
func (w *walk) canEnd(f rules.Finding, r *op.Record) bool {
	switch fmt.Sprintf("%s:%s", f.Source, f.Verdict) {
	case "call:succeeded", "cancel:succeeded", "call:declined", "lookup:declined", "call:no-effect", "cancel:closed",
		"call:rejected", "call:reversed", "lookup:reversed", "cancel:reversed":
		return true
	case "lookup:succeeded":
		return f.Mismatch == ""
	case "lookup:absent":
		turnedAway := r.Notes.CallStatus == 429 && !f.StartedAt.Before(r.Deadline)
		return r.Notes.HeldDecline != "" || r.Notes.HeldNoEffect || turnedAway ||
			w.policy.AbsentAfter > 0 && f.StartedAt.After(r.Deadline.Add(absentAfter)) && r.Status != op.StatusPending
	}
	// Any other lookup has no answer.
	held := r.Notes.HeldDecline == op.FromLookup || r.Notes.HeldNoEffect
	return f.Source == op.FromLookup && held && (r.Notes.CallStatus == 429 || r.Notes.CallStatus == 503)
}

func (w *walk) checkRecord() {
	n, flagged := w.Notes, w.Review != ""
	rechecks, hooks := len(n.Rechecks) > 0, n.HooksOwed != 0

	w.require(w.Status.State() != op.StateCallingExternal && !rechecks || !w.CheckAt.IsZero(), "a check is owed but never due")
	w.require(w.Status != op.StatusPreparing || !w.CheckAt.IsZero(), "a preparation is never due")
	w.require(w.Status != op.StatusQueued || !w.DispatchAt.IsZero() || w.Review == op.Conflict, "a queued call is never due")
	w.require(w.Status == op.StatusQueued || n.Repeat.Asked || w.DispatchAt.IsZero(), "a call that is not queued is due for dispatch")
	w.require(hooks == !w.HookAt.IsZero(), "a hook is owed but not due, or due but not owed")
	w.require(w.Status.Settled() || !n.CancelAsked || !w.CheckAt.IsZero() || flagged, "a cancel is stranded")
	w.require(w.Status != op.StatusNoEffect || !n.Submitted || !w.CheckAt.IsZero() || flagged, "a submitted call is stranded")

	owed := w.Status.Unresolved() || flagged || rechecks || hooks
	w.require(w.ExpiresAt.IsZero() || !owed && w.Retention != op.Forever, "an active record expires")
	w.require(!w.ExpiresAt.IsZero() || owed || !w.CheckAt.IsZero() || w.Retention == op.Forever, "an ended record never expires")

	mayHavePaid := w.Status.Unresolved() || w.Status == op.StatusCommitted || w.Review == op.Conflict || rechecks
	w.require(w.HoldsSubject == (n.Exclusive && mayHavePaid), "the subject is held wrongly")
	w.require(rules.CancelAnswer(w.Record, w.now) != nil || !mayHavePaid, "a cancel says that no money moved")
	w.require((rules.Answer(w.Record, w.now) == nil) == (w.Status == op.StatusCommitted), "the answer is nil without a commit")

	loaded, err := notes.Decode([]byte(w.notes()))
	matches(w.t, err, nil)
	w.require(reflect.DeepEqual(loaded, n), "the notes do not survive being stored")
	for _, t := range append(topLevelTimes(w.Record), &n.Since, &n.VisibleAt, &n.CheckedAt, &n.BackoffUntil, &n.HintedAt, &n.MissedAt, &n.Repeat.NotBefore) {
		w.require(t.Equal(t.Truncate(time.Microsecond)), "a time is finer than a store keeps")
	}
}
