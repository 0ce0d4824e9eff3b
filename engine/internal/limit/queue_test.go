package limit

import (
	"encoding/binary"
	"testing"

	"github.com/sekali-go/sekali/operation"
)

func TestTheQueuesShareOneBoundAndALongOneLeavesSpace(t *testing.T) {
	var queues ScopeQueues
	fill := func(scope string) (length int) {
		r := operation.Record{Key: operation.Key{Scope: scope}}
		for i := range uint64(1 << 18) {
			binary.BigEndian.PutUint64(r.ID[:], i)
			length, _ = queues.Add(&r)
		}
		return length
	}
	first, second, third := fill("first"), fill("second"), fill("third")
	if first+second+third > 1<<18 || third < 1000 {
		t.Errorf("the queues hold %d, %d and %d records", first, second, third)
	}
	queues.Drop("second")
	queues.Drop("third")
	for _, _, more := queues.Next("first"); more; {
		_, _, more = queues.Next("first")
	}
	if again := fill("first"); again != first {
		t.Errorf("an emptied queue took %d records, and at first %d", again, first)
	}
}
