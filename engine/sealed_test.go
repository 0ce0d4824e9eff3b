package engine_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func secretKey(id, seed string) engine.EncryptionKey {
	secret := sha256.Sum256([]byte(seed))
	return engine.EncryptionKey{ID: id, Secret: secret[:]}
}

var oldKey, newKey = secretKey("old", "1"), secretKey("new", "2")

// withKeys returns a process on the same store that has these keys.
func (f *fixture) withKeys(keys ...engine.EncryptionKey) *fixture {
	f.t.Helper()
	eng, err := engine.New(f.Store, engine.Config{EncryptionKeys: keys, Logger: slog.New(slog.NewTextHandler(f.t.Output(), nil))})
	wantErr(f.t, err, nil)
	f.t.Cleanup(func() { wantErr(f.t, eng.Close(context.Background()), nil) })
	other, env := *f, *f.Env
	env.Engine, other.Env = eng, &env
	return &other
}

// wantSealed checks that the store holds so many records, and nothing plain of any.
func (f *fixture) wantSealed(count int) {
	f.t.Helper()
	records, _, err := f.Store.List(f.t.Context(), engine.Filter{})
	wantErr(f.t, err, nil)
	wantSame(f.t, "records", len(records), count)
	for _, r := range records {
		if bytes.Contains(slices.Concat(r.Request, r.Result), []byte("amount")) || r.Fingerprint != (operation.Fingerprint{}) || len(r.Request) == 0 {
			f.t.Errorf("%s is stored as %q, %q and %x", r.Key.Name, r.Request, r.Result, r.Fingerprint)
		}
	}
}

func wantUnreadable(t *testing.T, err error, naming string) {
	t.Helper()
	if !errors.Is(err, operation.ErrUnreadable) || !operation.Retryable(err) || !strings.Contains(err.Error(), naming) {
		t.Fatalf("error = %v, want a retryable unreadable one with %s", err, naming)
	}
}

func TestEveryPathStoresCiphertextAndReadsPlaintext(t *testing.T) {
	eachApp(t, func(t *testing.T, a *app) {
		a.fixture = a.withKeys(oldKey)
		charge := a.register(chargeKind{OnSettled: a.hook(func(ctx context.Context, tx appTx, s appSettled) error {
			return tx.add(ctx, fmt.Sprint(s.Record.Key.Name, " ", s.Request.Amount, " ", s.Value.Amount))
		})})
		local, err := engine.RegisterLocal(a.Engine, engine.LocalKind[payment, receipt]{Name: "message"})
		wantErr(t, err, nil)

		a.wantDo(charge, "direct", nil)
		a.leaveUnknown(charge, "lost", enginetest.LoseAnswer)
		a.provider.FailLookups(nil)
		a.provider.Script(enginetest.Refuse)
		a.wantDo(charge, "retried", operation.ErrNoEffect)
		a.wantDo(charge, "retried", nil)
		for range 2 {
			a.commit(func(ctx context.Context, tx appTx) error {
				res, err := local.Do(ctx, tx, key("local"), pay500, func(context.Context) (receipt, error) { return receipt{Amount: 7}, nil })
				wantSame(t, "local result", res.Value.Amount, 7)
				return errors.Join(err, second(charge.SubmitTx(ctx, tx, key("outbox"), pay500)))
			})
		}
		a.wantSealed(5)
		request := a.stored(key("outbox")).Request
		a.Advance(time.Minute)
		a.Drain()

		a.wantSealed(5)
		wantSame(t, "an unchanged request is left as stored", bytes.Equal(a.stored(key("outbox")).Request, request), true)
		a.wantEntries("direct 500 500", "lost 500 500", "retried 500 500", "outbox 500 500")
		wantSame(t, "replay", a.wantDo(charge, "lost", nil).Value.Amount, 500)
		wantErr(t, second(charge.Do(t.Context(), key("lost"), payment{Amount: 9})), operation.ErrMismatch)
		page, err := a.Engine.Find(t.Context(), engine.Filter{Kind: "charge"})
		wantErr(t, err, nil)
		wantSame(t, "found", len(page.Records), 4)
		for _, r := range page.Records {
			wantSame(t, "listed", string(r.Request)+string(r.Result), `{"amount":500}{"amount":500,"status":"succeeded"}`)
		}
		a.wantLedger(5, 4)
	})
}

func TestEveryStoreMethodWithRecordsIsKnownToBeDecrypted(t *testing.T) {
	for method := range reflect.TypeFor[engine.Store]().Methods() {
		if strings.Contains(method.Type.String(), "operation.Record") && !slices.Contains([]string{"Get", "List", "Lease"}, method.Name) {
			t.Errorf("add %s to sealedStore, and then here", method.Name)
		}
	}
}

func TestWithoutItsKeyARecordIsNeitherAbsentNorSentNorChanged(t *testing.T) {
	for name, keys := range map[string][]engine.EncryptionKey{"no keys": nil, "another key": {newKey}, "wrong secret": {secretKey("old", "3")}} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *fixture) {
				// Raw JSON decodes from any bytes, so no type's refusal helps here.
				var hooked atomic.Value
				provider := new(enginetest.Provider[json.RawMessage, json.RawMessage])
				register := func(f *fixture, hookErr error) *engine.Handle[json.RawMessage, json.RawMessage] {
					handle, err := engine.Register(f.Engine, rawJSONKind{Name: "charge", Provider: provider, Retention: operation.Forever,
						OnSettled: engine.AtLeastOnce(func(_ context.Context, s engine.Settled[json.RawMessage, json.RawMessage]) error {
							if hookErr == nil && s.Record.Key.Name == "paid" {
								hooked.Store(string(s.Request))
							}
							return hookErr
						})})
					wantErr(t, err, nil)
					return handle
				}
				ctx, request := t.Context(), json.RawMessage(`{"amount":500}`)
				owner, lacking := register(f.withKeys(oldKey), errApp), f.withKeys(keys...)
				charge := register(lacking, nil)
				provider.Script(enginetest.Succeed, enginetest.Refuse, enginetest.LoseAnswer)
				provider.FailLookups(errLookupDown)
				wantErr(t, second(owner.Do(ctx, key("paid"), request)), nil)
				wantErr(t, second(owner.Do(ctx, key("refused"), request)), operation.ErrNoEffect)
				wantErr(t, second(owner.Do(ctx, key("lost"), request)), operation.ErrUnresolved)
				wantErr(t, second(owner.Submit(ctx, key("queued"), request)), nil)
				provider.FailLookups(nil)
				lookups, before := provider.Lookups(), map[string]*operation.Record{}

				for _, name := range []string{"paid", "refused", "lost", "queued"} {
					k, id := key(name), f.Engine.ID(key(name))
					before[name] = f.stored(k)
					for _, err := range []error{
						second(charge.Do(ctx, k, request)), second(charge.Do(ctx, k, []byte("9"))), second(charge.Submit(ctx, k, request)),
						second(charge.Get(ctx, k)), second(charge.Check(ctx, k)), second(lacking.Engine.Check(ctx, id)),
						second(lacking.Engine.Resolve(ctx, id, operation.Resolution{Version: before[name].Version, Status: operation.StatusCancelled, Reason: "r"})),
					} {
						wantUnreadable(t, err, `key "old"`)
					}
					wantErr(t, lacking.Engine.Hint(ctx, id), nil)
				}
				wantUnreadable(t, second(charge.Wait(ctx, key("paid"))), `key "old"`)
				tickets, err := charge.SubmitMany(ctx, []engine.Submission[json.RawMessage]{{Key: key("paid"), Request: request}, {Key: key("own"), Request: request}})
				wantUnreadable(t, err, `key "old"`)
				wantSame(t, "the other ticket", tickets[1].ID, f.Engine.ID(key("own")))

				for range 2 {
					f.Advance(2 * time.Hour)
					_, err = lacking.Engine.DispatchOnce(ctx)
					wantErr(t, err, nil)
					lacking.Reconcile()
				}
				lacking.wantStatus(key("own"), operation.StatusCommitted)
				for name, was := range before {
					now, shown := f.stored(key(name)), lacking.wantStatus(key(name), was.Status)
					wantSame(t, name+" is kept", bytes.Equal(now.Request, was.Request) && bytes.Equal(now.Result, was.Result), true)
					wantSame(t, name+"'s payloads", len(shown.Request)+len(shown.Result), 0)
					wantSame(t, name+"'s flag", now.Review, operation.Overdue)
				}
				wantSame(t, "calls, lookups and hooks", fmt.Sprint(len(provider.Ledger()), provider.Lookups(), hooked.Load()), fmt.Sprint(4, lookups, nil))

				restored := f.withKeys(oldKey)
				register(restored, nil)
				f.Advance(2 * time.Hour)
				restored.Drain()
				for _, name := range []string{"paid", "lost", "queued"} {
					wantSame(t, name+"'s flag", restored.wantStatus(key(name), operation.StatusCommitted).Review, "")
				}
				wantSame(t, "hooked", fmt.Sprint(hooked.Load()), `{"amount":500}`)
			})
		})
	}
}

func TestAChangedOrMovedPayloadIsUnreadableAlone(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f = f.withKeys(oldKey)
		charge := f.register(chargeKind{})
		f.wantDo(charge, "k", nil)
		f.wantDo(charge, "other", nil)
		sound, other := f.stored(key("k")), f.stored(key("other"))
		damaged := [][2][]byte{{other.Request, other.Result}, {sound.Request, other.Result}, {sound.Request, sound.Request}, {nil, sound.Result}, {sound.Request, nil}}
		for _, i := range []int{0, 1, 2, 5, 20, len(sound.Result) - 1} {
			flipped := bytes.Clone(sound.Result)
			flipped[i] ^= 0x84
			damaged = append(damaged, [2][]byte{sound.Request, flipped}, [2][]byte{sound.Request[:i+1], sound.Result})
		}
		for _, payloads := range damaged {
			old := f.stored(key("k"))
			next := *old
			next.Request, next.Result = payloads[0], payloads[1]
			_, _, err := f.Store.Write(t.Context(), []engine.Write{{Old: old, New: &next}})
			wantErr(t, err, nil)

			wantUnreadable(t, second(charge.Do(t.Context(), key("k"), pay500)), "unreadable")
			page, err := f.Engine.Find(t.Context(), engine.Filter{})
			wantErr(t, err, nil)
			wantSame(t, "listed", len(page.Records), 2)
			for _, r := range page.Records {
				wantSame(t, "has a result", r.Result != nil, r.ID == other.ID)
			}
		}
		f.wantLedger(2, 2)
	})
}

func TestReencryptLetsAnOldKeyBeRetired(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		f.wantDo(f.register(chargeKind{}), "plain", nil)
		wantErr(t, second(f.Engine.Reencrypt(ctx)), operation.ErrInvalid)
		old := f.withKeys(oldKey).register(chargeKind{})
		f.wantDo(old, "plain", nil)
		const many = 150 // More than a page.
		appRace(many, func(i int) { f.wantDo(old, fmt.Sprint(i), nil) })
		appSubmit(t, old, key("mixed"), nil)
		rotated, retired := f.withKeys(newKey, oldKey), f.withKeys(newKey)
		both := rotated.register(chargeKind{})
		f.wantDo(both, "mixed", nil)
		f.wantDo(both, "new", nil)
		held := holdCallsTo(f)
		f.provider.Script(enginetest.Refuse)
		inFlight := appPayLater(t, both, key("in flight"))
		held.await(1)

		report, err := retired.Engine.Reencrypt(ctx)
		wantUnreadable(t, err, `key "old"`)
		wantSame(t, "without the old key", report, engine.ReencryptReport{Rewritten: 1, Unchanged: 2, Left: many + 1})
		report, err = rotated.Engine.Reencrypt(ctx)
		wantErr(t, err, nil)
		wantSame(t, "with it", report, engine.ReencryptReport{Rewritten: many + 1, Unchanged: 3})
		held.release()
		wantErr(t, <-inFlight, operation.ErrNoEffect)

		f.wantSealed(many + 4)
		charge := retired.register(chargeKind{})
		for _, name := range []string{"plain", "0", "mixed", "new"} {
			res := f.wantDo(charge, name, nil)
			wantSame(t, name, fmt.Sprint(res.Replayed, res.Value.Amount), "true 500")
		}
	})
}

func TestRedactNeedsNoEncryptionKey(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.withKeys(oldKey).register(chargeKind{})
		for name, process := range map[string]*fixture{"without": f, "with": f.withKeys(oldKey)} {
			f.wantDo(charge, name, nil)
			process.redact(byKey(name), nil)
			r := f.stored(key(name))
			wantSame(t, "stored bytes", len(r.Request)+len(r.Result), 0)
			f.wantDo(charge, name, operation.ErrRedacted)
		}
	})
}

func TestABadEncryptionKeyIsRefusedAndNoneIsPrinted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, enginetest.Config{})
	secret := []byte("0123456789abcdefghijklmnopqrstuv")
	for want, keys := range map[string][]engine.EncryptionKey{
		"1 to 24":           {{ID: string(secret), Secret: secret}},
		"is 31 bytes long":  {{ID: "k", Secret: secret[1:]}},
		"one byte repeated": {{ID: "k", Secret: make([]byte, 32)}},
		`have the id "k"`:   {{ID: "k", Secret: secret}, {ID: "k", Secret: newKey.Secret}},
	} {
		if _, err := engine.New(f.Store, engine.Config{EncryptionKeys: keys}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "abcdef") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	keys := []engine.EncryptionKey{{ID: "k", Secret: secret}}
	asJSON, err := json.Marshal(keys)
	wantErr(t, err, nil)
	wantSame(t, "printed", fmt.Sprintf("%v %#v %s", keys, keys[0], asJSON), `[k] k [{"ID":"k"}]`)
}
