package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

const exampleID = "5f0c9a1e-7b42-8d13-9c55-0e6a41d2b7f8"

func (p *program) showCommand() *cobra.Command {
	return p.onOperation(&cobra.Command{
		Use:     "show ID",
		Short:   "Print an operation, its history and what is due next",
		Long:    "Print an operation, its version, its history and what is due next.",
		Example: "  sekali ops show " + exampleID + "\n  sekali ops show 5f0c9a1e7b428d139c550e6a41d2b7f8-3ac901 --payloads",
	}, (*engine.Engine).Get)
}

// listed is an operation as ops list prints it.
type listed struct {
	view.Operation
	// KeyPath tells a derived key from the one it came from.
	KeyPath      *string `json:"key_path"`
	Version      int64   `json:"version"`
	Reason       *string `json:"reason"`
	ReviewReason *string `json:"review_reason"`
}

func newListed(r *operation.Record) listed {
	return listed{
		Operation: view.Of(r), KeyPath: view.Text(r.Key.Path), Version: r.Version,
		Reason: view.Text(r.Notes.Reason), ReviewReason: view.Text(r.Notes.ReviewReason),
	}
}

// shown is an operation as the commands that take an ID print it.
type shown struct {
	listed
	CancelAsked bool            `json:"cancel_asked"`
	Next        []due           `json:"next"`
	History     []event         `json:"history"`
	Request     json.RawMessage `json:"request,omitempty"`
}

type due struct {
	Work string    `json:"work"`
	At   time.Time `json:"at"`
}

type event struct {
	At      time.Time `json:"at"`
	Attempt int       `json:"attempt"`
	Event   string    `json:"event"`
	Reason  *string   `json:"reason"`
	Repeats int       `json:"repeats"`
}

func newShown(r *operation.Record, payloads bool) shown {
	s := shown{listed: newListed(r), CancelAsked: r.Notes.CancelAsked, History: []event{}}
	s.Next = slices.DeleteFunc(
		[]due{{"check", r.CheckAt.UTC()}, {"call", r.DispatchAt.UTC()}, {"hook", r.HookAt.UTC()}, {"expiry", r.ExpiresAt.UTC()}},
		func(d due) bool { return d.At.IsZero() })
	slices.SortStableFunc(s.Next, func(a, b due) int { return a.At.Compare(b.At) })
	for _, e := range r.Notes.History {
		s.History = append(s.History, event{e.At.UTC(), e.Attempt, e.Event, view.Text(e.Reason), e.Repeats})
	}
	if payloads {
		s.Request = r.Request
	}
	return s
}

func (p *program) printOperation(r *operation.Record, payloads bool) error {
	s := newShown(r, payloads)
	if p.json {
		return printJSON(p.stdout, s)
	}
	t := newTable(p.stdout)
	t.row("id", r.ID)
	t.row("reference", s.Reference)
	t.row("kind", r.Kind)
	t.row("scope", r.Key.Scope)
	t.row("key", r.Key.Name)
	t.optional("key path", r.Key.Path)
	t.optional("subject", r.Subject)
	t.row("state", stateOf(r))
	t.optional("reason", r.Notes.Reason)
	if r.Review != "" {
		t.row("review", fmt.Sprintf("%s: %s", r.Review, r.Notes.ReviewReason))
	}
	if s.CancelAsked && !r.Status.Settled() {
		t.row("cancel", "asked for; no further call will be sent")
	}
	t.row("attempt", r.Attempt)
	t.optional("provider id", r.ProviderID)
	t.row("version", r.Version)
	t.row("created", stamp(r.CreatedAt))
	t.optional("settled", stamp(r.SettledAt))
	for _, d := range s.Next {
		t.row("next", d.Work+" at "+stamp(d.At))
	}
	if len(s.Next) == 0 {
		t.row("next", "nothing is due")
	}
	if payloads {
		t.row("request", orDash(string(safeJSON(s.Request))))
		t.row("result", orDash(string(safeJSON(s.Result))))
	}

	if len(s.History) > 0 {
		t.row()
		t.row("TIME", "ATTEMPT", "EVENT", "REASON")
	}
	for _, e := range r.Notes.History {
		if e.Repeats > 0 {
			e.Event += fmt.Sprintf(" (%d times)", e.Repeats+1)
		}
		t.row(stamp(e.At), e.Attempt, e.Event, orDash(e.Reason))
	}
	return t.Flush()
}

// stateOf spells a state with its detail, such as "failed/declined".
func stateOf(r *operation.Record) string {
	if detail := r.Status.Detail(); detail != "" {
		return string(r.Status.State()) + "/" + detail
	}
	return string(r.Status.State())
}
