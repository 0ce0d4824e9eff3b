package codec_test

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/typepb"

	"github.com/sekali-go/sekali/engine/internal/codec"
)

type (
	money struct {
		amount   int64
		Currency string
	}
	public struct{ Amount int64 }
	tree   struct{ Children []*tree }
)

func wantRefused[Req any](t *testing.T, field string) {
	t.Helper()
	if err := codec.CheckStorable[Req](); err == nil || !strings.Contains(err.Error(), field) {
		t.Errorf("error = %v, want it to name %s", err, field)
	}
}

func wantStored[Req any](t *testing.T, request Req, want string) {
	t.Helper()
	if err := codec.CheckStorable[Req](); err != nil {
		t.Error(err)
	}
	if got, err := codec.New[Req, int](1000).Encode("request", request); err != nil || string(got) != want {
		t.Errorf("stored %s (error %v), want %s", got, err, want)
	}
}

func TestARequestTypeWithAnUnexportedFieldIsRefusedByName(t *testing.T) {
	wantRefused[money](t, "amount")
	wantRefused[*money](t, "amount")
	wantRefused[struct{ money }](t, "amount")
	wantRefused[struct{ Lines []struct{ Price *money } }](t, "Lines.Price.amount")
	wantRefused[map[string][2]money](t, "amount")
	wantRefused[struct{ Totals map[string]big.Int }](t, "Totals.") // JSON cannot take the address of a map's value.

	request := map[string]any{"lines": []any{public{1}, money{amount: 4242}}}
	if _, err := codec.New[map[string]any, int](1000).Encode("request", request); err == nil || !strings.Contains(err.Error(), "amount") {
		t.Errorf("error = %v for a field that only the value shows", err)
	}
}

func TestARequestTypeThatLosesNothingIsStored(t *testing.T) {
	wantStored(t, struct{ public }{public{5}}, `{"Amount":5}`)
	wantStored(t, tree{}, `{"Children":null}`)
	wantStored(t, struct{ At time.Time }{}, `{"At":"0001-01-01T00:00:00Z"}`)
	wantStored(t, []any{netip.IPv6Loopback(), big.NewInt(5), nil}, `["::1",5,null]`)
	wantStored(t, struct{ Amount big.Int }{*big.NewInt(5)}, `{"Amount":5}`)
	wantStored(t, &typepb.Type{Name: "a", Fields: []*typepb.Field{{Number: 5}}}, `{"name":"a","fields":[{"number":5}]}`)
	wantStored(t, &struct {
		_     int
		cache *sync.Map `json:"-"`
	}{cache: new(sync.Map)}, `{}`)
}

func TestAResultIsStoredWhateverItsTextHolds(t *testing.T) {
	c := codec.New[int, json.RawMessage](1000)
	for result, want := range map[string]string{
		"{\"name\": \"Jos\xe9\"}": "{\"name\":\"Jos\uFFFD\"}",
		`{"name": "\ud83d"}`:      `{"name":"\ud83d"}`,
	} {
		got, err := c.Encode("result", json.RawMessage(result))
		if _, decoding := c.DecodeResult(got); err != nil || string(got) != want || decoding != nil {
			t.Errorf("%q was stored as %q (error %v), want %q", result, got, err, want)
		}
	}
}
