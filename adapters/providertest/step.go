package providertest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (t *trial[Req, Res]) prepare(p plan) (requests int, err error) {
	preparer, _ := t.provider.(engine.Preparer[Req])
	attempt, handle := t.attempt, ""
	sent := t.run("Prepare", p, func(ctx context.Context) { handle, err = preparer.Prepare(ctx, attempt) })
	if err != nil {
		t.checkSecrets("the error of Prepare", err.Error())
	} else {
		t.checkSecrets("the handle", handle)
		t.attempt.Handle = handle
	}
	if t.movements() > 0 {
		t.stop(harmlessPrep, "money moved before the call")
	}
	return len(sent), err
}

func (t *trial[Req, Res]) call(p plan) said {
	called := t.ask("Call", p, t.provider.Call)
	for i, req := range called.sent {
		for _, earlier := range called.sent[:i] {
			if !earlier.reads() && earlier.path() == req.path() && (earlier.method == req.method || req.redirected) {
				t.stop(oneSend, "%s %s was sent again; turn retries and redirects off, as sendonce does", earlier.method, earlier.path())
			}
		}
	}
	return called
}

func (t *trial[Req, Res]) lookup(p plan) said {
	provider, _ := t.provider.(engine.Provider[Req, Res])
	found := t.read("Lookup", p, provider.Lookup)
	if t.traits.NoAbsent && found.is(operation.Absent) {
		t.fail(traitsHold, "%s, but NoAbsent is set", found)
	}
	return found
}

// findByReference asks with what an engine knows of an attempt that its database has lost.
func (t *trial[Req, Res]) findByReference(p plan) said {
	finder, _ := t.provider.(engine.Finder[Req, Res])
	return t.read("FindByReference", p, func(ctx context.Context, attempt engine.Attempt[Req]) (engine.Outcome[Res], error) {
		attempt.Handle, attempt.ProviderID = "", ""
		return finder.FindByReference(ctx, attempt)
	})
}

// read takes a step that must have no effect.
func (t *trial[Req, Res]) read(name string, p plan, step asking[Req, Res]) said {
	before := t.movements()
	found := t.ask(name, p, step)
	t.moved = 0 // A fall in the count is the lookup's doing, not a cancel's.
	if after := t.movements(); after != before {
		t.stop(harmlessLookup, "money had moved %d times before a lookup, and %d after it", before, after)
	}
	return found
}

func (t *trial[Req, Res]) cancel(p plan) said {
	canceler, _ := t.provider.(engine.Canceler[Req, Res])
	closed := t.ask("Cancel", p, canceler.Cancel)
	t.attempt.Closed = closed.is(operation.Closed)
	return closed
}

// verdicts has those that an engine takes from each step. It reads the others as unknown.
var verdicts = map[string][]operation.Verdict{
	"Call":            {operation.Succeeded, operation.Declined, operation.Pending, operation.Reversed, operation.Rejected, operation.NoEffect},
	"Lookup":          {operation.Succeeded, operation.Declined, operation.Pending, operation.Reversed, operation.Absent},
	"FindByReference": {operation.Succeeded, operation.Declined, operation.Pending, operation.Reversed, operation.Absent},
	"Cancel":          {operation.Succeeded, operation.Closed},
}

// asking is a step that gives an outcome.
type asking[Req, Res any] func(context.Context, engine.Attempt[Req]) (engine.Outcome[Res], error)

func (t *trial[Req, Res]) ask(name string, p plan, step asking[Req, Res]) said {
	var out engine.Outcome[Res]
	var err error
	attempt := t.attempt
	sent := t.run(name, p, func(ctx context.Context) { out, err = step(ctx, attempt) })

	s := said{
		step: name, open: out.Open, statusOnly: out.StatusOnly, httpStatus: out.HTTPStatus,
		providerID: out.ProviderID, handle: out.Handle, reason: cmp.Or(out.Conflict, out.Reason), sent: sent,
	}
	t.checkSecrets("the reason of "+name, out.Reason)
	t.checkSecrets("the conflict of "+name, out.Conflict)
	t.checkSecrets("the handle of "+name, out.Handle)
	t.checkSecrets("the provider id of "+name, out.ProviderID)
	if err != nil {
		s.reason = err.Error()
		t.checkSecrets("the error of "+name, s.reason)
	} else if out.Conflict == "" && slices.Contains(verdicts[name], out.Verdict) {
		s.verdict = out.Verdict
	}
	if s.is(operation.Succeeded, operation.Declined, operation.Pending, operation.Reversed, operation.Rejected) {
		t.checkResult(s, out.Value)
	}
	return s
}

func (t *trial[Req, Res]) checkResult(s said, result Res) {
	if matcher, ok := t.provider.(engine.Matcher[Req, Res]); ok && !s.is(operation.Declined, operation.Rejected) {
		if err := matcher.Match(t.attempt.Request, result); err != nil {
			t.checkSecrets("the error of Match", err.Error())
			// A call's answer need not repeat the request.
			if s.step != "Call" || !errors.Is(err, engine.ErrFieldMissing) {
				t.fail(matchAccepts, "%s, and Match said: %v", s, err)
			}
		}
	}
	if raw, ok := any(result).(json.RawMessage); ok && len(raw) == 0 {
		return // An engine stores it as null.
	}
	_, stored, err := throughJSON(result)
	if err != nil {
		t.fail(survivesJSON, "%s, with a result that %v", s, err)
	}
	t.checkSecrets("the result of "+s.step, string(stored))
}

// throughJSON stores a value and reads it back, as an engine does.
func throughJSON[T any](value T) (back T, stored []byte, err error) {
	encode := func(value T) ([]byte, error) {
		var buf bytes.Buffer
		encoder := json.NewEncoder(&buf)
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(value)
		return buf.Bytes(), err
	}
	if stored, err = encode(value); err != nil {
		return back, nil, fmt.Errorf("cannot be written: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.UseNumber()
	if err = decoder.Decode(&back); err != nil {
		return back, stored, fmt.Errorf("cannot be read back: %w", err)
	}
	again, _ := encode(back)
	if !sameJSON(stored, again) || isZero(back) && !isZero(value) {
		return back, stored, fmt.Errorf("is read back as another %T", value)
	}
	return back, stored, nil
}

func sameJSON(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

func isZero(value any) bool {
	v := reflect.Indirect(reflect.ValueOf(value))
	return !v.IsValid() || v.IsZero()
}

// run takes one step under a plan, and returns the requests that it made.
func (t *trial[Req, Res]) run(name string, p plan, step func(context.Context)) []request {
	t.proxy.begin(p)
	ctx := newDeadline(stepTimeout)
	defer ctx.pass()
	ended := make(chan any, 1)
	go func() {
		defer func() { ended <- recover() }()
		step(ctx)
	}()

	passed := ctx.Done()
	var overdue <-chan time.Time
	for {
		select {
		case <-t.proxy.stalled:
			ctx.pass()
		case resume := <-t.proxy.paused:
			func() {
				defer close(resume)
				t.proceed()
			}()
		case <-passed:
			passed, overdue = nil, time.After(t.grace)
		case <-overdue:
			t.stuck = true
			t.stop(endsInTime, "%s still ran %v after its context had ended", name, t.grace)
		case value := <-ended:
			sent, err := t.proxy.end()
			t.need(name, err)
			if value != nil {
				t.stop(noPanic, "%s panicked: %v", name, value)
			}
			return sent
		}
	}
}
