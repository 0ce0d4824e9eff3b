package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/fair"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// post is a request to perform an operation.
type post struct {
	kind      *handle
	key       operation.Key
	body      json.RawMessage
	subject   string
	exclusive bool
	preferences
	// slot is its place among the kind's calls, if it has one, which do gives back.
	slot fair.Grant
}

// outcome is what the engine said of a post.
type outcome struct {
	// record is nil if the store could not be reached, or the post was refused.
	record *operation.Record
	err    error
	// own says that this request made the attempt or stored the operation.
	own bool
	// queued says that this request stored it for a dispatcher.
	queued bool
}

func outcomeOf(res engine.Result[json.RawMessage], err error) outcome {
	return outcome{record: res.Record, err: err, own: res.Record != nil && !res.Replayed}
}

// mayRepeat reports whether an earlier request's call is open, and was sent to a
// provider that de-duplicates.
func (o outcome) mayRepeat() bool {
	return o.record != nil && !o.own && o.record.Notes.Repeat.Destination != 0 &&
		(o.record.Status == operation.StatusUnknown || o.record.Status == operation.StatusInFlight)
}

func (g *gateway) perform(x *exchange) reply {
	p, problem := g.readPost(x)
	if problem == nil {
		problem = x.enterToWork(g.clientCapacity)
	}
	if problem != nil {
		return refuse(problem)
	}
	var o outcome
	until, callSlots := time.Now().Add(p.wait), g.served[*p.kind].callSlots
	switch {
	case p.async:
		// Only a caller's Do repeats a call, and this caller is asking again.
		if o = p.submit(x.ctx); o.mayRepeat() && p.trySlot(x, callSlots) {
			o = p.doUntil(x, until)
		}
	case !p.takeSlot(x, callSlots):
		return refuse(overloaded())
	case p.waits:
		o = p.doUntil(x, until)
	default:
		o = p.do(x.ctx)
	}
	if p.waits && o.record != nil && errors.Is(o.err, operation.ErrUnresolved) {
		o = p.await(x, o, until)
	}
	if problem := g.reserveReply(x, o.record); problem != nil {
		return refuse(problem)
	}
	re := g.answerPost(x, p, o)
	p.report(x.w.Header(), re.status)
	return re
}

// readPost checks all that it can before it reads the body.
func (g *gateway) readPost(x *exchange) (*post, *httpapi.Problem) {
	kind, err := g.engine.JSON(x.r.PathValue("kind"))
	if err != nil {
		return nil, httpapi.NotFound.With("There is no such kind.")
	}
	if x.kind = x.r.PathValue("kind"); !slices.Contains(x.client.kinds, *kind) {
		return nil, httpapi.Forbidden.With("The kind is not among this client's.")
	}
	x.owner.Kind = g.served[*kind].name
	name, problem := httpapi.ParseKey(x.r.Header)
	if problem != nil {
		return nil, problem
	}
	p := &post{kind: kind, key: operation.Key{Scope: x.client.scope, Name: name}, preferences: parsePreferences(x.r.Header)}
	x.id = g.engine.ID(p.key)

	query, problem := parseQuery(x.r, "subject", "exclusive")
	if problem != nil {
		return nil, problem
	}
	p.subject, p.exclusive = query.Get("subject"), query.Get("exclusive") == "true"
	if query.Has("exclusive") && !p.exclusive && query.Get("exclusive") != "false" {
		return nil, httpapi.InvalidRequest.With("exclusive is true or false.")
	}
	if p.exclusive && p.subject == "" {
		return nil, httpapi.InvalidRequest.With("exclusive needs a subject.")
	}

	if problem = checkMediaType(x.r.Header); problem != nil {
		return nil, problem
	}
	if p.body, problem = x.readBody(g.clientCapacity); problem != nil {
		return nil, problem
	}
	if p.body = bytes.TrimPrefix(p.body, []byte("\uFEFF")); len(p.body) == 0 {
		return nil, httpapi.InvalidRequest.With("The body is empty. Send the request as JSON.")
	}
	return p, nil
}

func (p *post) option() engine.Option {
	if p.exclusive {
		return engine.Exclusive(p.subject)
	}
	return engine.Subject(p.subject)
}

// maxSlotWait is how long a post that names no wait of its own waits for its slot.
const maxSlotWait = 30 * time.Second

func (p *post) trySlot(x *exchange, callSlots *fair.Pool) (ok bool) {
	p.slot, ok = callSlots.Try(x.owner, 1)
	return ok
}

func (p *post) takeSlot(x *exchange, callSlots *fair.Pool) bool {
	if p.trySlot(x, callSlots) {
		return true
	}
	timeout := maxSlotWait
	if p.waits {
		timeout = p.wait
	}
	ctx, cancel := x.waiting(time.Now().Add(timeout))
	defer cancel()
	var err error
	p.slot, err = callSlots.Acquire(ctx, x.owner, 1)
	return err == nil
}

func (p *post) do(ctx context.Context) outcome {
	defer p.slot.Release()
	return outcomeOf(p.kind.Do(ctx, p.key, p.body, p.option()))
}

func (p *post) submit(ctx context.Context) outcome {
	ticket, err := p.kind.Submit(ctx, p.key, p.body, p.option())
	switch {
	case err == nil:
		o := outcomeOf(p.kind.Get(ctx, p.key))
		o.own, o.queued = !ticket.Duplicate, !ticket.Duplicate
		return o
	case errors.Is(err, operation.ErrCancelled), errors.Is(err, operation.ErrNoEffect), errors.Is(err, operation.ErrRedacted),
		errors.Is(err, operation.ErrUnresolved) && p.isHeld(ctx):
		// No dispatcher will take it, so it is answered as if nothing was preferred.
		return p.do(ctx)
	}
	return outcome{err: err}
}

// isHeld reports whether a cancel or a conflict keeps the key from being sent again.
func (p *post) isHeld(ctx context.Context) bool {
	res, err := p.kind.Get(ctx, p.key)
	return res.Record != nil && res.Record.Status == operation.StatusNoEffect && errors.Is(err, operation.ErrUnresolved)
}

// recheck is how often doUntil looks for a record that it can answer from.
const recheck = 100 * time.Millisecond

// doUntil is do, but once the time is up and the operation is stored, it answers
// while the call goes on.
func (p *post) doUntil(x *exchange, until time.Time) outcome {
	var done outcome
	calling := make(chan struct{})
	go func() {
		defer close(calling)
		done = p.do(x.ctx)
	}()
	timer := time.NewTimer(max(time.Until(until), recheck))
	defer timer.Stop()
	for {
		select {
		case <-calling:
			return done
		case <-timer.C:
		}
		if o := outcomeOf(p.kind.Get(x.ctx, p.key)); o.record != nil && o.record.Status.Unresolved() && p.isFor(o.record) {
			x.calling, o.own = calling, true
			return o
		}
		timer.Reset(recheck)
	}
}

// isFor keeps a request that Do has yet to refuse from getting another's operation.
func (p *post) isFor(r *operation.Record) bool {
	fingerprint, err := p.kind.Validate(p.key, p.body, p.option())
	claim := rules.Claim{Fingerprint: fingerprint, Subject: p.subject, Exclusive: p.exclusive}
	asStored := func(r *operation.Record) (operation.Fingerprint, bool) { return r.Fingerprint, true }
	return err == nil && rules.Admits(r, &claim, asStored) == nil
}

// await waits for an unresolved operation, and returns the latest that is known.
func (p *post) await(x *exchange, o outcome, until time.Time) outcome {
	ctx, cancel := x.waiting(until)
	defer cancel()
	if res, err := p.kind.Wait(ctx, p.key); res.Record != nil {
		o.record, o.err = res.Record, err
	}
	return o
}

func (g *gateway) answerPost(x *exchange, p *post, o outcome) reply {
	code := operation.CodeOf(o.err)
	switch code {
	case operation.CodeUnreadable:
		return unavailable(o.err)
	case operation.CodeMismatch:
		return refuse(httpapi.Mismatch.With("Send the first request unchanged, or use a new key for a new intent."))
	case operation.CodeSubjectTaken:
		return refuse(httpapi.SubjectTaken.With("Nothing was sent. List the subject's operations to see which one holds it."))
	case operation.CodeInvalid:
		return refuse(httpapi.InvalidRequest.With(o.err.Error()))
	case operation.CodeInProgress:
		if o.record == nil || !o.own && !p.async {
			return refuse(httpapi.InProgress.With("Send the same request with the same key again, never with a new key."))
		}
	default:
	}
	switch {
	case o.record == nil && code == operation.CodeUnavailable:
		return reply{problem: httpapi.ProviderUnavailable.With("Nothing was stored or sent. Send the same request again."), cause: o.err}
	case o.record == nil:
		return unavailable(o.err)
	case code == operation.CodeRedacted:
		return refuse(httpapi.Redacted(o.record))
	case rules.AwaitsCaller(o.record) && x.calling == nil:
		return unavailable(o.err) // After a 202, a client might only poll.
	case errors.Is(o.err, operation.ErrUnresolved):
		return x.accepted(g.instructed(x, o.record))
	case o.queued && !p.waits:
		// The status does not depend on how quick the dispatcher was.
		return x.accepted(documentOf(o.record))
	case errors.Is(o.err, operation.ErrNoEffect):
		x.w.Header().Set("Retry-After", "1")
		re := jsonReply(http.StatusServiceUnavailable, documentOf(o.record))
		re.cause = o.err
		return re
	case o.record.Status.Settled():
		if !o.own {
			httpapi.MarkReplay(x.w.Header(), o.record)
		}
		return x.final(o.record)
	}
	return unavailable(o.err)
}
