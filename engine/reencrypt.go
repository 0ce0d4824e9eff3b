package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sekali-go/sekali/operation"
)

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
	err = e.rewriteEach(ctx, e.list(ctx, Filter{}), e.store.keys.reseal, func(r *operation.Record, made bool, left error) {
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

// reseal returns the record to write if one of its payloads is not under the first key.
func (ring keyring) reseal(r *operation.Record, _ time.Time) (*operation.Record, error) {
	if err := r.Unreadable(); err != nil {
		return nil, err
	}
	stored := asStored(r, r.Sealed)
	for _, payload := range [][]byte{stored.Request, stored.Result} {
		if id, _ := sealedWith(payload); len(payload) > 0 && id != ring[0].ID {
			next := *r
			next.Sealed = new(operation.Sealed) // Nothing of the old is kept.
			next.Version++
			return &next, nil
		}
	}
	return nil, nil
}
