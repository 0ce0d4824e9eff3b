package engine

import "sync/atomic"

// hunch guesses, from a kind's latest keys, whether the next one is stored
// already. Such a key is cheapest to read, and a new one to insert. A wrong guess
// costs one trip to the store, and changes no answer.
type hunch struct {
	score atomic.Int32
}

const maxHunch = 32

func (h *hunch) stored() bool { return h.score.Load() >= maxHunch/2 }

// learn tips the hunch towards reading once two keys in five are stored, since a
// wasted read costs less than a wasted insert. Racing updates may be lost.
func (h *hunch) learn(stored bool) {
	old := h.score.Load()
	score := max(old-2, 0)
	if stored {
		score = min(old+3, maxHunch)
	}
	if score != old {
		h.score.Store(score)
	}
}
