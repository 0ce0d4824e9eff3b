package engine

import (
	"context"

	"github.com/sekali-go/sekali/operation"
)

// HintEffect is [Engine.Hint] for a webhook which says that the call under a
// reference took effect. If an earlier attempt made that call, it is the one that
// is looked up, with the handle that the webhook names, if any.
func (e *Engine) HintEffect(ctx context.Context, reference, handle string) error {
	id, err := operation.ParseID(reference)
	if err != nil {
		return err
	}
	_, err = e.change(ctx, id, func(k *kind, s snapshot) (snapshot, error) {
		return k.update(s, briefly, operation.Hint{Reference: reference, Handle: handle})
	})
	return err
}
