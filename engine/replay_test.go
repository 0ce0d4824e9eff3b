package engine_test

import (
	"reflect"
	"testing"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func wantFirstLikeReplay[Res any](t *testing.T, value Res) {
	t.Helper()
	provider := &enginetest.Provider[int, Res]{Respond: func(enginetest.Call[int]) Res { return value }}
	charge, err := engine.Register(enginetest.New(t, enginetest.Config{}).Engine,
		engine.Kind[int, Res]{Name: "charge", Provider: provider, Retention: operation.Forever})
	wantErr(t, err, nil)
	first, err := charge.Do(t.Context(), key("k"), 1)
	wantErr(t, err, nil)
	replay, err := charge.Do(t.Context(), key("k"), 1)
	if wantErr(t, err, nil); !reflect.DeepEqual(first.Value, replay.Value) {
		t.Errorf("the first caller got %#v, and the next %#v", first.Value, replay.Value)
	}
}

func TestTheFirstCallerGetsWhatAReplayWill(t *testing.T) {
	t.Parallel()
	wantFirstLikeReplay(t, receipt{Amount: 5, Status: "paid"})
	wantFirstLikeReplay(t, receipt{Status: "not \xff UTF-8"})
	wantFirstLikeReplay(t, struct{ Shown, hidden int }{1, 2})
	wantFirstLikeReplay(t, struct{ Any any }{1})
	wantFirstLikeReplay(t, struct {
		Secret string `json:"-"`
	}{"s"})
}
