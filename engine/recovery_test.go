package engine_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestRecoveryIsLoggedOnceWhenItStartsAndEnds(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	f := newFixture(t, enginetest.Config{Engine: engine.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}})
	wantLogged := func(starts, ends int) {
		t.Helper()
		f.Reconcile()
		if strings.Count(log.String(), "in recovery") != starts || strings.Count(log.String(), "recovery has ended") != ends {
			t.Fatalf("want %d starts and %d ends in:\n%s", starts, ends, &log)
		}
	}
	wantLogged(0, 0)
	_, err := f.Engine.Recover(t.Context(), -time.Hour)
	wantErr(t, err, operation.ErrInvalid)

	r, err := f.Engine.Recover(t.Context(), 0)
	wantErr(t, err, nil)
	wantSame(t, "the default period", r.Until.Sub(r.Since), 24*time.Hour)
	wantLogged(1, 0)
	f.Advance(24 * time.Hour)
	wantLogged(1, 1)

	_, err = f.Engine.Recover(t.Context(), operation.Forever)
	wantErr(t, err, nil)
	r, err = f.Engine.EndRecovery(t.Context())
	wantErr(t, err, nil)
	wantSame(t, "active", r.Active, false)
	wantLogged(2, 2)
}
