package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// filterFlags are the flags that select operations.
type filterFlags struct {
	given           engine.Filter
	states, details []string
}

func addFilterFlags(cmd *cobra.Command) *filterFlags {
	f, flags := &filterFlags{}, cmd.Flags()
	flags.Var(nameFlag{&f.given.Kind}, "kind", "only this kind")
	flags.Var(nameFlag{&f.given.Scope}, "scope", "only this scope")
	flags.Var(nameFlag{&f.given.Subject}, "subject", "only this subject")
	if flags.Lookup("provider-id") == nil { // To resolve, it is part of the outcome.
		flags.Var(nameFlag{&f.given.ProviderID}, "provider-id", "only this id at the provider")
	}
	flags.Var(nameFlag{&f.given.Reference}, "reference", "only this reference or ID")
	flags.Var(nameFlag{&f.given.Key}, "key", "only this key; without --scope, every operation is read")
	flags.BoolVar(&f.given.Derived, "derived", false, "with --key, also the keys derived from it; the whole scope is read")
	flags.StringSliceVar(&f.states, "state", nil, "only these `states`: "+strings.Join(spellings(spellState), ", "))
	flags.StringSliceVar(&f.details, "detail", nil, "only these `details`: "+strings.Join(spellings(operation.Status.Detail), ", "))
	flags.BoolVar(&f.given.Flagged, "flagged", false, "only those that are flagged for review")
	flags.Var(nameFlag{(*string)(&f.given.Review)}, "review", "only this `flag`: overdue or conflict")
	flags.BoolVar(&f.given.OwesHook, "owes-hook", false, "only those with a hook or a notification that has yet to run")
	flags.BoolVar(&f.given.Reversed, "reversed", false, "only those whose money came back after a success; every operation is read")
	flags.Var(durationFlag{&f.given.MinAge}, "min-age", "only those created at least this long ago, such as 90m")
	flags.Var(durationFlag{&f.given.MaxAge}, "max-age", "only those created at most this long ago")
	addPeriodFlags(cmd, &f.given.Since, &f.given.Until)
	return f
}

func (f *filterFlags) filter() (filter engine.Filter, err error) {
	filter = f.given
	if filter.Statuses, err = statusesOf(f.states, f.details); err == nil {
		err = filter.Validate()
	}
	if err != nil {
		return filter, badInput(err)
	}
	return filter, nil
}

func addPeriodFlags(cmd *cobra.Command, since, until *time.Time) {
	cmd.Flags().Var(boundFlag{since, false}, "since", "only operations created on or after this day in UTC, such as 2027-01-01, or RFC 3339 time")
	cmd.Flags().Var(boundFlag{until, true}, "until", "only operations created on or before this day, or before this time")
}

// boundFlag is one end of a period.
type boundFlag struct {
	value *time.Time
	end   bool
}

func (f boundFlag) Set(text string) (err error) {
	*f.value, err = view.ParseBound(text, f.end)
	return err
}
func (f boundFlag) String() string { return view.Stamp(*f.value) }
func (boundFlag) Type() string     { return "day" }

// durationFlag refuses zero, which would mean no filter or the default.
type durationFlag struct{ value *time.Duration }

func (f durationFlag) Set(text string) (err error) {
	if *f.value, err = time.ParseDuration(text); err != nil || *f.value <= 0 {
		return errors.New("give a time above zero, such as 30s, 90m or 72h")
	}
	return nil
}

func (f durationFlag) String() string {
	if *f.value == 0 {
		return ""
	}
	return f.value.String()
}
func (durationFlag) Type() string { return "duration" }

// nameFlag refuses an empty value, such as an unset shell variable, which would
// select everything.
type nameFlag struct{ value *string }

func (f nameFlag) Set(text string) error {
	*f.value = text
	return operation.ValidateName("value", text)
}
func (f nameFlag) String() string { return *f.value }
func (nameFlag) Type() string     { return "string" }

func spellState(s operation.Status) string { return string(s.State()) }

// spellings returns the states or the details that exist.
func spellings(spell func(operation.Status) string) (words []string) {
	for _, status := range operation.Statuses() {
		if word := spell(status); word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// statusesOf returns the statuses that have one of the states and one of the
// details. A nil list is a flag that was not given.
func statusesOf(states, details []string) (statuses []operation.Status, err error) {
	if states == nil && details == nil {
		return nil, nil
	}
	statuses = operation.Statuses()
	for _, by := range []struct {
		flag  string
		words []string
		spell func(operation.Status) string
	}{{"--state", states, spellState}, {"--detail", details, operation.Status.Detail}} {
		if by.words == nil {
			continue
		}
		known := spellings(by.spell)
		if len(by.words) == 0 || slices.ContainsFunc(by.words, func(word string) bool { return !slices.Contains(known, word) }) {
			return nil, fmt.Errorf("%s takes: %s", by.flag, strings.Join(known, ", "))
		}
		statuses = slices.DeleteFunc(statuses, func(s operation.Status) bool { return !slices.Contains(by.words, by.spell(s)) })
	}
	if len(statuses) == 0 {
		return nil, errors.New("no operation can have that --state with that --detail")
	}
	return statuses, nil
}
