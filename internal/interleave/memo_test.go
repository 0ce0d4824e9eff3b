package interleave_test

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	op "github.com/sekali-go/sekali/operation"
)

// memo is package rules, with each result computed once. Equal values share a
// pointer, which makes states cheap to compare.
type memo struct {
	claims   [3]rules.Claim // By request.
	rows     map[string]*row
	applied  map[application]*row
	policies map[op.Recovery]*rules.Policy
	targets  pool[rules.Target]
	findings pool[finding]
	searches pool[firstLook]
	ledgers  pool[ledger]
}

type pool[T comparable] map[T]*T

func (p pool[T]) share(value T) *T {
	shared, ok := p[value]
	if !ok {
		shared = new(value)
		p[value] = shared
	}
	return shared
}

// The requests that actors bring.
const (
	usualRequest = iota
	otherRequest
	noRequest
)

const (
	timeout   = 30 * time.Second
	retention = 72 * time.Hour
)

func newMemo(c cast, p provider) *memo {
	r := &memo{
		rows: map[string]*row{}, applied: map[application]*row{},
		targets: pool[rules.Target]{}, findings: pool[finding]{}, searches: pool[firstLook]{}, ledgers: pool[ledger]{},
	}
	r.policies = map[op.Recovery]*rules.Policy{{}: {
		Timeout: timeout, AbsentAfter: p.absentAfter, ResendWithin: p.window, Prepares: p.prepares, Closes: p.closes,
		NoLookup: p.noLookup, Follows: p.follows, LooksFirst: !p.noLookup,
		ReviewAfter: time.Hour, ReviewPendingAfter: 2 * time.Hour,
		MinBackoff: 30 * time.Second, MaxBackoff: time.Hour, MaxAttempts: 2,
	}}
	for i, request := range [][]byte{usualRequest: []byte("500"), otherRequest: []byte("501"), noRequest: nil} {
		// An ID that ends in zeros has no jitter, so more moments coincide.
		r.claims[i] = rules.Claim{ID: op.ID{1}, Request: request, Fingerprint: op.Fingerprint{byte(i)}, Retention: retention}
		if c.has(hookRunner) && i != noRequest {
			r.claims[i].Hooks = op.HookSettled
		}
	}
	return r
}

// row is a stored record.
type row struct {
	*op.Record
	target *rules.Target
	born   time.Duration
}

// share drops what only tells apart the ways to a state: the history, and the
// version, for which [actor.current] stands.
func (r *memo) share(record *op.Record) *row {
	record.Notes.History, record.Version = nil, 1
	text := must(json.Marshal(record))
	shared, ok := r.rows[string(text)]
	if !ok {
		shared = &row{Record: record, target: r.targets.share(rules.TargetOf(record)), born: record.CreatedAt.Sub(epoch)}
		r.rows[string(text)] = shared
	}
	return shared
}

func (r *row) describe() string {
	if r == nil {
		return "there is no row"
	}
	text := fmt.Sprintf("the row is %s (attempt %d, reference %d", r.Status, r.Attempt, r.Notes.Retired)
	for _, note := range []struct {
		word string
		set  bool
	}{
		{"presumed", r.Notes.Presumed}, {"proved", r.Notes.Proved}, {"closing", r.Notes.Closing}, {"cancel asked", r.Notes.CancelAsked},
		{"owed a recheck", len(r.Notes.Rechecks) > 0}, {"owed a hook", r.Notes.HooksOwed != 0},
		{"repeated", r.Notes.Repeat.Count > 0}, {"reversed", !r.ReversedAt.IsZero()}, {string(r.Review) + ": " + string(r.Notes.Cause), r.Review != ""},
	} {
		if note.set {
			text += ", " + note.word
		}
	}
	return text + ")"
}

// finding is a [rules.Finding] that can be compared.
type finding struct {
	target    *rules.Target
	source    op.Source
	verdict   op.Verdict
	startedAt time.Duration
	call      int // Its number in the ledger, from 1.
	status    int
	handle    string

	open, denied, returned, statusOnly, duringSend, repeat, unsent, keepReference bool
}

func (f *finding) real() rules.Finding {
	found := rules.Finding{
		Target: *f.target, Source: f.source, Verdict: f.verdict, HTTPStatus: f.status, Handle: f.handle,
		Open: f.open, Denied: f.denied, Returned: f.returned, StatusOnly: f.statusOnly,
		DuringSend: f.duringSend, Repeat: f.repeat, Unsent: f.unsent, KeepReference: f.keepReference,
	}
	if f.source != op.FromCall {
		found.StartedAt = epoch.Add(f.startedAt)
	}
	if f.call > 0 {
		// Each source words its result in its own way, so a rewritten answer shows.
		found.ProviderID = fmt.Sprint("call-", f.call)
		found.Result = fmt.Appendf(nil, `{"call":%d,"from":%q}`, f.call, f.source)
	} else if f.target.Forgotten && f.verdict == op.Declined {
		found.ProviderID = "closed-" + f.target.Reference
	}
	return found
}

func (f *finding) String() string {
	text := f.verdict.String()
	if f.open {
		text += ", but open"
	}
	if f.status != 0 {
		text += fmt.Sprintf(" (%d)", f.status)
	}
	return text
}

type eventKind uint8

const (
	findings eventKind = iota // With none, only time passes.
	start
	repeat
	submit
	prepared
	confirm
	withdraw
	cancel
	resolve
	retry
	hint
	hookRan
	forget // No rule makes this write: see [search.dropNotes].
)

// event is the events of one write, in a form that can be compared.
type event struct {
	kind          eventKind
	request       uint8
	owner         uint8
	word          uint8
	background    bool
	outdated      bool
	withoutLookup bool
	called, found *finding
	looked        *firstLook
}

// words are what an operator can say.
var words = []op.Status{op.StatusNoEffect, op.StatusCancelled, op.StatusDeclined, op.StatusCommitted}

func (r *memo) events(e event, on *op.Record) (events []rules.Event) {
	owner, request := op.Token(e.owner), r.claims[e.request].Request
	var after *rules.Finding
	if e.found != nil {
		after = new(e.found.real())
	}
	switch e.kind {
	case start:
		return []rules.Event{rules.Start{Owner: owner, Request: request, After: after, Background: e.background}}
	case repeat:
		return []rules.Event{rules.Repeat{Owner: owner, After: after, Background: e.background}}
	case submit:
		return []rules.Event{rules.Submit{Request: request}}
	case prepared:
		return []rules.Event{rules.Prepared{Owner: owner, Handle: fmt.Sprint("handle-", owner)}}
	case confirm:
		return []rules.Event{rules.Confirm{Owner: owner}}
	case withdraw:
		return []rules.Event{rules.Withdraw{Owner: owner}}
	case cancel:
		return []rules.Event{rules.Cancel{}}
	case retry:
		return []rules.Event{rules.Retry{Reason: "the outage is over"}}
	case hint:
		return []rules.Event{rules.Hint{}}
	case hookRan:
		return []rules.Event{rules.HookRan{Hook: op.HookSettled}}
	case resolve:
		return []rules.Event{resolution(e, on)}
	case findings, forget:
	}
	for _, f := range []*finding{e.called, e.found} {
		if f != nil {
			events = append(events, f.real())
		}
	}
	if e.looked != nil {
		events = append(events, e.looked.real())
	}
	return events
}

func resolution(e event, on *op.Record) rules.Resolve {
	event := rules.Resolve{
		Resolution: op.Resolution{Version: on.Version, Status: words[e.word], Reason: "the statement", WithoutLookup: e.withoutLookup},
	}
	if e.outdated {
		event.Version--
	}
	if event.Status == op.StatusCommitted {
		event.Result = []byte(`{"from":"operator"}`)
	}
	if e.found != nil {
		event.Lookup = e.found.real()
	}
	if e.looked != nil {
		event.Search = e.looked.real()
	}
	return event
}

type application struct {
	on     *row
	now    time.Duration
	policy *rules.Policy
	event
}

// applyUnder is [rules.Apply], and returns nil for a refusal. With no row, it returns
// the new record as a store would insert it.
func (r *memo) applyUnder(policy *rules.Policy, on *row, now time.Duration, e event) *row {
	key := application{on, now, policy, e}
	next, ok := r.applied[key]
	if ok {
		return next
	}
	old, at := r.claims[e.request].Record(), op.Origin()
	if on != nil {
		old, at = on.Record, epoch.Add(now)
	}
	if record, err := rules.Apply(old, at, policy, r.events(e, old)...); err == nil {
		if record.Version <= old.Version {
			panic("the version did not rise, so a compare-and-set cannot see the write")
		}
		for _, t := range []*time.Time{
			&record.CreatedAt, &record.Deadline, &record.SettledAt, &record.ExpiresAt, &record.CheckAt, &record.DispatchAt, &record.HookAt,
		} {
			if !t.IsZero() {
				*t = t.Add(epoch.Add(now).Sub(at))
			}
		}
		next = r.share(record)
	}
	r.applied[key] = next
	return next
}

// policyIn returns the kind's policy for a process that knows of this recovery.
func (r *memo) policyIn(recovery op.Recovery) *rules.Policy {
	if r.policies[recovery] == nil {
		policy := *r.policies[op.Recovery{}]
		policy.Recovery = recovery
		r.policies[recovery] = &policy
	}
	return r.policies[recovery]
}

func (r *memo) admits(stored *row, request uint8) bool {
	same := func(stored *op.Record) (op.Fingerprint, bool) { return stored.Fingerprint, true }
	return rules.Admits(stored.Record, &r.claims[request], same) == nil
}
