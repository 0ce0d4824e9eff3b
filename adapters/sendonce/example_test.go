package sendonce_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

// Only a request that provably never left is safe to send again.
func ExampleNewClient() {
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler) // It gets the request, and hangs up.
	}))
	defer provider.Close()
	client := sendonce.NewClient(sendonce.Config{})

	charge := func(ctx context.Context) string {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, provider.URL, strings.NewReader(`{"amount":2500}`))
		if err != nil {
			panic(err)
		}
		resp, err := client.Do(req)
		switch {
		case errors.Is(err, sendonce.ErrNotSent):
			return "no effect"
		case err != nil:
			return "unknown: look it up"
		}
		defer resp.Body.Close()
		return resp.Status
	}

	ctx, cancel := context.WithCancel(context.Background())
	fmt.Println(charge(ctx))
	cancel()
	fmt.Println(charge(ctx))
	// Output:
	// unknown: look it up
	// no effect
}
