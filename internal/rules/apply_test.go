package rules_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// transitions gives the status that follows from each event in each status.
// "." leaves the status as it is, "x" is refused, and "!" flags a conflict.
//
// The preparing and in-flight records are within their deadline, and the others
// are past it. The queued one was submitted and waits for its second attempt.
// The presumed one is no-effect without proof. All want a hook when they settle, and
// their provider de-duplicates. The search finds a success under the next reference.
const transitions = `
event              queued     preparing  in-flight  unknown    pending    committed  declined   cancelled  no-effect  presumed

call:unknown       .          .          unknown    .          .          .          .          .          .          .
call:succeeded     committed! committed! committed  committed  committed  .          .!         .!         committed! committed
call:declined      .          declined   declined   declined   declined   .!         .          .          .          unknown
call:pending       .          .          pending    pending    .          .          .          .          .          pending
call:no-effect     .          no-effect  no-effect  no-effect  .!         .!         .          .          .          .
call:closed        .          .          unknown    .          .          .          .          .          .          .
call:absent        .          .          unknown    .          .          .          .          .          .          .
call:rejected      .          declined   declined   declined   declined   .!         .          .          .          unknown
call:reversed      committed! committed! committed! committed! committed! .!         .!         .!         committed! committed!

lookup:unknown     .          .          .          .          .          .          .          .          .          .
lookup:succeeded   committed! committed! committed  committed  committed  .          .!         .!         committed! committed
lookup:declined    .          .          .          declined   declined   .!         .          .          .          declined
lookup:pending     .!         .          .          pending    .          .!         .!         .!         .!         pending
lookup:no-effect   .          .          .          .          .          .          .          .          .          .
lookup:closed      .          .          .          .          .          .          .          .          .          .
lookup:absent      .          .          .          .          .          .          .          .          .          .
lookup:rejected    .          .          .          .          .          .          .          .          .          .
lookup:reversed    committed! committed! committed! committed! committed! .!         .!         .!         committed! committed!

cancel:unknown     .          .          .          .          .          .          .          .          .          .
cancel:succeeded   committed! committed! committed  committed  committed  .          .!         .!         committed! committed
cancel:declined    .          .          .          .          .          .          .          .          .          .
cancel:pending     .          .          .          .          .          .          .          .          .          .
cancel:no-effect   .          .          .          .          .          .          .          .          .          .
cancel:closed      .          .          .          no-effect  no-effect  .!         .          .          .          .
cancel:absent      .          .          .          .          .          .          .          .          .          .
cancel:rejected    .          .          .          .          .          .          .          .          .          .
cancel:reversed    committed! committed! committed! committed! committed! .!         .!         .!         committed! committed!

Start              in-flight  x          x          x          x          x          x          x          in-flight  x
Start:looked-up    in-flight  x          x          x          x          x          x          x          in-flight  in-flight
Start:background   in-flight  x          x          x          x          x          x          x          x          x
Prepared           x          in-flight  .          x          x          x          x          x          x          x
Prepared:stranger  x          x          x          x          x          x          x          x          x          x
Confirm            x          .          .          x          x          x          x          x          x          x
Confirm:stranger   x          x          x          x          x          x          x          x          x          x
Submit             x          .          .          .          .          x          x          x          queued     x
Cancel             cancelled  cancelled  .          .          .          .          .          .          cancelled  .
Hint               .          .          .          .          .          .          .          .          .          .
Undecodable        .!         .!         .!         .!         .!         .!         .!         .!         .!         .!
Repeat             x          x          x          in-flight  x          x          x          x          x          x
Repeat:background  x          x          x          x          x          x          x          x          x          x
Retry              .          x          x          .          x          x          x          x          queued     queued
Withdraw           x          queued     queued     x          x          x          x          x          x          x
Withdraw:stranger  x          x          x          x          x          x          x          x          x          x
Search             committed  .          .          committed  committed  .          .          .          committed  committed
StartLocal         x          x          x          x          x          x          x          x          x          x
FinishLocal        x          x          x          x          x          x          x          x          x          x

Resolve:committed  committed  x          x          committed  committed  .          committed  committed  committed  committed
Resolve:declined   declined   x          x          declined   declined   declined   .          declined   declined   declined
Resolve:cancelled  cancelled  x          x          cancelled  cancelled  cancelled  cancelled  .          cancelled  cancelled
Resolve:no-effect  no-effect  x          x          no-effect  no-effect  no-effect  no-effect  no-effect  .          .

HookRan            x          x          x          x          x          .          .          .          x          x
HookFailed         x          x          x          x          x          .          .          .          x          x

time:a-minute      .          no-effect  unknown    .          .          .          .          .          .          .
time:a-year        .          cancelled  unknown    .          .          .          .          .          cancelled  .
`

func situation(t *testing.T, name string) *story {
	t.Helper()
	var s *story
	switch name {
	case "preparing":
		return started(t, hooked, resends, prepares).is(op.StatusPreparing)
	case "in-flight":
		return started(t, hooked, resends).is(op.StatusInFlight)
	case "presumed":
		return presumed(t, hooked, resends).after(time.Minute)
	case "queued":
		s = submitted(t, hooked, resends).start().call(op.NoEffect)
	case "cancelled":
		s = started(t, hooked, resends).call(op.NoEffect).do(rules.Cancel{})
	case "committed":
		s = started(t, hooked, resends).call(op.Succeeded)
	default:
		s = started(t, hooked, resends).call(verdictNamed(t, name))
	}
	return s.after(time.Minute).is(op.Status(name))
}

var (
	sources  = []op.Source{op.FromCall, op.FromLookup, op.FromCancel}
	verdicts = []op.Verdict{op.Unknown, op.Succeeded, op.Declined, op.Pending, op.NoEffect, op.Closed, op.Absent, op.Rejected, op.Reversed}
)

func verdictNamed(t *testing.T, name string) op.Verdict {
	t.Helper()
	i := slices.IndexFunc(verdicts, func(v op.Verdict) bool { return v.String() == name })
	if i < 0 {
		t.Fatalf("no verdict is called %q", name)
	}
	return verdicts[i]
}

func happen(t *testing.T, s *story, event string) error {
	t.Helper()
	name, variant, _ := strings.Cut(event, ":")
	owner := s.Owner
	if variant == "stranger" {
		owner++
	}
	switch name {
	case "Start":
		start, found := s.attempt(), s.finding(op.FromLookup, op.Absent)
		if start.Background = variant == "background"; variant != "" {
			start.After = &found
		}
		return s.try(start)
	case "Prepared":
		return s.try(rules.Prepared{Owner: owner, Handle: "h"})
	case "Confirm":
		return s.try(rules.Confirm{Owner: owner})
	case "Submit":
		return s.try(rules.Submit{Request: request})
	case "Cancel":
		return s.try(rules.Cancel{})
	case "Hint":
		return s.try(rules.Hint{})
	case "Undecodable":
		return s.try(rules.Undecodable{})
	case "Repeat":
		repeat := s.repeating()
		repeat.Background = variant == "background"
		return s.try(repeat)
	case "Retry":
		return s.try(rules.Retry{Reason: "the outage is over"})
	case "Withdraw":
		return s.try(rules.Withdraw{Owner: owner})
	case "Search":
		return s.try(s.searching(calls{{0, s.Notes.Retired + 1}: {Verdict: op.Succeeded}}))
	case "StartLocal":
		return s.try(rules.StartLocal{Owner: owner, Request: request})
	case "FinishLocal":
		return s.try(rules.FinishLocal{Result: request})
	case "Resolve":
		return s.try(s.resolution(op.Status(variant), op.Unknown))
	case "HookRan":
		return s.try(rules.HookRan{Hook: op.HookSettled})
	case "HookFailed":
		return s.try(rules.HookFailed{Hook: op.HookSettled})
	case "time":
		if variant == "a-year" {
			// A reconciler would have come by on the way.
			s.after(time.Minute).tick().after(365 * day)
		}
		return s.after(time.Minute).try()
	}
	return s.try(s.finding(op.Source(name), verdictNamed(t, variant)))
}

func transitionTable() (situations []string, rows [][]string) {
	for line := range strings.Lines(transitions) {
		if cells := strings.Fields(line); len(cells) > 0 {
			rows = append(rows, cells)
		}
	}
	return rows[0][1:], rows[1:]
}

func TestEveryEventInEveryStatus(t *testing.T) {
	situations, rows := transitionTable()
	for _, row := range rows {
		for i, name := range situations {
			s := situation(t, name)
			before := s.Status
			err := happen(t, s, row[0])
			got := string(s.Status)
			switch {
			case errors.Is(err, op.ErrRefused), errors.Is(err, op.ErrUnresolved):
				got = "x"
			case err != nil:
				got = err.Error()
			case s.Status == before:
				got = "."
			}
			if s.Review == op.Conflict {
				got += "!"
			}
			if want := row[i+1]; got != want {
				t.Errorf("%s in %s gives %s, want %s", row[0], name, got, want)
			}
		}
	}
}

func TestTheTableLeavesNothingOut(t *testing.T) {
	situations, rows := transitionTable()
	for _, status := range op.Statuses() {
		if !slices.Contains(situations, string(status)) {
			t.Errorf("no column for %s", status)
		}
	}
	listed := map[string]bool{"Finding": true} // Its rows are checked by source and verdict.
	for _, row := range rows {
		equal(t, "cells for "+row[0], len(row)-1, len(situations))
		listed[row[0]], listed[strings.Split(row[0], ":")[0]] = true, true
	}

	events := declared(t, `func \((?:\w+ )?\*?(\w+)\) apply\(`)
	for _, source := range sources {
		for _, verdict := range verdicts {
			events = append(events, fmt.Sprintf("%s:%s", source, verdict))
		}
	}
	for _, event := range events {
		if !listed[event] {
			t.Errorf("no row for %s", event)
		}
	}
	equal(t, "statuses", len(declared(t, `(\w+) +Status = "`)), len(op.Statuses()))
	equal(t, "sources", len(declared(t, `(\w+) +Source = "`)), len(sources))
	equal(t, "the verdict after the last", op.Verdict(len(verdicts)).String(), "unknown")
}

// declared returns the names that pattern finds in the package's source.
func declared(t *testing.T, pattern string) (names []string) {
	t.Helper()
	files, err := filepath.Glob("*.go")
	matches(t, err, nil)
	words, err := filepath.Glob("../../operation/*.go")
	matches(t, err, nil)
	for _, file := range append(files, words...) {
		source, err := os.ReadFile(file)
		matches(t, err, nil)
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(source, -1) {
			if !strings.HasSuffix(file, "_test.go") {
				names = append(names, string(match[1]))
			}
		}
	}
	if len(names) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return names
}

func TestStatusesBelongToTheFourStates(t *testing.T) {
	want := map[op.Status]string{
		op.StatusQueued:    "claimed/queued unresolved",
		op.StatusPreparing: "claimed/preparing unresolved",
		op.StatusInFlight:  "calling-external/in-flight unresolved",
		op.StatusUnknown:   "calling-external/unknown unresolved",
		op.StatusPending:   "calling-external/pending unresolved",
		op.StatusCommitted: "committed/ settled",
		op.StatusDeclined:  "failed/declined settled",
		op.StatusCancelled: "failed/cancelled settled",
		op.StatusNoEffect:  "failed/no-effect",
	}
	for _, status := range op.Statuses() {
		got := string(status.State()) + "/" + status.Detail()
		if status.Unresolved() {
			got += " unresolved"
		}
		if status.Settled() {
			got += " settled"
		}
		equal(t, string(status), got, want[status])
	}
}

func TestOneRefusedEventRefusesAll(t *testing.T) {
	s := started(t)
	matches(t, s.try(s.finding(op.FromCall, op.Succeeded), s.attempt()), op.ErrRefused)
	s.is(op.StatusInFlight)
}
