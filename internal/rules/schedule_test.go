package rules_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func jittered(t *testing.T, got, full time.Duration) {
	t.Helper()
	if got > full || got < full*3/4 {
		t.Fatalf("wait = %v, want %v less at most a quarter", got, full)
	}
}

func TestChecksBackOffFromASecondToAnHour(t *testing.T) {
	s := lost(t, func(s *story) { s.policy.ReviewAfter = 365 * day })
	want := time.Second
	for range 100 {
		s.reconcile(op.Unknown)
		jittered(t, s.CheckAt.Sub(s.now), want)
		want = min(2*want, time.Hour)
	}
}

func TestOperationsThatFailTogetherAreNotCheckedTogether(t *testing.T) {
	times := map[time.Time]bool{}
	for i := range 100 {
		s := lost(t, func(s *story) { s.claim.ID = installation.ID(key.Child(strconv.Itoa(i))) })
		jittered(t, s.CheckAt.Sub(epoch), time.Second)
		times[s.CheckAt] = true
	}
	if len(times) < 90 {
		t.Errorf("100 checks fall on %d times", len(times))
	}
}

func TestChecksWaitAsLongAsTheProviderAsksUpToTheLongestBackoff(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, day: time.Hour} {
		s := started(t)
		f := s.finding(op.FromCall, op.Pending)
		f.RetryAfter = asked
		equal(t, "wait after a call", s.do(f).CheckAt.Sub(s.now), want)
		f.Source, f.Verdict, f.StartedAt = op.FromLookup, op.Unknown, s.now
		equal(t, "wait after a lookup", s.do(f).CheckAt.Sub(s.now), want)
	}
}

func TestAFlaggedRecordIsCheckedMoreSlowly(t *testing.T) {
	plain, flagged := lost(t).lookup(op.Unknown), lost(t).do(rules.Undecodable{})
	if flagged.CheckAt.Sub(epoch) < 2*plain.CheckAt.Sub(epoch) {
		t.Errorf("flagged is checked at %v, plain at %v", flagged.CheckAt, plain.CheckAt)
	}
}

func TestLateWorkIsOverdueForAnyReconciler(t *testing.T) {
	reviewTimes := &rules.Policy{ReviewAfter: time.Hour, ReviewPendingAfter: 7 * day}
	for name, c := range map[string]struct {
		s     *story
		after time.Duration
	}{
		"queued":  {submitted(t), time.Hour},
		"unknown": {lost(t), time.Hour},
		"pending": {started(t).call(op.Pending), 7 * day},
		"hook":    {started(t, hooked).call(op.Succeeded), time.Hour},
		"recheck": {presumed(t), 2 * time.Hour},
		"hint":    {started(t).call(op.Succeeded).do(rules.Hint{}), time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.s
			s.t = t
			equal(t, "flagged early", rules.FlagOverdue(s.Record, s.now.Add(c.after-instant), reviewTimes), nil)
			flagged := rules.FlagOverdue(s.Record, s.now.Add(c.after), reviewTimes)
			if flagged == nil || flagged.Review != op.Overdue || flagged.Status != s.Status || flagged.Version != s.Version+1 {
				t.Fatalf("flagged = %+v", flagged)
			}
			equal(t, "flagged twice", rules.FlagOverdue(flagged, s.now.Add(c.after), reviewTimes), nil)
			s.after(c.after - instant).tick().flagged("").after(instant).tick().flagged(op.Overdue)
		})
	}
}

func TestAQueuedRecordIsDueWhenItBecomesOverdue(t *testing.T) {
	equal(t, "flagged at", submitted(t).reconcile(op.Unknown).flagged(op.Overdue).now, epoch.Add(time.Hour))
}

func TestProgressClearsOverdue(t *testing.T) {
	late := func() *story { return lost(t).after(time.Hour).lookup(op.Unknown).flagged(op.Overdue) }
	late().reconcile(op.Absent).flagged(op.Overdue)
	late().reconcile(op.Pending).flagged("")
	late().reconcile(op.Succeeded).flagged("")
	late().close(op.Closed).flagged("").after(day).start().flagged("")
}

func TestAnOverdueFlagNamesWhatIsLateNow(t *testing.T) {
	s := submitted(t).start().status(500, op.Unknown).after(time.Hour).tick().because(op.CauseUnresolved).close(op.Closed).flagged(op.Overdue)
	if !strings.Contains(s.Notes.ReviewReason, "retry it or cancel it") {
		t.Errorf("reason = %q", s.Notes.ReviewReason)
	}
}

func TestRetentionCountsFromSettlement(t *testing.T) {
	s := lost(t, retains(day)).after(30 * day).tick()
	equal(t, "expired while unknown", s.Expired(s.now), false)
	s.lookup(op.Succeeded)
	equal(t, "expired early", s.Expired(s.now.Add(day-instant)), false)
	equal(t, "expired", s.Expired(s.now.Add(day)), true)

	equal(t, "no-effect", started(t).after(time.Second).call(op.NoEffect).ExpiresAt, epoch.Add(time.Second+retention))
	equal(t, "forever", started(t, forever).call(op.Succeeded).ExpiresAt, never)
}

func TestNothingActiveExpires(t *testing.T) {
	for name, s := range map[string]*story{
		"queued":  submitted(t),
		"pending": started(t).call(op.Pending),
		"flagged": started(t).call(op.Succeeded).lookup(op.Declined),
		"hook":    started(t, hooked).call(op.Succeeded),
		"recheck": presumed(t).retry().call(op.Succeeded),
		"hint":    started(t).call(op.Succeeded).do(rules.Hint{}),
	} {
		equal(t, name, s.ExpiresAt, never)
	}
}
