package rest_test

import (
	"testing"

	"github.com/sekali-go/sekali/adapters/providertest"
	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type money struct {
	Amount   int64  `json:"amount,omitempty"`
	Currency string `json:"currency"`
}

func TestTypedPassesTheProviderSuite(t *testing.T) {
	fake := restfake.New(restfake.Config{Token: secret})
	providertest.Run(t, providertest.Config[money, money]{
		Upstream: serve(t, fake),
		New: func(baseURL string) (engine.Provider[money, money], error) {
			p, err := rest.New(config(baseURL))
			return rest.Typed[money, money](p), err
		},
		Succeeds:  func() (money, error) { return money{500, "USD"}, nil },
		Movements: func(a engine.Attempt[money]) (int, error) { return fake.Entry(a.Reference).Movements, nil },
	})
}

func TestTypedKeepsEveryCheck(t *testing.T) {
	p, err := rest.New(config(serve(t, restfake.New(restfake.Config{Token: secret}))))
	if err != nil {
		t.Fatal(err)
	}
	typed := rest.Typed[money, money](p)
	if v, ok := typed.(engine.Validator[money]); !ok || v.Validate(money{Currency: "USD"}) == nil {
		t.Error("a request with no amount is accepted")
	}
	if m, ok := typed.(engine.Matcher[money, money]); !ok || m.Match(money{500, "USD"}, money{501, "USD"}) == nil {
		t.Error("another amount matches")
	}
	outcome, err := rest.Typed[money, []int](p).Call(t.Context(), engine.Attempt[money]{Reference: "r", Request: money{500, "USD"}})
	if err == nil || outcome.Verdict != operation.Unknown {
		t.Errorf("an answer that does not fit gave %v, %v", outcome.Verdict, err)
	}
}
