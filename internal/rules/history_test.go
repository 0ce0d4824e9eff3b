package rules_test

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

func TestAFullHistoryKeepsItsStartAndItsEnd(t *testing.T) {
	s := lost(t)
	for i := range 200 {
		f := s.finding(op.FromLookup, op.Unknown)
		f.Reason = strconv.Itoa(i)
		s.do(f)
	}
	history := s.Notes.History
	equal(t, "entries", len(history), 32)
	equal(t, "first", history[0], op.Entry{At: epoch, Attempt: 1, Event: op.EventVerdict, Source: op.FromCall})
	equal(t, "last", history[31].Reason, "199")
}

func TestAnOperatorsWordOutlastsAnyNumberOfChecks(t *testing.T) {
	s := lost(t)
	s.now = s.Deadline
	checks := func() {
		for i := range 40 {
			f := s.finding(op.FromLookup, op.Unknown)
			f.Reason = strconv.Itoa(i)
			s.do(f)
		}
	}
	checks()
	s.do(rules.Resolve{Resolution: op.Resolution{Version: s.Version, Status: op.StatusNoEffect, Reason: "no trace", By: "ayu"}})
	s.do(rules.Retry{Reason: "once more", By: "budi"})
	s.do(rules.Cancel{Reason: "too late", By: "cici\n"})
	checks()
	var words []string
	for _, e := range s.Notes.History {
		if e.By != "" {
			words = append(words, e.By+":"+e.Reason)
		}
	}
	equal(t, "words", strings.Join(words, ", "), "ayu:no trace, budi:once more, cici :too late")
	equal(t, "entries", len(s.Notes.History), 32)
}

func TestRepeatsShareAnEntry(t *testing.T) {
	s := lost(t).reconcile(op.Absent).reconcile(op.Absent).reconcile(op.Absent)
	equal(t, "entries", len(s.Notes.History), 2)
	equal(t, "last", s.Notes.History[1], op.Entry{At: s.now, Attempt: 1, Event: op.EventVerdict, Source: op.FromLookup, Verdict: op.Absent, Repeats: 2})
}

func TestAReasonIsOneShortLine(t *testing.T) {
	equal(t, "controls", op.Printable("a\r\n\x1b[2J\x00\xffé"), "a   [2J  é")
	long := op.Printable(strings.Repeat("😀", 1000))
	if len(long) > 500 || !utf8.ValidString(long) || !strings.HasSuffix(long, "😀…") {
		t.Errorf("cut to %d bytes: %q", len(long), long)
	}

	s := started(t)
	f := s.finding(op.FromCall, op.Declined)
	f.Reason = "no\nfunds"
	equal(t, "answer", rules.Answer(s.do(f).Record, s.now).Error(), "declined: no funds")
}
