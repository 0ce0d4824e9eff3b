package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// slowLeases is a store whose process pauses after it has leased a record.
type slowLeases struct {
	engine.Store
	hold *holdPoint
}

func (s slowLeases) Lease(ctx context.Context, lease engine.Lease) ([]*operation.Record, time.Time, error) {
	defer s.hold.stop()
	return s.Store.Lease(ctx, lease)
}

func TestAPausedDispatcherCannotSendOverALaterUseOfTheKey(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		kind := chargeKind{Name: "charge", Provider: f.provider, Retention: time.Minute}
		charge, hold := f.register(kind), holdHere(t)
		paused, err := engine.New(slowLeases{f.Store, hold}, engine.Config{})
		wantErr(t, err, nil)
		_, err = engine.Register(paused, kind)
		wantErr(t, err, nil)

		appSubmit(t, charge, key("a"), nil)
		done := make(chan error, 1)
		go func() { _, err := paused.DispatchOnce(t.Context()); done <- err }()
		hold.await(1)
		appCancel(t, charge, key("a"), nil)
		f.Advance(2 * time.Minute)
		appCancel(t, charge, key("a"), nil)
		hold.release()

		wantErr(t, <-done, nil)
		f.wantLedger(0, 0)
		f.wantStatus(key("a"), operation.StatusCancelled)
	})
}
