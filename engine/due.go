package engine

import "context"

// ChecksDue counts, for each registered kind and each other that has any, the
// operations that wait for a reconciler now. If a count never falls, no reconciler
// is taking that kind's work.
func (e *Engine) ChecksDue(ctx context.Context) (map[string]int, error) {
	tallies, _, err := e.store.Tally(ctx, Filter{Due: WorkCheck}, 0)
	if err != nil {
		return nil, err
	}
	due := map[string]int{}
	for _, name := range e.kindNames() {
		due[name] = 0
	}
	for _, t := range tallies {
		due[e.nameOf(t.Kind)] += t.Count
	}
	return due, nil
}
