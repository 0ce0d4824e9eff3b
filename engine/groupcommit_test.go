package engine_test

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

// crowd starts a Do for each name, and holds the store until all have begun.
// Each write then goes through fault.
func (f *fixture) crowd(store *tappedStore, names []string, fault writeFault) []laterAnswer {
	var begun atomic.Int64
	charge := f.register(chargeKind{Provider: countedValidation{f.provider, &begun}})
	commit := newStall(f.t)
	store.onWrite(func(writes []engine.Write, write func() error) error {
		for i := 1; i < len(writes); i++ {
			if before, id := writes[i-1].ID(), writes[i].ID(); bytes.Compare(before[:], id[:]) >= 0 {
				f.t.Error("a batch is not sorted, or holds an ID twice")
			}
		}
		commit.hold()
		return fault(writes, write)
	})
	answers := make([]laterAnswer, len(names))
	for i, name := range names {
		answers[i] = doLater(f.t.Context(), charge, name, engine.WaitIfInProgress())
	}
	testkit.Until(f.t, "every caller has begun", func() bool { return begun.Load() >= int64(len(names)) })
	commit.release()
	return answers
}

// countedValidation counts the callers that have come as far as Validate.
type countedValidation struct {
	chargeProvider
	count *atomic.Int64
}

func (p countedValidation) Validate(payment) error { p.count.Add(1); return nil }

func crowdNames(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(i))
	}
	return names
}

func plainWrite(_ []engine.Write, write func() error) error { return write() }

func TestLoneCallerMakesTwoCommitsAndNoRead(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		store.onGet(func() error { t.Error("a new key was read"); return nil })
		f.wantDo(f.register(chargeKind{}), "k", nil)
		wantSame(t, "commits", store.writes.Load(), 2)
	})
}

func TestConcurrentCallersShareCommits(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		for _, answer := range f.crowd(store, crowdNames(200), plainWrite) {
			answer.want(t, nil)
		}
		if commits := store.writes.Load(); commits > 200 {
			t.Errorf("200 callers made %d commits, and would make 400 alone", commits)
		}
		f.wantLedger(200, 200)
	})
}

func TestOneBadOrLockedRowDoesNotFailItsBatch(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		failures := map[operation.ID]error{f.Engine.ID(key("40")): engine.ErrBadRow, f.Engine.ID(key("60")): engine.ErrLocked}
		var shared atomic.Bool
		answers := f.crowd(store, crowdNames(100), func(writes []engine.Write, write func() error) error {
			for _, w := range writes {
				if err := failures[w.ID()]; err != nil {
					shared.CompareAndSwap(false, len(writes) > 1)
					return err
				}
			}
			return write()
		})
		answers[40].want(t, engine.ErrBadRow)
		for i, answer := range answers {
			if i != 40 && i != 60 {
				answer.want(t, nil)
			}
		}
		wantSame(t, "shared a batch", shared.Load(), true)
		f.wantLedger(98, 98)
		store.heal()
		answers[60].want(t, nil)
		f.wantLedger(99, 99)
	})
}

func TestHotKeyIsSentOnceAndHoldsUpNoOther(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		made := 0
		for _, answer := range f.crowd(store, append(slices.Repeat([]string{"hot"}, 600), crowdNames(20)...), plainWrite) {
			if !answer.want(t, nil).Replayed {
				made++
			}
		}
		wantSame(t, "callers that made the call", made, 21)
		f.wantLedger(21, 21)
	})
}
