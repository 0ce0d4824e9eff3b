package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

const exampleID = "5f0c9a1e-7b42-8d13-9c55-0e6a41d2b7f8"

func (p *program) showCommand() *cobra.Command {
	return p.onOperation(&cobra.Command{
		Use:   "show ID",
		Short: "Tell an operation's story",
		Long: `Print whether an operation took effect, its version, the adapter's last error,
its hooks, what happens next and when, and its timeline.`,
		Example: "  sekali ops show " + exampleID + "\n  sekali ops show 5f0c9a1e7b428d139c550e6a41d2b7f8-3ac901 --payloads",
	}, (*engine.Engine).Get)
}

// listed is an operation as ops list prints it.
type listed struct {
	view.Operation
	// KeyPath tells a derived key from the one it came from.
	KeyPath      *string          `json:"key_path"`
	Version      int64            `json:"version"`
	Reason       *string          `json:"reason"`
	ReviewCause  *operation.Cause `json:"review_cause"`
	ReviewReason *string          `json:"review_reason"`
}

func newListed(r *operation.Record) listed {
	return listed{
		Operation: view.Of(r), KeyPath: view.Text(r.Key.Path), Version: r.Version,
		Reason: view.Text(r.Notes.Reason), ReviewCause: view.Text(r.Notes.Cause), ReviewReason: view.Text(r.Notes.ReviewReason),
	}
}

// shown is an operation as the commands that take an ID print it.
type shown struct {
	listed
	view.Story
	CancelAsked bool            `json:"cancel_asked"`
	Request     json.RawMessage `json:"request,omitempty"`
	// Result hides that of listed.
	Result json.RawMessage `json:"result,omitempty"`
	// Mismatched is the provider's answer that differed from the request.
	Mismatched json.RawMessage `json:"mismatched,omitempty"`
}

func (p *program) printStory(r *operation.Record, now time.Time, payloads bool) error {
	s := shown{listed: newListed(r), Story: view.StoryOf(r, now), CancelAsked: r.Notes.CancelAsked}
	if payloads {
		s.Request, s.Result, s.Mismatched = r.Request, s.Operation.Result, r.Notes.Mismatched
	}
	if p.json {
		return printJSON(p.stdout, s)
	}
	t := newTable(p.stdout)
	t.row(s.Summary)
	t.row()
	t.row("id", r.ID)
	t.row("reference", s.Reference)
	t.row("kind", r.Kind)
	t.row("scope", r.Key.Scope)
	t.row("key", r.Key.Name)
	t.optional("key path", r.Key.Path)
	t.optional("subject", r.Subject)
	t.optional("provider id", r.ProviderID)
	t.row("state", stateOf(r))
	t.optional("reason", r.Notes.Reason)
	if !r.ReversedAt.IsZero() {
		t.row("reversed", explained(view.Stamp(r.ReversedAt), r.Notes.ReversalReason))
	}
	if r.Review != "" {
		t.row("review", explained(fmt.Sprintf("%s (%s)", r.Review, r.Notes.Cause), r.Notes.ReviewReason))
	}
	if err := r.Unreadable(); err != nil {
		t.row("payloads", err)
	}
	t.row("attempts", r.Attempt)
	t.optional("repeats", r.Notes.Repeat.Count)
	t.row("version", r.Version)
	if e := s.LastError; e != nil {
		t.row("last error", explained(e.Event+" at "+view.Stamp(e.At), e.Reason))
	}
	for _, h := range s.Hooks {
		t.row("hook", explained(h.Name+" is "+h.State, h.Error))
	}
	for _, next := range s.Next {
		if next.At != nil {
			next.What += fmt.Sprintf(", %s (%s)", next.When, view.Stamp(*next.At))
		}
		t.row("next", next.What)
	}
	if len(s.Next) == 0 {
		t.row("next", "nothing is due")
	}
	if payloads {
		t.row("request", string(safeJSON(s.Request)))
		t.row("result", string(safeJSON(s.Result)))
		if s.Mismatched != nil {
			t.row("mismatched", string(safeJSON(s.Mismatched)))
		}
	}

	t.row()
	t.row("TIME", "ATTEMPT", "FROM", "EVENT", "REASON")
	for _, e := range s.Timeline {
		if e.Times > 1 {
			e.Event += fmt.Sprintf(" (%d times)", e.Times)
		}
		if e.By != "" {
			e.Reason = strings.TrimSpace(e.Reason + " (by " + e.By + ")")
		}
		t.row(view.Stamp(e.At), e.Attempt, e.Source, e.Event, e.Reason)
	}
	return t.Flush()
}

func explained(what, why string) string {
	if why == "" {
		return what
	}
	return what + ": " + why
}

// stateOf spells a state with its detail, such as "failed/declined".
func stateOf(r *operation.Record) string {
	if !r.ReversedAt.IsZero() {
		return string(r.Status.State()) + "/reversed"
	}
	if detail := r.Status.Detail(); detail != "" {
		return string(r.Status.State()) + "/" + detail
	}
	return string(r.Status.State())
}
