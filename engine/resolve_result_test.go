package engine_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestResolvingAsCommittedTakesTheResultThatTheLookupFinds(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		for name, typed := range map[string][]byte{"typed": []byte(`{"amount":1}`), "none": nil} {
			f.leaveUnknown(charge, name, enginetest.LoseAnswer)
			f.provider.FailLookups(errors.New("down"))
			f.Advance(time.Minute)
			r := f.stored(key(name))
			word := operation.Resolution{Version: r.Version, Status: operation.StatusCommitted, Reason: "on the statement"}
			wantErr(t, second(f.Engine.PreviewResolve(t.Context(), r.ID, word)), nil)
			wantErr(t, second(f.Engine.Resolve(t.Context(), r.ID, word)), operation.ErrInvalid)

			f.provider.FailLookups(nil)
			word.Result = typed
			wantErr(t, second(f.Engine.Resolve(t.Context(), r.ID, word)), nil)
			wantSame(t, "replay", f.wantDo(charge, name, nil).Value, receipt{Amount: 500, Status: "succeeded"})
		}
	})
}

func TestAMismatchedAnswerIsKeptLikeAnyPayload(t *testing.T) {
	eachStore(t, func(t *testing.T, plain *fixture) {
		f, ctx := plain.withKeys(oldKey), t.Context()
		f.provider.Respond = func(enginetest.Call[payment]) receipt { return receipt{Amount: 77} }
		kind := chargeKind{Provider: rewording{f.provider, func(o *engine.Outcome[receipt]) { *o = engine.Outcome[receipt]{} }}}
		res := appPay(t, f.register(kind), key("k"), operation.ErrUnresolved)
		id := res.Record.ID
		wantSame(t, "provider id", res.Record.ProviderID != "", true)
		wantSame(t, "what callers see", len(res.Record.VisibleResult()), 0)

		rotated := plain.withKeys(newKey, oldKey)
		wantErr(t, second(rotated.Engine.Reencrypt(ctx)), nil)
		stored := f.stored(key("k")).Notes.Mismatched
		wantSame(t, "stored encrypted", len(stored) > 0 && !bytes.Contains(stored, []byte("amount")), true)
		unread, err := plain.Engine.Get(ctx, id)
		wantErr(t, err, nil)
		wantSame(t, "without the key", len(unread.Notes.Mismatched), 0)

		f = plain.withKeys(newKey)
		f.register(kind)
		f.Advance(time.Minute)
		r, err := f.Engine.Resolve(ctx, id, operation.Resolution{Version: unread.Version, Status: operation.StatusCommitted, Reason: "agreed"})
		wantErr(t, err, nil)
		wantSame(t, "readable", bytes.Contains(r.Notes.Mismatched, []byte(`"amount":77`)), true)
		wantErr(t, second(f.Engine.Redact(ctx, engine.Redaction{ID: id})), nil)
		wantSame(t, "redacted", len(f.stored(key("k")).Notes.Mismatched), 0)
	})
}
