package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
)

const notifySecret = "whsec_c2VrYWxpIHRlc3RzIHNpZ24gd2l0aCB0aGlz"

// inbox is a client's listener. It keeps each key's latest signed notification.
type inbox struct {
	down    atomic.Bool
	byKey   sync.Map
	changed chan struct{}
}

// addClients gives the shop some kinds, and a listener.
func (f *fixture) addClients(kinds string) *inbox {
	in := &inbox{changed: make(chan struct{}, 1)}
	verifier, _ := standardwebhooks.NewWebhook(notifySecret)
	url := f.host(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event struct{ Data op }
		body, _ := io.ReadAll(r.Body)
		if in.down.Load() || verifier.Verify(body, r.Header) != nil || json.Unmarshal(body, &event) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		in.byKey.Store(event.Data.Key, event.Data.State)
		select {
		case in.changed <- struct{}{}:
		default:
		}
	}))
	f.extend(clients+"    kinds: [%s]\n    notify: {url: %q, secret: %s}", kinds, url, notifySecret)
	return in
}

// state is what was heard of a key, or nil.
func (in *inbox) state(key string) any {
	state, _ := in.byKey.Load(key)
	return state
}

func (in *inbox) await(key string) any {
	for in.state(key) == nil {
		<-in.changed
	}
	return in.state(key)
}

func TestRunAndReconcileNotify(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("backoff: {min: 1us, max: 1us}")
		in := f.addClients("charge")
		f.run(exitUnsettled, payment(1, "paid")+payment(2, "pending"), "--wait", "0")
		want(f, "heard after the run", [2]any{in.state("pay-1"), in.state("pay-2")}, [2]any{"committed", nil})

		in.down.Store(true)
		f.sekali(exitOK, f.runArgs(payment(3, "declined"))...).says("may still be pending")
		in.down.Store(false)

		f.fake.Complete(f.list()["pay-2"].Reference, restfake.Paid)
		f.sekali(exitOK, "reconcile", "--once").says("hooks run 2")
		want(f, "heard after the pass", [2]any{in.state("pay-2"), in.state("pay-3")}, [2]any{"committed", "failed"})
		f.wantLedger(3, 2)
	})
}
