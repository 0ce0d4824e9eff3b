package interleave_test

import (
	"encoding/json"
	"fmt"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// rules is package operation, with each result computed once. Equal values share
// a pointer, which makes states cheap to compare.
type rules struct {
	policy   op.Policy
	claims   [3]op.Claim // By request.
	rows     map[string]*row
	applied  map[application]*row
	targets  pool[op.Target]
	findings pool[finding]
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

const retention = 72 * time.Hour

func newRules(c cast, p provider) *rules {
	r := &rules{
		policy: op.Policy{
			Timeout: 30 * time.Second, AbsentAfter: p.absentAfter, Prepares: p.prepares, Closes: p.closes,
			ReviewAfter: time.Hour, ReviewPendingAfter: 2 * time.Hour,
			MinBackoff: 30 * time.Second, MaxBackoff: time.Hour, MaxAttempts: 2,
		},
		rows: map[string]*row{}, applied: map[application]*row{},
		targets: pool[op.Target]{}, findings: pool[finding]{}, ledgers: pool[ledger]{},
	}
	for i, request := range [][]byte{usualRequest: []byte("500"), otherRequest: []byte("501"), noRequest: nil} {
		// An ID that ends in zeros has no jitter, so more moments coincide.
		r.claims[i] = op.Claim{ID: op.ID{1}, Request: request, Fingerprint: op.Fingerprint{byte(i)}, Retention: retention}
		if c.has(hookRunner) && i != noRequest {
			r.claims[i].Hooks = op.HookSettled
		}
	}
	return r
}

// row is a stored record.
type row struct {
	*op.Record
	target *op.Target
	born   time.Duration
}

// share drops what only tells apart the ways to a state: the history, and the
// version, for which [actor.current] stands.
func (r *rules) share(record *op.Record) *row {
	record.Notes.History, record.Version = nil, 1
	text, err := json.Marshal(record)
	if err != nil {
		panic(err)
	}
	shared, ok := r.rows[string(text)]
	if !ok {
		shared = &row{Record: record, target: r.targets.share(record.Target()), born: record.CreatedAt.Sub(epoch)}
		r.rows[string(text)] = shared
	}
	return shared
}

func (r *row) describe() string {
	if r == nil {
		return "the row is deleted"
	}
	text := fmt.Sprintf("the row is %s (attempt %d", r.Status, r.Attempt)
	for _, note := range []struct {
		word string
		set  bool
	}{
		{"presumed", r.Notes.Presumed}, {"proved", r.Notes.Proved}, {"closing", r.Notes.Closing}, {"cancel asked", r.Notes.CancelAsked},
		{"owed a recheck", len(r.Notes.Rechecks) > 0}, {"owed a hook", r.Notes.HooksOwed != 0}, {string(r.Review), r.Review != ""},
	} {
		if note.set {
			text += ", " + note.word
		}
	}
	return text + ")"
}

// finding is an [op.Finding] that can be compared.
type finding struct {
	target    *op.Target
	source    op.Source
	verdict   op.Verdict
	startedAt time.Duration
	call      int // Its number in the ledger, from 1.
	open      bool
}

func (f *finding) real() op.Finding {
	found := op.Finding{Target: *f.target, Source: f.source, Verdict: f.verdict, Open: f.open}
	if f.source != op.FromCall {
		found.StartedAt = epoch.Add(f.startedAt)
	}
	if f.call > 0 {
		// Each source words its result in its own way, so a rewritten answer shows.
		found.ProviderID = fmt.Sprint("call-", f.call)
		found.Result = fmt.Appendf(nil, `{"call":%d,"from":%q}`, f.call, f.source)
	}
	return found
}

type eventKind uint8

const (
	findings eventKind = iota // With none, only time passes.
	start
	dispatch
	submit
	prepared
	confirm
	cancel
	resolve
	hint
	hookRan
)

// event is the events of one write, in a form that can be compared.
type event struct {
	kind          eventKind
	request       uint8
	owner         uint8
	word          uint8
	outdated      bool
	called, found *finding
}

// words are what an operator can say.
var words = []op.Status{op.StatusNoEffect, op.StatusCancelled, op.StatusDeclined, op.StatusCommitted}

func (r *rules) events(e event, on *op.Record) (events []op.Event) {
	owner, request := op.Token(e.owner), r.claims[e.request].Request
	switch e.kind {
	case start:
		event := op.Start{Owner: owner, Request: request}
		if e.found != nil {
			event.After = new(e.found.real())
		}
		return []op.Event{event}
	case dispatch:
		return []op.Event{op.Start{Owner: owner, Request: on.Request, Background: true}}
	case submit:
		return []op.Event{op.Submit{Request: request}}
	case prepared:
		return []op.Event{op.Prepared{Owner: owner, Handle: fmt.Sprint("handle-", owner)}}
	case confirm:
		return []op.Event{op.Confirm{Owner: owner}}
	case cancel:
		return []op.Event{op.Cancel{}}
	case hint:
		return []op.Event{op.Hint{}}
	case hookRan:
		return []op.Event{op.HookRan{Hook: op.HookSettled}}
	case resolve:
		event := op.Resolve{Resolution: op.Resolution{Version: on.Version, Status: words[e.word], Reason: "the statement"}}
		if e.outdated {
			event.Version--
		}
		if event.Status == op.StatusCommitted {
			event.Result = []byte(`{"from":"operator"}`)
		}
		if e.found != nil {
			event.Lookup = e.found.real()
		}
		return []op.Event{event}
	case findings:
	}
	for _, f := range []*finding{e.called, e.found} {
		if f != nil {
			events = append(events, f.real())
		}
	}
	return events
}

type application struct {
	on  *row
	now time.Duration
	event
}

// apply is [op.Apply], and returns nil for a refusal. With no row, it returns the
// new record as a store would insert it.
func (r *rules) apply(on *row, now time.Duration, e event) *row {
	key := application{on, now, e}
	next, ok := r.applied[key]
	if ok {
		return next
	}
	old, at := r.claims[e.request].Record(), op.Origin()
	if on != nil {
		old, at = on.Record, epoch.Add(now)
	}
	if record, err := op.Apply(old, at, r.policy, r.events(e, old)...); err == nil {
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

func (r *rules) admits(stored *row, request uint8) bool {
	same := func(stored *op.Record) (op.Fingerprint, bool) { return stored.Fingerprint, true }
	return stored.Admits(&r.claims[request], same) == nil
}

func (r *rules) notSent(target *op.Target) *finding {
	return r.findings.share(finding{target: target, source: op.FromCall, verdict: op.NoEffect})
}

func (f *finding) String() string {
	if f.open {
		return "declined, but open"
	}
	return f.verdict.String()
}
