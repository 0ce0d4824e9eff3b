package fair

import (
	"context"
	"errors"
	"io"
	"sync"
)

// SmallPayload is how many bytes of each payload no pool counts, so that large ones
// never hold up an ordinary request. Bounds on numbers of requests cover those.
const SmallPayload = 16 << 10

// ErrNoRoom means that a body was not read, because others held all the memory for it.
var ErrNoRoom = errors.New("other large bodies left no memory for it")

// Budget is the bytes that one piece of work holds for the body that it read last.
// It is also a context, from which [BudgetOf] gets it back.
type Budget struct {
	context.Context
	pool  *Pool
	owner Owner

	mu       sync.Mutex
	grant    Grant
	released bool
}

// NewBudget returns a budget that holds nothing yet. Release it when the work is over.
func NewBudget(ctx context.Context, pool *Pool, owner Owner) *Budget {
	return &Budget{Context: ctx, pool: pool, owner: owner}
}

type budgetKey struct{}

// Value implements [context.Context].
func (b *Budget) Value(key any) any {
	if key == (budgetKey{}) {
		return b
	}
	return b.Context.Value(key)
}

// BudgetOf returns the budget that ctx comes from, or nil.
func BudgetOf(ctx context.Context) *Budget {
	b, _ := ctx.Value(budgetKey{}).(*Budget)
	return b
}

// Release gives the bytes back. A read that outlasts it holds none.
func (b *Budget) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.grant.Release()
	b.released = true
}

// Reader counts a body of about size bytes. Past [SmallPayload] it waits, until ctx
// ends, for room for all of it: readers that each held a part could wait for each other.
func (b *Budget) Reader(ctx context.Context, body io.ReadCloser, size int) io.ReadCloser {
	return &reader{ReadCloser: body, ctx: ctx, budget: b, size: size}
}

type reader struct {
	io.ReadCloser
	ctx        context.Context
	budget     *Budget
	size, read int
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	wasSmall := r.read <= SmallPayload
	if r.read += n; r.read <= SmallPayload {
		return n, err
	}
	b := r.budget
	if wasSmall {
		b.hold(Grant{}) // Nobody waits while holding.
		grant, err := b.pool.Acquire(r.ctx, b.owner, max(r.size, r.read)-SmallPayload)
		if err != nil {
			return 0, ErrNoRoom
		}
		b.hold(grant)
	}
	if err != nil || r.read > r.size {
		b.mu.Lock()
		defer b.mu.Unlock()
		if !b.released {
			b.grant.Resize(r.read - SmallPayload)
		}
	}
	return n, err
}

func (b *Budget) hold(grant Grant) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.grant.Release()
	if b.grant = grant; b.released {
		b.grant.Release()
	}
}
