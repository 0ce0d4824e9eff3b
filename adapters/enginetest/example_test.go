package enginetest_test

import (
	"context"
	"fmt"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
)

// A delayed call fails, is not found, and then takes effect after all. In a test,
// the engine from [enginetest.New] makes these calls and lookups.
func ExampleProvider() {
	ctx := context.Background()
	provider := &enginetest.Provider[payment, receipt]{}
	provider.Script(enginetest.Delay)
	attempt := engine.Attempt[payment]{Reference: "reference-1", Request: payment{Order: "42"}}

	_, err := provider.Call(ctx, attempt)
	fmt.Println("call:", err)
	found, _ := provider.Lookup(ctx, attempt)
	fmt.Println("lookup:", found.Verdict)

	provider.Deliver()
	found, _ = provider.Lookup(ctx, attempt)
	fmt.Println("lookup:", found.Verdict)
	fmt.Println("effects:", provider.Effects())
	// Output:
	// call: the connection was lost
	// lookup: absent
	// lookup: succeeded
	// effects: 1
}
