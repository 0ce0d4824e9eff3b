package dashboard

import (
	"errors"
	"slices"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// outcome says what came of an action. It reads that off the record, so an old or
// forged link tells no lie about money.
func outcome(action string, op row) *notice {
	switch action {
	case "check":
		return checked(op)
	case "retry":
		if op.Status == operation.StatusQueued || op.Notes.Repeat.Asked {
			return &notice{"busy", "Retry asked for", "A dispatcher, such as sekali serve, sends the call."}
		}
		if slices.ContainsFunc(op.Notes.History, func(e operation.Entry) bool { return e.Event == operation.EventRetryAsked }) {
			return &notice{"busy", "Retried", "It now stands as " + string(op.Standing()) + "."}
		}
	case "resolve":
		return resolved(op)
	case "cancel":
		switch err := rules.CancelAnswer(op.Record, op.Now); {
		case err == nil:
			return &notice{"good", "No money moved", "It has ended as " + string(op.Status) + ", and nothing more will be sent."}
		case errors.Is(err, operation.ErrCommitted):
			return &notice{"bad", "Too late to cancel", "The call took effect. Only a refund can undo it."}
		case op.Notes.CancelAsked:
			return &notice{"warn", "Not cancelled yet", "Nothing more will be sent, but an earlier call may still take effect. Checks go on."}
		}
	}
	return nil
}

func isLookup(e operation.Entry) bool {
	return e.Event == operation.EventVerdict && e.Source == operation.FromLookup
}

// checked tells the latest answer of the provider, or that there was none.
func checked(op row) *notice {
	for _, e := range slices.Backward(op.Notes.History) {
		switch {
		case e.Event == operation.EventSearchFailed, isLookup(e) && e.Verdict == operation.Unknown:
			return &notice{"warn", "The provider gave no answer", e.Reason}
		case isLookup(e):
			return &notice{"busy", "Checked", "The provider says " + e.Verdict.String() + "."}
		case e.Event == operation.EventSearched:
			return &notice{"busy", "Checked", "The provider has no forgotten call."}
		}
	}
	return &notice{"plain", "The provider was not asked", "There is no call that can be looked up."}
}

// resolved warns of an unpaid outcome that the provider has not confirmed, and of a flag that is left.
func resolved(op row) *notice {
	history := op.Notes.History
	for i, e := range slices.Backward(history) {
		if e.Event != operation.EventResolved || e.Status != op.Status {
			continue
		}
		n := &notice{"good", "Resolved", "It now stands as " + string(op.Status) + ", and your reason is in the timeline."}
		if lookup := history[max(i-1, 0)]; op.Status != operation.StatusCommitted && isLookup(lookup) && lookup.Verdict == operation.Unknown {
			n.Tone, n.Title = "warn", "Resolved on your word alone"
		}
		if op.Review != "" {
			n.Tone, n.Text = "warn", n.Text+" It is still flagged: "+op.Notes.ReviewReason+"."
		}
		return n
	}
	return nil
}
