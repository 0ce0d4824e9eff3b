package notes_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/notes"
	"github.com/sekali-go/sekali/operation"
)

func decode(t *testing.T, stored string) operation.Notes {
	t.Helper()
	n, err := notes.Decode([]byte(stored))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func encode(t *testing.T, n operation.Notes) string {
	t.Helper()
	stored, err := notes.Encode(&n)
	if err != nil {
		t.Fatal(err)
	}
	return string(stored)
}

func TestTheFirstReleasesHistoryGetsCodesAndKeepsItsBytes(t *testing.T) {
	for members, want := range map[string]operation.Entry{
		`"event":"deadline passed"`:                          {Event: operation.EventDeadlinePassed},
		`"event":"lookup: absent","repeats":2`:               {Event: operation.EventVerdict, Source: operation.FromLookup, Verdict: operation.Absent, Repeats: 2},
		`"event":"call: no-effect, for an earlier attempt"`:  {Event: operation.EventVerdict, Source: operation.FromCall, Verdict: operation.NoEffect, Earlier: true},
		`"event":"resolved as no-effect","reason":"a: b"`:    {Event: operation.EventResolved, Status: operation.StatusNoEffect, Reason: "a: b"},
		`"event":"flagged conflict"`:                         {Event: operation.EventFlagged, Review: operation.Conflict},
		`"event":"cancel asked","reason":"cancelled by age"`: {Event: operation.EventCancelledByAge},
		`"event":"cancel asked","reason":"order closed"`:     {Event: operation.EventCancelAsked, Reason: "order closed"},
		`"event":"lookup: something newer"`:                  {Event: "lookup: something newer"},
	} {
		stored := `{"history":[{"at":"2026-01-01T00:00:00Z",` + members + `}]}`
		n := decode(t, stored)
		if want.At = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC); n.History[0] != want {
			t.Errorf("%s was read as %+v", members, n.History[0])
		}
		if again := encode(t, n); again != stored {
			t.Errorf("%s was written as %s", stored, again)
		}
	}
}

func TestTheFirstReleasesSentencesGetCodes(t *testing.T) {
	for reason, want := range map[string]operation.Cause{
		"":                        "",
		"unresolved for too long": operation.CauseUnresolved,
		"the provider held the call, and now has no trace of it":          operation.CauseMissing,
		"the provider's record differs from the request: amount":          operation.CauseMismatch,
		"it is committed, but the provider says declined":                 operation.CauseContradicted,
		"its outcome is unknown, and cannot be looked up":                 operation.CauseNoLookup,
		"submitted, but the call had no effect: retry it or cancel it":    operation.CauseNoRetry,
		"the provider has another payment under its reference: payment-2": operation.CauseDuplicate,
	} {
		if got := decode(t, `{"review_reason":"`+reason+`"}`).Cause; got != want {
			t.Errorf("%q has the cause %q, want %q", reason, got, want)
		}
	}
	if got := decode(t, `{"cause":"reversed","review_reason":"unresolved for too long"}`).Cause; got != operation.CauseReversed {
		t.Errorf("a stored cause was read as %q", got)
	}
	if !decode(t, `{"reason":"resolved by an operator"}`).ByOperator || decode(t, `{"reason":"no funds"}`).ByOperator {
		t.Error("an operator's word is not told from a provider's")
	}
}

func TestANewerProgramsMembersAreCarriedThrough(t *testing.T) {
	n := decode(t, `{"checks":1,"later":{"a":[1]},"submitted":true}`)
	n.Checks++
	if got, want := encode(t, n), `{"submitted":true,"checks":2,"later":{"a":[1]}}`; got != want {
		t.Errorf("stored %s, want %s", got, want)
	}
	if n := decode(t, `{"checks":1}`); !reflect.DeepEqual(n, operation.Notes{Checks: 1}) {
		t.Errorf("read %#v", n)
	}
}

func TestWhoActedOutlivesAProgramThatDropsTheName(t *testing.T) {
	entry := operation.Entry{Event: operation.EventRetryAsked, Reason: "once more", By: "ayu"}
	text, err := notes.Encode(&operation.Notes{History: []operation.Entry{entry}})
	if err != nil {
		t.Fatal(err)
	}
	for stored, want := range map[string]operation.Entry{
		string(text): entry,
		strings.Replace(string(text), `,"by":"ayu"`, "", 1): {Event: entry.Event, Reason: "once more (by ayu)"},
	} {
		if got, err := notes.Decode([]byte(stored)); err != nil || got.History[0] != want {
			t.Errorf("%s gives %+v, %v", stored, got.History, err)
		}
	}
}
