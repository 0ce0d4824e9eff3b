package rules_test

import (
	"errors"
	"strings"
	"time"

	"github.com/sekali-go/sekali/internal/notes"
	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

const (
	timeout     = 30 * time.Second
	absentAfter = 10 * time.Minute
	day         = 24 * time.Hour
	retention   = 3 * day
	instant     = time.Microsecond
)

var (
	epoch        = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	installation = op.Installation{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	key          = op.Key{Scope: "shop", Name: "pay-1"}
	request      = []byte(`{"amount":500}`)
)

// testingT is what both *testing.T and *rapid.T can do.
type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
}

// story is one record and a clock, with the test in the part of the engine.
type story struct {
	*op.Record
	t      testingT
	now    time.Time
	policy rules.Policy
	claim  rules.Claim
	tokens op.Token
}

type option func(*story)

func prepares(s *story) { s.policy.Prepares = true }
func closes(s *story)   { s.policy.Closes = true }
func presumes(s *story) { s.policy.AbsentAfter = absentAfter }
func hooked(s *story)   { s.claim.Hooks |= op.HookSettled }
func reviewed(s *story) { s.claim.Hooks |= op.HookReview }
func forever(s *story)  { s.claim.Retention = op.Forever }
func exclusive(s *story) {
	s.claim.Subject, s.claim.Exclusive, s.claim.Retention = "order:42", true, op.Forever
}
func resends(s *story)   { s.policy.ResendWithin = day }
func noAbsent(s *story)  { s.policy.NoAbsent = true }
func noRequest(s *story) { s.claim.Request = nil }

func cancelAfter(d time.Duration) option { return func(s *story) { s.policy.CancelAfter = d } }
func retains(d time.Duration) option     { return func(s *story) { s.claim.Retention = d } }

// claimed returns a record that is not stored yet.
func claimed(t testingT, options ...option) *story {
	s := &story{
		t: t, now: epoch,
		policy: rules.Policy{
			Timeout: timeout, ReviewAfter: time.Hour, ReviewPendingAfter: 7 * day,
			MinBackoff: time.Second, MaxBackoff: time.Hour, MaxAttempts: 3,
		},
		claim: rules.Claim{ID: installation.ID(key), Key: key, Kind: "charge", Request: request, Retention: retention},
	}
	for _, o := range options {
		o(s)
	}
	s.Record = s.claim.Record()
	return s
}

func started(t testingT, options ...option) *story {
	t.Helper()
	return claimed(t, options...).start()
}

func submitted(t testingT, options ...option) *story {
	t.Helper()
	return claimed(t, options...).do(rules.Submit{Request: request})
}

// lost returns a call whose answer never came.
func lost(t testingT, options ...option) *story {
	t.Helper()
	return started(t, options...).call(op.Unknown)
}

// presumed returns a call that has just been presumed to have had no effect.
func presumed(t testingT, options ...option) *story {
	t.Helper()
	return lost(t, append(options, presumes)...).presume()
}

func (s *story) presume() *story {
	s.t.Helper()
	return s.at(s.Deadline.Add(absentAfter + instant)).lookup(op.Absent).is(op.StatusNoEffect)
}

// try applies the events, and stores the result if they are not refused.
func (s *story) try(events ...rules.Event) error {
	at := s.now
	if s.Version == 0 {
		at = op.Origin()
	}
	next, err := rules.Apply(s.Record, at, &s.policy, events...)
	if err != nil {
		return err
	}
	if s.Version == 0 {
		for _, t := range topLevelTimes(next) {
			if !t.IsZero() {
				*t = s.now.Add(t.Sub(at))
			}
		}
	}
	s.Record = next
	return nil
}

func topLevelTimes(r *op.Record) []*time.Time {
	return []*time.Time{&r.CreatedAt, &r.Deadline, &r.SettledAt, &r.ExpiresAt, &r.CheckAt, &r.DispatchAt, &r.HookAt}
}

func (s *story) do(events ...rules.Event) *story {
	s.t.Helper()
	if err := s.try(events...); err != nil {
		s.t.Fatalf("%s: %T refused: %v", s.Status, events[len(events)-1], err)
	}
	return s
}

func (s *story) refuses(event rules.Event, want error) *story {
	s.t.Helper()
	if err := s.try(event); !errors.Is(err, want) {
		s.t.Fatalf("%T gave %v, want %v", event, err, want)
	}
	return s
}

func (s *story) at(t time.Time) *story        { s.now = t; return s }
func (s *story) after(d time.Duration) *story { return s.at(s.now.Add(d)) }
func (s *story) tick() *story                 { s.t.Helper(); return s.do() }

func (s *story) attempt() rules.Start {
	s.tokens++
	return rules.Start{Owner: s.tokens, Request: request}
}

func (s *story) start() *story { s.t.Helper(); return s.do(s.attempt()) }

// retry starts an attempt after a lookup that found nothing.
func (s *story) retry() *story {
	s.t.Helper()
	found, start := s.finding(op.FromLookup, op.Absent), s.attempt()
	start.After = &found
	return s.do(found, start)
}

// finding returns a verdict on the latest call, from a step that starts now.
func (s *story) finding(source op.Source, verdict op.Verdict) rules.Finding {
	f := rules.Finding{Target: rules.TargetOf(s.Record), Source: source, Verdict: verdict}
	if source != op.FromCall {
		f.StartedAt = s.now
	}
	if verdict == op.Succeeded || verdict == op.Declined || verdict == op.Pending || verdict == op.Reversed {
		f.Result = []byte(`{"` + string(source) + `":"` + verdict.String() + `"}`)
	}
	return f
}

func (s *story) call(v op.Verdict) *story   { s.t.Helper(); return s.do(s.finding(op.FromCall, v)) }
func (s *story) lookup(v op.Verdict) *story { s.t.Helper(); return s.do(s.finding(op.FromLookup, v)) }
func (s *story) close(v op.Verdict) *story  { s.t.Helper(); return s.do(s.finding(op.FromCancel, v)) }

// reconcile waits until the record is due, and does what a reconciler does with
// a provider that answers v.
func (s *story) reconcile(v op.Verdict) *story {
	s.t.Helper()
	if s.CheckAt.IsZero() {
		s.t.Fatalf("%s: no check is due", s.Status)
	}
	if s.CheckAt.After(s.now) {
		s.now = s.CheckAt
	}
	if !rules.LookupDue(s.Record, s.now, &s.policy) {
		return s.tick()
	}
	f := s.finding(op.FromLookup, v)
	var ok bool
	if f.Target, ok = rules.LookupTarget(s.Record, s.now); !ok {
		s.t.Fatalf("%s: a lookup is due, but has no target", s.Status)
	}
	return s.do(f)
}

// resolution returns an operator's word, given after a lookup that says found.
func (s *story) resolution(status op.Status, found op.Verdict) rules.Resolve {
	e := rules.Resolve{
		Resolution: op.Resolution{Version: s.Version, Status: status, Reason: "the statement shows it", WithoutLookup: true},
		Lookup:     s.finding(op.FromLookup, found),
	}
	if status == op.StatusCommitted {
		e.Result = []byte(`{"by":"operator"}`)
	}
	return e
}

func (s *story) resolve(status op.Status, found op.Verdict) *story {
	s.t.Helper()
	return s.do(s.resolution(status, found))
}

func (s *story) is(want op.Status) *story {
	s.t.Helper()
	equal(s.t, "status", s.Status, want)
	return s
}

func (s *story) flagged(want op.Review) *story {
	s.t.Helper()
	equal(s.t, "review ("+s.Notes.ReviewReason+")", s.Review, want)
	return s
}

func (s *story) because(want op.Cause) *story {
	s.t.Helper()
	equal(s.t, "cause ("+s.Notes.ReviewReason+")", s.Notes.Cause, want)
	return s
}

// hears applies a verdict with the details that change gives it.
func (s *story) hears(source op.Source, v op.Verdict, change func(*rules.Finding)) *story {
	s.t.Helper()
	f := s.finding(source, v)
	change(&f)
	return s.do(f)
}

// status gives the call an answer that rests on an HTTP status alone.
func (s *story) status(code int, v op.Verdict) *story {
	s.t.Helper()
	return s.hears(op.FromCall, v, func(f *rules.Finding) { f.HTTPStatus, f.StatusOnly = code, v != op.Unknown })
}

func (s *story) answers(want error) *story {
	s.t.Helper()
	matches(s.t, rules.Answer(s.Record, s.now), want)
	return s
}

func (s *story) answersCancel(want error) *story {
	s.t.Helper()
	matches(s.t, rules.CancelAnswer(s.Record, s.now), want)
	return s
}

func (s *story) next(want rules.Action) *story {
	s.t.Helper()
	equal(s.t, "next step", rules.Next(s.Record, s.now, &s.policy), want)
	return s
}

func (s *story) holds(want bool) *story {
	s.t.Helper()
	equal(s.t, "holds its subject", s.HoldsSubject, want)
	return s
}

func (s *story) result(want string) *story {
	s.t.Helper()
	equal(s.t, "result", string(s.Result), want)
	return s
}

// remembers looks for an event as it is stored.
func (s *story) remembers(event string) *story {
	s.t.Helper()
	if stored, _ := notes.Encode(&s.Notes); !strings.Contains(string(stored), `"event":"`+event+`"`) {
		s.t.Fatalf("history lacks %q: %v", event, s.Notes.History)
	}
	return s
}

var never time.Time

func equal[T comparable](t testingT, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func matches(t testingT, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("error = %v, want %v", got, want)
	}
}
