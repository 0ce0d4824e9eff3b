package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// maxVerdictWait is how long a verdict waits for the hook that shares its transaction,
// and for that hook's connection.
const maxVerdictWait = 100 * time.Millisecond

// recordCall is commit 2: it writes what a call has shown. If that settles the
// operation, OnSettled shares the commit where it can. Otherwise the hook is owed.
func (k *kind) recordCall(ctx context.Context, s snapshot, events []rules.Event, show func(*operation.Record) shown) (snapshot, error) {
	c := change{from: s, events: events, timeout: k.engine.config.WriteRetry}
	if len(k.hooks) == 0 || k.hooks[0].which != operation.HookSettled {
		return k.write(c)
	}
	h := k.hooks[0]
	c.next, _ = rules.Apply(s.Record, s.now(), k.policy(), events...) // write reports a refusal.
	switch {
	case c.next == nil || rules.RunnableHooks(c.next)&h.which == 0:
	case h.queue != nil:
		return k.writeWithStatements(c, h, show(c.next))
	// A crash during the hook loses the verdict, which only a lookup can bring back.
	case h.runFirst != nil && k.settings.Finds(rules.TargetOf(s.Record)):
		return k.writeWithHook(context.WithoutCancel(ctx), c, h, show(c.next))
	}
	return k.write(c)
}

// writeWithStatements puts a verdict and its hook's statements into the group commit.
// If they fail, the hook is owed, and its next run reports why.
func (k *kind) writeWithStatements(c change, h hook, settled shown) (snapshot, error) {
	var statements Statements
	err := k.safely(h.name, func() (err error) {
		statements, err = h.queue(settled)
		return err
	})
	if err != nil {
		return k.write(c)
	}
	hooked, err := k.markDone(k.engine.records.shared, c.from, c.next, h, Write{Statements: statements})
	return k.finishWrite(c, hooked, err)
}

// writeWithHook runs a hook, and ends its transaction with the verdict. Until then the
// record is not locked, so the verdict goes ahead alone after maxVerdictWait.
func (k *kind) writeWithHook(ctx context.Context, c change, h hook, settled shown) (snapshot, error) {
	// Alone, it leases the hook, so that no one else starts what is running here.
	leased, ahead := *c.next, c
	leased.HookAt, ahead.next = leased.HookAt.Add(k.settings.Timeout), &leased
	alone := sync.OnceValues(func() (snapshot, error) { return k.write(ahead) })
	timer := time.AfterFunc(maxVerdictWait, func() { _, _ = alone() })

	wait, stop := context.WithTimeout(ctx, k.hookWait())
	defer stop()
	if !k.takeHookSlot(wait) {
		timer.Stop()
		s, err := alone()
		if err == nil && s.Record == &leased {
			k.engine.moveLease(&leased, c.next) // The hook is left to a reconciler.
		}
		return s, err
	}
	defer k.engine.hookSlots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, k.settings.Timeout)
	defer cancel()

	var (
		hooked        snapshot
		ran, together bool
	)
	err := k.safely(h.name, func() error {
		return h.runFirst(ctx, settled, func(rows Rows) (err error) {
			from := c.from
			if ran, together = true, timer.Stop(); !together {
				if from, err = alone(); err != nil || from.Record != &leased {
					return errHookRaced
				}
			}
			hooked, err = k.markDone(k.engine.txIO(ctx, rows), from, c.next, h, Write{Last: true})
			return err
		})
	})
	switch {
	case together:
		return k.finishWrite(c, hooked, err)
	case err == nil:
		return hooked, nil
	}
	timer.Stop()
	s, unwritten := alone()
	if !ran && unwritten == nil && s.Record == &leased {
		s = k.hookFailed(s, h, err)
	}
	return s, unwritten
}

// finishWrite follows the commit of a verdict with its hook, which ended with err.
func (k *kind) finishWrite(c change, hooked snapshot, err error) (snapshot, error) {
	if err == nil {
		k.reportChange(c.from.Record, hooked.Record)
		return hooked, nil
	}
	if !errors.Is(err, ErrNotWritten) && !errors.Is(err, errHookRaced) {
		c.unclear = hooked.Record
	}
	return k.write(c)
}
