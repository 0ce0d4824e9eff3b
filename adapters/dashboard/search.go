package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

// Beside the statuses and the flags, a search can ask for these.
const (
	failed       = "failed"
	unresolved   = "unresolved"
	needsAPerson = "needs a person"
	owesHook     = "owes a hook"
	reversed     = "reversed"
)

// statusesOf returns the statuses that a word stands for. An unknown word stands for
// itself, and the engine refuses it.
func statusesOf(word string) []operation.Status {
	switch word {
	case failed:
		return slices.DeleteFunc(operation.Statuses(), func(s operation.Status) bool { return s.State() != operation.StateFailed })
	case unresolved:
		return slices.DeleteFunc(operation.Statuses(), func(s operation.Status) bool { return !s.Unresolved() })
	}
	return []operation.Status{operation.Status(word)}
}

// matches has the values of the parameter "match", by [engine.TextMatch].
var matches = []string{"indexed", "whole", "part"}

// search is what a list is asked for. Its address holds it, so it can be shared.
type search struct{ Text, Scope, Kind, Status, Window, Since, Until, Match string }

func (s *search) parameters() map[string]*string {
	return map[string]*string{
		"q": &s.Text, "scope": &s.Scope, "kind": &s.Kind, "status": &s.Status,
		"window": &s.Window, "since": &s.Since, "until": &s.Until, "match": &s.Match,
	}
}

func readSearch(query url.Values) (s search) {
	for name, value := range s.parameters() {
		*value = strings.TrimSpace(query.Get(name))
	}
	return s
}

func (s *search) query() url.Values {
	query := url.Values{}
	for name, value := range s.parameters() {
		if *value != "" {
			query.Set(name, *value)
		}
	}
	return query
}

func searchLink(s search) string { return link("search", s.query()) }

// Statuses are the choices for Status.
func (*search) Statuses() (words []string) {
	for _, status := range operation.Statuses() {
		words = append(words, string(status))
	}
	return append(words, failed, unresolved, needsAPerson, string(operation.Conflict), string(operation.Overdue), owesHook, reversed)
}

// filters returns the parts of a search's list, which follow one another.
func (d *dashboard) filters(s search) (_ []engine.Filter, err error) {
	f := engine.Filter{Text: s.Text, KeyScopes: d.scopes, Scope: s.Scope, Kind: s.Kind, Standing: true, Newest: true}
	f.Match = engine.TextMatch(max(slices.Index(matches, s.Match), 0)) //nolint:gosec // There are three.
	if i := findWindow(s.Window); i >= 0 {
		f.MaxAge = windows[i].Step * time.Duration(windows[i].periods)
	}
	if s.Since != "" {
		f.Since, err = view.ParseBound(s.Since, false)
	}
	if s.Until != "" && err == nil {
		f.Until, err = view.ParseBound(s.Until, true)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", operation.ErrInvalid, err)
	}
	switch s.Status {
	case "":
	case needsAPerson:
		overdue := f
		f.Review, overdue.Review = operation.Conflict, operation.Overdue
		return []engine.Filter{f, overdue}, nil
	case string(operation.Overdue), string(operation.Conflict):
		f.Review = operation.Review(s.Status)
	case reversed:
		f.Reversed = true
	case owesHook:
		f.OwesHook = true
	default:
		f.Statuses = statusesOf(s.Status)
	}
	return []engine.Filter{f}, nil
}

// widen reads a list's first page, and matches its text ever more widely until that has
// answered the search. An index is quick, but holds no part of a text, and no key of a
// scope that nobody named.
func (v *visit) widen(p *listPage) error {
	p.Match = matches[engine.MatchIndexed]
	err := v.read(v.r.Context(), p, place{})
	ctx, cancel := context.WithTimeout(v.r.Context(), v.widenTimeout)
	defer cancel()
	for _, match := range matches[engine.MatchWhole:] {
		mayBeElsewhere := p.Match == matches[engine.MatchIndexed] && p.Scope == "" &&
			slices.ContainsFunc(p.Rows, func(r row) bool { return r.Key.Name == p.Text })
		if err != nil || len(p.Rows) > 0 && !mayBeElsewhere {
			break
		}
		wider := *p
		wider.Match = match
		if err = v.read(ctx, &wider, place{}); errors.Is(err, context.DeadlineExceeded) {
			p.Incomplete = true
			return nil
		}
		*p = wider
	}
	return err
}
