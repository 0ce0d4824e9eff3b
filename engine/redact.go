package engine

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/sekali-go/sekali/operation"
)

// Redaction selects the operations to redact: by ID alone, or by a scope with either
// a key or a subject.
type Redaction struct {
	ID    operation.ID
	Scope string
	// Key also selects the steps that were derived from it, and the middleware's
	// request under it. Finding those reads the scope's operations.
	Key     string
	Subject string
	// Preview reports what would happen, and changes nothing.
	Preview bool
}

// Redacted is what became of one operation that a [Redaction] selected.
type Redacted struct {
	// Record has no request or result, whatever is stored.
	Record *operation.Record
	// Already says that there was nothing more to erase.
	Already bool
	// Left says why it was not redacted. It is nil if it was, or would be.
	Left error
}

// Redact erases, for good, the request, result, fingerprint, reasons and history of
// settled operations of any kind. It needs no encryption key. Their keys stay spent,
// and answer [operation.ErrRedacted] to any request; their subjects stay held.
//
// It returns all that it selected, in the order of their IDs. Only a nil error means
// that all are redacted. It matches [operation.ErrRefused] if some were left because
// they have work to finish, and [operation.ErrNotFound] if none was selected. Running
// it again is safe.
func (e *Engine) Redact(ctx context.Context, which Redaction) (all []Redacted, err error) {
	if err := which.validate(); err != nil {
		return nil, err
	}
	var (
		mu       sync.Mutex
		leftOver int
	)
	report := func(r *operation.Record, made bool, left error) {
		bare := *r
		bare.Request, bare.Result, bare.Sealed = nil, nil, nil
		mu.Lock()
		defer mu.Unlock()
		all = append(all, Redacted{Record: &bare, Already: !made && left == nil, Left: left})
		if left != nil {
			leftOver++
		}
	}
	if selected := e.selectedBy(ctx, which); which.Preview {
		err = preview(selected, operation.Redact, report)
	} else {
		err = e.rewriteEach(ctx, selected, operation.Redact, report)
	}
	slices.SortFunc(all, func(a, b Redacted) int { return bytes.Compare(a.Record.ID[:], b.Record.ID[:]) })
	switch {
	case err != nil:
		return all, err
	case len(all) == 0:
		return nil, operation.ErrNotFound
	case leftOver > 0:
		return all, fmt.Errorf("%w: %d of %d cannot be redacted yet", operation.ErrRefused, leftOver, len(all))
	}
	return all, nil
}

func (which Redaction) validate() error {
	byID := which.ID != operation.ID{}
	switch {
	case byID && which.Scope+which.Key+which.Subject == "":
		return nil
	case byID || (which.Key == "") == (which.Subject == ""):
		return fmt.Errorf("%w: redact by an ID alone, or by a scope with either a key or a subject", operation.ErrInvalid)
	}
	return operation.ValidateName("scope", which.Scope)
}

func (e *Engine) selectedBy(ctx context.Context, which Redaction) iter.Seq2[snapshot, error] {
	return func(yield func(snapshot, error) bool) {
		if which.Scope == "" {
			yield(find(e.lanes, which.ID))
			return
		}
		e.list(ctx, Filter{Scope: which.Scope, Subject: which.Subject, Key: which.Key, Derived: which.Key != ""})(yield)
	}
}
