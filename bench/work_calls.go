package main

import (
	"cmp"
	"context"
	"math/rand/v2"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// open returns the trial's system, set up for plain calls.
func (t *trial) open(ctx context.Context) (target, error) {
	switch t.System {
	case "handwritten", "tuned":
		h, err := t.openPeer(ctx)
		return h.target(h.pay), err
	case "dbos":
		return openDBOS(ctx, &t.database, t.charge, 0)
	case "river":
		r, err := openRiver(ctx, &t.database, t.charge, riverForSpeed)
		return r.target(), err
	}
	s, err := t.openSekali(ctx, t.kind())
	return s.target(), err
}

func runNew(ctx context.Context, t *trial) error {
	to, err := t.open(ctx)
	if err != nil {
		return err
	}
	return t.measure(ctx, to, t.fresh)
}

// preloadPaid makes payments, and returns a function that picks one of them.
func (t *trial) preloadPaid(ctx context.Context, to target) (func() payment, error) {
	n := cmp.Or(t.records, 10_000)
	return func() payment { return t.payment(rand.Int64N(int64(n))) }, t.preload(ctx, n, to.do) //nolint:gosec // Any will do.
}

func runReplay(ctx context.Context, t *trial) error {
	var to, replay target
	var err error
	if t.System == "handwritten" {
		var h *handwritten
		h, err = openHandwritten(ctx, &t.database, t.charge)
		to, replay = h.target(h.pay), h.target(h.replay)
	} else {
		to, err = t.open(ctx)
		replay = to
	}
	if err != nil {
		return err
	}
	paid, err := t.preloadPaid(ctx, to)
	if err != nil {
		return err
	}
	return t.measure(ctx, replay, paid)
}

func runMix(ctx context.Context, t *trial) error {
	to, err := t.open(ctx)
	if err != nil {
		return err
	}
	paid, err := t.preloadPaid(ctx, to)
	if err != nil {
		return err
	}
	return t.measure(ctx, to, func() payment {
		if rand.IntN(2) == 0 { //nolint:gosec // Any will do.
			return paid()
		}
		return t.fresh()
	})
}

func runHot(ctx context.Context, t *trial) error {
	s, err := t.openSekali(ctx, t.kind())
	if err != nil {
		return err
	}
	only := t.fresh()
	return t.measure(ctx, s.target(engine.WaitIfInProgress()), func() payment { return only })
}

func runExclusive(ctx context.Context, t *trial) error {
	kind := t.kind()
	kind.Retention = operation.Forever
	s, err := t.openSekali(ctx, kind)
	if err != nil {
		return err
	}
	return t.measure(ctx, target{paid: sekaliPaid, do: func(ctx context.Context, p payment) error {
		_, err := s.charge.Do(ctx, keyOf(p), p.request, engine.Exclusive("order:"+p.key))
		return err
	}}, t.fresh)
}

func runSubmit(ctx context.Context, t *trial) error {
	if t.System == "river" {
		return runNew(ctx, t)
	}
	s, err := t.openSekali(ctx, t.kind())
	if err != nil {
		return err
	}
	t.background(ctx, s.engine.Dispatch)
	return t.measure(ctx, target{paid: sekaliPaid, queued: true, do: func(ctx context.Context, p payment) error {
		_, err := s.charge.Submit(ctx, keyOf(p), p.request)
		return err
	}}, t.fresh)
}
