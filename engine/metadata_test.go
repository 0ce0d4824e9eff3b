package engine_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func cart(id string) engine.Option { return engine.Metadata(map[string]string{"cart": id}) }

func TestMetadataIsFixedByTheFirstRequestAndNeverCompared(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		charge := a.register(chargeKind{OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
			return tx.add(ctx, s.Record.Key.Name+":"+s.Metadata["cart"]+s.Metadata["user"])
		})})
		a.provider.Script(enginetest.Refuse)
		appPay(t, charge, key("retried"), operation.ErrNoEffect, cart("é1"), engine.Metadata(map[string]string{"user": "-ann"}))
		for range 2 {
			wantSame(t, "metadata", appPay(t, charge, key("retried"), nil, cart("other")).Metadata()["cart"], "é1")
		}
		wantSame(t, "none", appPay(t, charge, key("plain"), nil).Metadata() == nil, true)
		appSubmit(t, charge, key("queued"), nil, cart("2"))
		a.Drain()
		a.wantEntries("retried:é1-ann", "plain:", "queued:2")
		wantSame(t, "the request that is sent", string(a.stored(key("queued")).Request), `{"amount":500}`)
		a.wantLedger(4, 3)
	})
}

func TestMetadataThatCannotBeStoredIsRefusedAndNotQuoted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, enginetest.Config{})
	charge, fits := f.register(chargeKind{}), strings.Repeat("x", 4096-len(`{"cart":""}`))
	for _, value := range []string{fits + "x", "xx\xff"} {
		_, err := charge.Do(t.Context(), key("k"), pay500, cart(value))
		wantErr(t, err, operation.ErrInvalid)
		wantSame(t, "quoted", strings.Contains(err.Error(), "xx"), false)
	}
	appWantAbsent(f, key("k"))
	appPay(t, charge, key("k"), nil, cart(fits))
}

func TestMetadataIsEncryptedAndRedactedWithTheRequest(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		wantHidden := func(name string) {
			t.Helper()
			if stored := f.stored(key(name)).Metadata; len(stored) == 0 || bytes.Contains(stored, []byte("cart")) {
				t.Errorf("%s has its metadata stored as %q", name, stored)
			}
		}
		appPay(t, f.register(chargeKind{}), key("plain"), nil, cart("plain"))
		appPay(t, f.withKeys(oldKey).register(chargeKind{}), key("sealed"), nil, cart("sealed"))
		wantHidden("sealed")
		wantErr(t, second(f.withKeys(newKey, oldKey).Engine.Reencrypt(t.Context())), nil)

		charge := f.withKeys(newKey).register(chargeKind{})
		for _, name := range []string{"plain", "sealed"} {
			wantHidden(name)
			wantSame(t, "metadata", appPay(t, charge, key(name), nil).Metadata()["cart"], name)
			unredacted := f.stored(key(name))
			redact := func() {
				t.Helper()
				wantErr(t, second(f.Engine.Redact(t.Context(), engine.Redaction{ID: unredacted.ID})), nil)
				wantSame(t, "bytes left", len(f.stored(key(name)).Metadata), 0)
			}
			redact()

			// The first release redacts all but the metadata.
			old := f.stored(key(name))
			left := *old
			left.Version, left.Metadata = old.Version+1, unredacted.Metadata
			if name == "plain" {
				left.Metadata = []byte(`{"cart":"plain"}`)
			}
			_, _, err := f.Store.Write(t.Context(), []engine.Write{{Old: old, New: &left}})
			wantErr(t, err, nil)
			wantSame(t, "shown", appPay(t, charge, key(name), operation.ErrRedacted).Metadata() == nil, true)
			redact()
		}
	})
}
