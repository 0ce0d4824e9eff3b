package rest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
)

func Example() {
	fake := restfake.New(restfake.Config{})
	server := httptest.NewServer(fake)
	defer server.Close()
	fake.FailCalls(restfake.DropAnswer) // The next charge is made, and its answer is lost.

	provider, err := rest.New(rest.Config{
		Call:   rest.Call{URL: server.URL + "/charges"},
		Lookup: rest.Lookup{URL: server.URL + "/charges/{reference}"},
		Status: rest.Status{Field: "status", Succeeded: []string{"paid"}, Declined: []string{"declined"}},
		Match:  []string{"amount", "currency"},
	})
	if err != nil {
		fmt.Println(err)
		return
	}

	// An engine takes these two steps for a kind that has this provider.
	attempt := engine.Attempt[json.RawMessage]{Reference: "r1", Request: json.RawMessage(`{"amount":500,"currency":"USD"}`)}
	called, _ := provider.Call(context.Background(), attempt)
	found, _ := provider.Lookup(context.Background(), attempt)
	fmt.Println("call:", called.Verdict)
	fmt.Println("lookup:", found.Verdict)
	fmt.Println("movements:", fake.Entry("r1").Movements)
	// Output:
	// call: unknown
	// lookup: succeeded
	// movements: 1
}

func ExampleNew_preset() {
	const key = "xnd_development_key"
	provider, err := rest.New(rest.Config{Preset: "xendit-payout", Auth: rest.Auth{Basic: rest.Basic{User: key}}})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(provider.Validate(json.RawMessage(`{"amount":50000}`)))
	// Output: the request lacks "currency", which match names
}
