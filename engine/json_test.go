package engine_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/operation"
)

func TestAJSONHandleSharesOperationsWithTheTypedOne(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		raw, err := f.Engine.JSON("charge")
		wantErr(t, err, nil)
		first, err := raw.Do(t.Context(), key("k"), json.RawMessage(` {"amount": 500} `))
		if wantErr(t, err, nil); string(first.Value) != `{"amount":500,"status":"succeeded"}` {
			t.Fatalf("result = %s", first.Value)
		}
		if again, err := charge.Do(t.Context(), key("k"), payment{Amount: 500}); err != nil || !again.Replayed {
			t.Fatalf("replayed = %t, error %v", again.Replayed, err)
		}

		for _, bad := range []string{
			`{"amount":1,"tip":4242}`, `{"amount":4242.5}`, `{"amount":"4242"}`, `{"amount":1,"Amount":4242}`, `{"amount":1} 4242`, ``,
		} {
			_, err := raw.Do(t.Context(), key("other"), json.RawMessage(bad))
			if wantErr(t, err, operation.ErrInvalid); strings.Contains(strings.SplitN(err.Error(), ": ", 2)[1], "4242") {
				t.Errorf("the error quotes the request: %v", err)
			}
		}
		f.wantLedger(1, 1)
		_, err = f.Engine.JSON("refund")
		wantErr(t, err, operation.ErrRefused)
	})
}
