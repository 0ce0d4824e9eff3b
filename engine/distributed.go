package engine

// Distributed is a [Store] whose buckets may lie on different machines. It takes
// any batch, but one that spans buckets is slow, so the engine forms none.
type Distributed interface {
	// Distributed reports whether they do now. It is asked for every batch.
	Distributed() bool
}

// distributedLanes is the number of lanes on a distributed store, of which one
// bucket gets laneCount at most.
const distributedLanes = 8

func distributedOf(store Store) func() bool {
	if d, ok := store.(Distributed); ok {
		return d.Distributed
	}
	return func() bool { return false }
}
