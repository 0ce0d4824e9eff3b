package engine

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// rewriter returns what to store in a record's place, or nil to leave it. It needs
// no kind.
type rewriter func(*operation.Record, time.Time) (*operation.Record, error)

// rewritten hears of a record as it was last seen, whether it was written, and if it
// should have been, why not.
type rewritten func(r *operation.Record, made bool, left error)

// preview reports what rewriteEach would do.
func preview(records iter.Seq2[snapshot, error], rewrite rewriter, report rewritten) error {
	for s, err := range records {
		if err != nil {
			return err
		}
		next, left := rewrite(s.Record, s.now())
		report(s.Record, next != nil, left)
	}
	return nil
}

// rewriteEach rewrites records, which share commits, and reports each from several
// goroutines. It stops only for a failure of the store, and ends by clearing away the
// old copies.
func (e *Engine) rewriteEach(ctx context.Context, records iter.Seq2[snapshot, error], rewrite rewriter, report rewritten) error {
	if err := e.store.CanWrite(ctx); err != nil {
		return err
	}
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.running.Done()
	tasks, tasksCtx := errgroup.WithContext(ctx)
	tasks.SetLimit(listPage)
	for s, err := range records {
		tasks.Go(func() error {
			if err != nil {
				return err
			}
			return e.rewriteOne(s, rewrite, report)
		})
		if tasksCtx.Err() != nil {
			break
		}
	}
	if err := tasks.Wait(); err != nil {
		return err
	}
	if store, ok := e.store.Store.(Scrubber); ok && ctx.Err() == nil {
		if err := store.Scrub(ctx); err != nil {
			return fmt.Errorf("the records were written, but their old copies remain; run it again: %w", err)
		}
	}
	return ctx.Err()
}

func (e *Engine) rewriteOne(s snapshot, rewrite rewriter, report rewritten) error {
	for range maxRounds {
		next, left := rewrite(s.Record, s.now())
		if next == nil {
			report(s.Record, false, left)
			return nil
		}
		stored, made, err := replace(e.records, s.Record, next)
		switch {
		case made:
			report(next, true, nil)
			return nil
		case aboutOneRecord(err):
			report(s.Record, false, err)
			return nil
		case err != nil || stored.Record == nil || !stored.CreatedAt.Equal(s.CreatedAt): // Or it has expired.
			return err
		}
		s = stored
	}
	report(s.Record, false, errContended)
	return nil
}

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
	// Record has no payloads, whatever is stored.
	Record *operation.Record
	// Already says that there was nothing more to erase.
	Already bool
	// Left says why it was not redacted. It is nil if it was, or would be.
	Left error
}

// Redact erases, for good, the request, result, metadata, fingerprint, reasons and history
// of settled operations of any kind. It needs no encryption key. Their keys stay spent,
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
		bare.Request, bare.Result, bare.Metadata, bare.Notes.Mismatched, bare.Sealed = nil, nil, nil, nil, nil
		mu.Lock()
		defer mu.Unlock()
		all = append(all, Redacted{Record: &bare, Already: !made && left == nil, Left: left})
		if left != nil {
			leftOver++
		}
	}
	if selected := e.selectedBy(ctx, which); which.Preview {
		err = preview(selected, rules.Redact, report)
	} else {
		err = e.rewriteEach(ctx, selected, rules.Redact, report)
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
			yield(find(e.records, which.ID))
			return
		}
		e.list(ctx, Filter{Scope: which.Scope, Subject: which.Subject, Key: which.Key, Derived: which.Key != ""})(yield)
	}
}

// ReencryptReport counts the operations that [Engine.Reencrypt] saw.
type ReencryptReport struct {
	Rewritten int `json:"rewritten"`
	// Unchanged were under the first key already, or have no payload.
	Unchanged int `json:"unchanged"`
	// Left could not be decrypted, or were locked.
	Left int `json:"left"`
}

// Reencrypt stores every operation's payloads under the first of
// [Config.EncryptionKeys], plain ones too. It can run beside live traffic, and
// running it again resumes it.
//
// If every process encrypts with that key, then after a nil error no operation
// needs another. If some were left, the error names one of them and says why.
func (e *Engine) Reencrypt(ctx context.Context) (report ReencryptReport, err error) {
	if e.store.keys == nil {
		return report, fmt.Errorf("%w: there are no encryption keys", operation.ErrInvalid)
	}
	var (
		mu      sync.Mutex
		example error
	)
	err = e.rewriteEach(ctx, e.list(ctx, Filter{}), e.store.keys.Reseal, func(r *operation.Record, made bool, left error) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case left != nil:
			report.Left++
			example = fmt.Errorf("operation %s: %w", r.ID, left)
		case made:
			report.Rewritten++
		default:
			report.Unchanged++
		}
	})
	if err == nil && example != nil {
		err = fmt.Errorf("%d left, so keep every key; such as %w", report.Left, example)
	}
	return report, err
}
