package providertest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// trial is one case: an adapter, its proxy and an attempt. Its methods take the
// steps that an engine would, and check what must hold after any of them.
type trial[Req, Res any] struct {
	*suite[Req, Res]
	plan     plan
	proxy    *proxy
	provider engine.Caller[Req, Res]
	attempt  engine.Attempt[Req]
	// moved is the latest count of the attempt's movements.
	moved    int
	failures []failure
}

// said is what a step came to.
type said struct {
	step       string
	verdict    operation.Verdict
	open       bool
	statusOnly bool
	httpStatus int
	providerID string
	handle     string
	reason     string
	sent       []request
}

func (s said) is(verdicts ...operation.Verdict) bool { return slices.Contains(verdicts, s.verdict) }

func (s said) String() string {
	if s.reason == "" {
		return fmt.Sprintf("%s said %s", s.step, s.verdict)
	}
	return fmt.Sprintf("%s said %s (%s)", s.step, s.verdict, s.reason)
}

func (t *trial[Req, Res]) fail(broken promise, format string, args ...any) {
	fault := "none"
	if !t.plan.clean() {
		fault = fmt.Sprintf("request %d of the step: %s", t.plan.index+1, t.plan.name)
	}
	t.failures = append(t.failures, failure{broken, fault, operation.Printable(t.redact(fmt.Sprintf(format, args...)))})
}

// stop fails the case and ends it.
func (t *trial[Req, Res]) stop(broken promise, format string, args ...any) {
	t.fail(broken, format, args...)
	runtime.Goexit()
}

func (t *trial[Req, Res]) need(what string, err error) {
	if err != nil {
		t.stop(setUp, "%s: %v", what, err)
	}
}

func (t *trial[Req, Res]) redact(text string) string {
	for _, secret := range t.cfg.Secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}

func (t *trial[Req, Res]) checkSecrets(where, text string) {
	if t.redact(text) != text {
		t.fail(noSecret, "%s holds one of Config.Secrets", where)
	}
}

// restart builds the adapter anew, as another process would.
func (t *trial[Req, Res]) restart() {
	var err error
	t.provider, err = t.cfg.build(t.proxy.url)
	t.need("Config.New", err)
}

// draft begins an attempt that is not yet prepared.
func (t *trial[Req, Res]) draft(fresh func() (Req, error)) {
	request, err := fresh()
	t.need("making a request", err)
	// A reconciler and a dispatcher have only the stored request.
	if request, _, err = throughJSON(request); err != nil {
		t.stop(survivesJSON, "the request %v", err)
	}
	if validator, ok := t.provider.(engine.Validator[Req]); ok {
		t.need("Validate refused the request", validator.Validate(request))
	}
	record := operation.Record{Retention: operation.Forever, ReferenceForm: t.traits.Reference}
	_, _ = rand.Read(record.ID[:])          // It never fails.
	record.ID[6] = record.ID[6]&0x0f | 0x80 // An ID is a UUID of version 8,
	record.ID[8] = record.ID[8]&0x3f | 0x80 // with the usual variant.
	reference := record.Reference()
	t.moved, t.attempt = 0, engine.Attempt[Req]{
		Key: operation.Key{Scope: cmp.Or(t.cfg.Scope, "providertest"), Name: reference}, Reference: reference, Request: request,
	}
}

// start begins an attempt that is ready for its call.
func (t *trial[Req, Res]) start(fresh func() (Req, error)) {
	t.draft(fresh)
	if t.prepares {
		_, err := t.prepare(plan{})
		t.need("Prepare failed with no fault", err)
	}
}

// reach begins an attempt and makes its call with no fault. The attempt learns
// the provider's id only if its lookup needs that.
func (t *trial[Req, Res]) reach(fresh func() (Req, error), want operation.Verdict) said {
	t.start(fresh)
	called := t.call(plan{})
	t.finish(called, want)
	if moved := t.movements(); !t.isTrue(called, want) || moved != movementsOf(want) {
		t.stop(clearAnswer, "%s with no fault, and money moved %d times; want %s and %d", called, moved, want, movementsOf(want))
	}
	if t.traits.Lookup == engine.LookupByProviderID && called.providerID == "" && called.is(operation.Succeeded, operation.Pending) {
		t.stop(idIsNamed, "%s, with no ProviderID", called)
	}
	t.followID(called)
	return called
}

// isTrue reports whether a call that arrived may say this of itself.
func (t *trial[Req, Res]) isTrue(called said, want operation.Verdict) bool {
	return called.is(want) || t.awaitsFinish(called, want)
}

func (t *trial[Req, Res]) awaitsFinish(s said, want operation.Verdict) bool {
	return t.cfg.Finish != nil && s.is(operation.Pending) && (want == operation.Succeeded || want == operation.Declined)
}

// waitsSincePrepare reports whether a step shows a page that Prepare made, which
// waits for its customer whether or not the call has arrived.
func (t *trial[Req, Res]) waitsSincePrepare(s said) bool {
	return t.prepares && t.awaitsFinish(s, operation.Succeeded)
}

// finish ends a call that a step has shown to be waiting, and reports whether it was.
func (t *trial[Req, Res]) finish(s said, want operation.Verdict) bool {
	if !t.awaitsFinish(s, want) {
		return false
	}
	attempt := t.attempt
	attempt.ProviderID = cmp.Or(s.providerID, attempt.ProviderID)
	t.need("Config.Finish", t.cfg.Finish(attempt))
	return true
}

// proceed lets all that is under way reach its end, if it still can, and returns
// the movements after it.
func (t *trial[Req, Res]) proceed() int {
	t.deliver()
	if t.cfg.Finish != nil {
		_ = t.cfg.Finish(t.attempt) // It fails if the attempt is closed, and the ledger shows that.
	}
	return t.movements()
}

// followID keeps the provider's id, if the lookup needs it.
func (t *trial[Req, Res]) followID(called said) {
	if t.traits.Lookup == engine.LookupByProviderID {
		t.attempt.ProviderID = cmp.Or(t.attempt.ProviderID, called.providerID)
	}
}

// canLookUp reports whether an engine would look the attempt up now.
func (t *trial[Req, Res]) canLookUp() bool {
	return t.traits.Lookup == engine.LookupByReference || t.traits.Lookup == engine.LookupByProviderID && t.attempt.ProviderID != ""
}

// hold begins an attempt whose call is still on its way.
func (t *trial[Req, Res]) hold() { t.spoil(held) }

// spoil begins an attempt that can move money, and makes its call under a fault.
func (t *trial[Req, Res]) spoil(f fault) said {
	t.start(t.cfg.Succeeds)
	called := t.call(plan{f, t.mover})
	t.movements()
	return called
}

func movementsOf(verdict operation.Verdict) int {
	if verdict == operation.Succeeded {
		return 1
	}
	return 0
}

// movements also checks that the count never falls, and never passes one.
func (t *trial[Req, Res]) movements() int {
	moved, err := t.cfg.Movements(t.attempt)
	t.need("Config.Movements", err)
	if moved > 1 {
		t.stop(oneSend, "money moved %d times", moved)
	}
	if moved < t.moved {
		t.stop(neverUndone, "money had moved, and now has not")
	}
	t.moved = moved
	return moved
}

// deliver lets the request that has been held longest arrive, and returns the
// movements after it.
func (t *trial[Req, Res]) deliver() int {
	t.need("delivering a held request", t.proxy.deliver())
	return t.movements()
}
