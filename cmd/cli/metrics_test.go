package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestMetricsCountAReplay(t *testing.T) {
	env := enginetest.New(t, enginetest.Config{})
	handler, err := metricsHandler(env.Engine)
	if err != nil {
		t.Fatal(err)
	}
	pay, err := engine.Register(env.Engine, engine.Kind[int, int]{Name: "charge", Provider: &enginetest.Provider[int, int]{}, Retention: operation.Forever})
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if _, err := pay.Do(t.Context(), operation.Key{Scope: "shop", Name: "a"}, 1); err != nil {
			t.Fatal(err)
		}
	}
	page := httptest.NewRecorder()
	handler.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	t.Log(page.Body)
	if !strings.Contains(page.Body.String(), `sekali_replays_total{kind="charge",method="do"} 1`) {
		t.Error("the replay is not counted")
	}
}
