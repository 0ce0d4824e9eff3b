package rules_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func (s *story) redact() *story {
	s.t.Helper()
	next, err := rules.Redact(s.Record, s.now)
	if next == nil {
		s.t.Fatalf("%s was not redacted: %v", s.Status, err)
	}
	s.Record = next
	return s
}

func TestRedactLeavesWhatHasWorkToFinish(t *testing.T) {
	cancelled := func(s *story) *story { return s.do(rules.Cancel{}) }
	for reason, s := range map[string]*story{
		"it is queued":        submitted(t),
		"it is in-flight":     started(t),
		"it is unknown":       lost(t),
		"it is pending":       started(t).call(op.Pending),
		"cancel it first":     started(t).call(op.NoEffect),
		"owed a recheck, the": cancelled(presumed(t)),
		"owed a recheck":      presumed(t).retry().call(op.Succeeded),
		"flagged as conflict": started(t).call(op.Succeeded).lookup(op.Declined),
		"a hook":              started(t, hooked).call(op.Succeeded),
		"a lookup due":        started(t).call(op.Succeeded).do(rules.Hint{}),
	} {
		if next, err := rules.Redact(s.Record, s.now); next != nil || !errors.Is(err, op.ErrRefused) || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want a refusal with %q", err, reason)
		}
	}
}

// It also fails for a note with text that is added later, until Redact erases that too.
func TestRedactErasesEveryNoteWithTextAndKeepsTheRest(t *testing.T) {
	s := started(t, exclusive).call(op.NoEffect).start().call(op.Succeeded)
	s.Fingerprint[0] = 1
	notes := reflect.ValueOf(&s.Notes).Elem()
	for field, value := range notes.Fields() {
		if field.Type == reflect.TypeFor[string]() && field.Name != "ReviewReason" { // That goes with its flag.
			value.SetString("personal")
		}
	}
	before := *s.Record
	s.redact().holds(true)
	for field, value := range reflect.ValueOf(s.Notes).Fields() {
		equal(t, field.Name+" is left", value.Kind() == reflect.String && value.String() != "", false)
	}
	equal(t, "payload bytes", len(s.Request)+len(s.Result), 0)
	equal(t, "fingerprint", s.Fingerprint, op.Fingerprint{})
	equal(t, "history", len(s.remembers("redacted").Notes.History), 1)
	equal(t, "reference", s.Reference(), before.Reference())
	equal(t, "version", s.Version, before.Version+1)
	if again, err := rules.Redact(s.Record, s.now); again != nil || err != nil {
		t.Errorf("a second redaction gave %v, %v", again, err)
	}
}

func TestNothingBringsTextOrWorkBackToARedactedRecord(t *testing.T) {
	s := started(t).call(op.Declined).redact()
	expires := s.ExpiresAt
	late := s.finding(op.FromCall, op.Declined)
	late.Reason = "personal"
	stale := s.finding(op.FromLookup, op.Pending)
	s.after(time.Minute).do(late, stale, rules.Undecodable{}, rules.Hint{}, rules.Cancel{}).flagged("").result("").answers(op.ErrDeclined)
	equal(t, "check", s.CheckAt, never)
	equal(t, "expiry", s.ExpiresAt, expires)
	s.refuses(s.attempt(), op.ErrRefused).refuses(rules.Submit{Request: request}, op.ErrRefused)

	other := s.finding(op.FromLookup, op.Succeeded)
	other.Mismatch = "personal"
	s.do(other).flagged(op.Conflict).result("")
	for _, entry := range s.Notes.History {
		equal(t, "personal text in "+string(entry.Event), strings.Contains(entry.Reason+s.Notes.ReviewReason, "personal"), false)
	}
}

func TestAWebhookFlagsARedactedRecordOnlyForMoneyThatItLacks(t *testing.T) {
	s := started(t).call(op.NoEffect)
	earlier := s.Reference()
	s.start().call(op.Succeeded).redact()
	s.do(rules.Hint{Reference: s.Reference(), Handle: "h"}).flagged("")
	s.do(rules.Hint{Reference: earlier, Handle: "h"}).flagged(op.Conflict)
	equal(t, "rechecks", len(s.Notes.Rechecks), 0)

	s = started(t).call(op.Declined).redact()
	s.do(rules.Hint{Reference: s.Reference()}).flagged(op.Conflict)
}

func TestResolveOnARedactedRecordStoresNoResultAndFreesNoKey(t *testing.T) {
	bare := func(s *story, status op.Status) rules.Resolve {
		return rules.Resolve{Resolution: op.Resolution{Version: s.Version, Status: status, Reason: "the statement"}}
	}
	s := started(t).call(op.Declined).redact().after(time.Hour)
	s.refuses(s.resolution(op.StatusCommitted, op.Unknown), op.ErrRedacted).refuses(bare(s, op.StatusNoEffect), op.ErrRedacted)
	s.do(bare(s, op.StatusCommitted)).result("").answers(op.ErrCommitted).answers(op.ErrRedacted)
	equal(t, "history", len(s.redact().Notes.History), 1)

	s = started(t, hooked).call(op.Declined).do(rules.HookRan{Hook: op.HookSettled}).redact().after(time.Hour)
	s.refuses(bare(s, op.StatusCommitted), op.ErrRedacted).do(bare(s, op.StatusDeclined))
	equal(t, "hooks owed", s.Notes.HooksOwed, 0)
}
