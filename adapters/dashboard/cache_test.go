package dashboard

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFigureIsKeptForLongerTheMoreItCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cost time.Duration
		counts := 0
		c := cache[int]{count: func(ctx context.Context) (int, error) {
			counts++
			select {
			case <-time.After(cost):
				return counts, nil
			case <-ctx.Done():
				return 0, errors.New("interrupted")
			}
		}}
		for _, step := range []struct {
			after, cost time.Duration
			want        int
			failed      bool
		}{
			{0, 0, 1, false}, {4 * time.Second, 0, 1, false}, {2 * time.Second, 3 * time.Second, 2, false},
			{29 * time.Second, 0, 2, false}, {2 * time.Second, time.Hour, 2, true}, {time.Minute, 0, 2, true}, {time.Minute, 0, 4, false},
		} {
			time.Sleep(step.after)
			cost = step.cost
			if got := c.get(t.Context()); got.value != step.want || errors.Is(got.err, context.DeadlineExceeded) != step.failed {
				t.Fatalf("%+v: got %+v", step, got)
			}
		}
	})
}
