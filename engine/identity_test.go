package engine_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/fingerprint"
	"github.com/sekali-go/sekali/operation"
)

type rawJSONKind = engine.Kind[json.RawMessage, json.RawMessage]

func wantTypedDo[Req, Res any](t *testing.T, h *engine.Handle[Req, Res], name string, request Req, want error) {
	t.Helper()
	_, err := h.Do(t.Context(), key(name), request)
	wantErr(t, err, want)
}

func TestMemberOrderAndSpacesDoNotCountButArrayOrderDoes(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge, provider := registerTyped(f, rawJSONKind{})
		wantTypedDo(t, charge, "k", []byte(`{"amount":500,"to":{"id":7,"bank":"x"},"tags":[1,2]}`), nil)
		wantTypedDo(t, charge, "k", []byte(`{ "tags": [1, 2], "to": { "bank": "x", "id": 7 }, "amount": 500 }`), nil)
		wantTypedDo(t, charge, "k", []byte(`{"amount":500,"to":{"id":7,"bank":"x"},"tags":[2,1]}`), operation.ErrMismatch)
		wantSame(t, "calls", len(provider.Ledger()), 1)
	})
}

func TestBadRequestIsRefusedBeforeTheStore(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		charge, provider := registerTyped(f, rawJSONKind{})
		for name, request := range map[string]string{
			"names that differ in case": `{"amount":1,"Amount":9}`,
			"the same, turned round":    `{"Amount":9,"amount":1}`,
			"a name twice":              `{"amount":1,"amount":9}`,
			"broken":                    `{"amount":`,
			"too deep":                  strings.Repeat("[", fingerprint.MaxDepth+1) + strings.Repeat("]", fingerprint.MaxDepth+1),
			"a byte too large":          `"` + strings.Repeat("x", engine.DefaultMaxPayloadBytes-1) + `"`,
		} {
			wantTypedDo(t, charge, name, []byte(request), operation.ErrInvalid)
			_, err := charge.Validate(key(name), []byte(request))
			wantErr(t, err, operation.ErrInvalid)
		}
		wantSame(t, "writes", store.writes.Load(), 0)
		wantSame(t, "calls", len(provider.Ledger()), 0)
		wantTypedDo(t, charge, "at the limit", []byte(`"`+strings.Repeat("x", engine.DefaultMaxPayloadBytes-2)+`"`), nil)
	})
}

func TestEmptyOrOverlongKeyIsRefusedBeforeTheStore(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f, store := f.tapped(engine.Config{})
		charge := f.register(chargeKind{})
		for _, bad := range []operation.Key{
			key(""), {Name: "k"}, key(strings.Repeat("😀", 200)), key(strings.Repeat("k", 256)), key("a\x00b"), key("\xff"),
		} {
			_, err := charge.Do(t.Context(), bad, pay500)
			wantErr(t, err, operation.ErrInvalid)
			_, err = charge.Get(t.Context(), bad)
			wantErr(t, err, operation.ErrInvalid)
		}
		f.wantDo(charge, "k", operation.ErrInvalid, engine.Exclusive("order:1")) // The kind does not retain for ever.
		wantSame(t, "writes", store.writes.Load(), 0)

		longest := strings.Repeat("k", 255)
		f.wantDo(charge, longest, nil)
		wantSame(t, "stored key", f.wantStatus(key(longest), operation.StatusCommitted).Key, key(longest))
		f.wantLedger(1, 1)
	})
}

func TestScopeAndKeyAreAPair(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		for _, k := range []operation.Key{{Scope: "a:b", Name: "c"}, {Scope: "a", Name: "b:c"}} {
			_, err := charge.Do(t.Context(), k, pay500)
			wantErr(t, err, nil)
		}
		f.wantLedger(2, 2)
		ledger := f.provider.Ledger()
		wantSame(t, "same reference", ledger[0].Reference == ledger[1].Reference, false)
	})
}

func TestSameKeyAndBodyUnderAnotherKindIsAMismatch(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.wantDo(f.register(chargeKind{}), "k", nil)
		refund := f.register(chargeKind{Name: "refund"})
		f.wantDo(refund, "k", operation.ErrMismatch)
		res, err := refund.Get(t.Context(), key("k"))
		wantErr(t, err, operation.ErrMismatch)
		wantSame(t, "result", res, engine.Result[receipt]{})
		f.wantLedger(1, 1)
	})
}

func TestDeployDoesNotTurnRetriesIntoMismatches(t *testing.T) {
	type before struct {
		Amount int    `json:"amount"`
		SentAt string `json:"sent_at"`
	}
	type wider struct {
		Amount int    `json:"amount"`
		SentAt string `json:"sent_at"`
		Note   string `json:"note"`
	}
	eachStore(t, func(t *testing.T, f *fixture) {
		old, _ := registerTyped(f, engine.Kind[before, receipt]{})
		wantTypedDo(t, old, "k", before{500, "monday"}, nil)

		added, p1 := registerTyped(f.another(), engine.Kind[wider, receipt]{})
		wantTypedDo(t, added, "k", wider{500, "monday", ""}, nil)
		wantTypedDo(t, added, "k", wider{500, "monday", "gift"}, operation.ErrMismatch)

		ignoring, p2 := registerTyped(f.another(), engine.Kind[before, receipt]{Ignore: []string{"sent_at"}})
		wantTypedDo(t, ignoring, "k", before{500, "tuesday"}, nil)
		wantTypedDo(t, ignoring, "k", before{501, "monday"}, operation.ErrMismatch)

		renamed, p3 := registerTyped(f.another(), engine.Kind[before, receipt]{Name: "payment", Aliases: []string{"charge"}})
		wantTypedDo(t, renamed, "k", before{500, "monday"}, nil)

		// A type that drops a stored member cannot vouch for the request.
		narrower, p4 := registerTyped(f.another(), chargeKind{})
		wantTypedDo(t, narrower, "k", pay500, operation.ErrMismatch)
		wantSame(t, "calls", len(p1.Ledger())+len(p2.Ledger())+len(p3.Ledger())+len(p4.Ledger()), 0)
	})
}

func TestRenamedKindSettlesTheRecordsOfItsAlias(t *testing.T) {
	eachStore(t, func(_ *testing.T, f *fixture) {
		f.leaveUnknown(f.register(chargeKind{}), "k", enginetest.LoseAnswer)
		deployed := f.another()
		deployed.register(chargeKind{Name: "payment", Aliases: []string{"charge"}})
		deployed.reconcileAfter(time.Minute)
		f.wantStatus(key("k"), operation.StatusCommitted)
		f.wantLedger(1, 1)
	})
}

func TestRequestThatNoLongerDecodesIsFlaggedAndBacksOff(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.leaveUnknown(f.register(chargeKind{}), "k", enginetest.LoseAnswer)
		deployed := f.another()
		_, provider := registerTyped(deployed, engine.Kind[[]string, receipt]{})
		deployed.reconcileAfter(time.Minute)
		wantSame(t, "review", f.wantStatus(key("k"), operation.StatusUnknown).Review, operation.Conflict)
		wantSame(t, "checked again at once", deployed.Reconcile().Checked, 0)
		wantSame(t, "requests to the provider", provider.Lookups()+len(provider.Ledger()), 0)
	})
}

func TestResultThatNoLongerDecodesIsNeitherSuccessNorSentAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.wantDo(f.register(chargeKind{}), "k", nil)
		deployed, provider := registerTyped(f.another(), engine.Kind[payment, []string]{})
		wantTypedDo(t, deployed, "k", pay500, operation.ErrUnresolved)
		f.wantStatus(key("k"), operation.StatusCommitted)
		wantSame(t, "calls", len(provider.Ledger()), 0)
	})
}

func TestResultThatCannotBeStoredIsUnknown(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge, provider := registerTyped(f, engine.Kind[string, json.RawMessage]{})
		results := map[string]string{"oversize": `"` + strings.Repeat("x", engine.DefaultMaxPayloadBytes) + `"`, "cut off": `{"paid":tr`}
		provider.Respond = func(call enginetest.Call[string]) json.RawMessage { return json.RawMessage(results[call.Request]) }
		for name := range results {
			wantTypedDo(t, charge, name, name, operation.ErrUnresolved)
			f.Advance(time.Minute)
			wantTypedDo(t, charge, name, name, operation.ErrUnresolved)
			wantSame(t, "stored bytes", len(f.wantStatus(key(name), operation.StatusUnknown).Result), 0)
		}
		wantSame(t, "calls", len(provider.Ledger()), 2)
	})
}
