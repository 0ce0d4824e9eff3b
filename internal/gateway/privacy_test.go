package gateway_test

import (
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestAPostUnderARedactedKeyGetsItsOutcomeAndNoCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	f.provider.Script(enginetest.Succeed, enginetest.Decline, enginetest.Pend)
	paid := f.post("committed")
	f.post("declined")
	f.cancel(f.post("cancelled")).want(200, "cancelled")
	for _, name := range []string{"committed", "declined", "cancelled"} {
		must(f.Engine.Redact(t.Context(), engine.Redaction{Scope: "shop", Key: name}))
		for _, a := range []answer{
			f.post(name), f.post(name, "Prefer", "respond-async"), f.post(name, "Prefer", "wait=5"), f.postTo("/v1/charge", name, `{"amount":6}`),
		} {
			if a.want(409, "redacted"); a.text("outcome") != name || a.json["retry"] != false {
				t.Errorf("%s: got %s", name, a.body)
			}
		}
		if a := f.get("/v1/operations?key="+name).want(200, name); a.json["redacted"] != true || a.json["result"] != nil {
			t.Errorf("%s: got %s", name, a.body)
		}
	}
	f.cancel(paid).want(409, "committed")
	f.wantCalls(3)
}

func TestAnUnreadableOperationIsUnavailableAndFailsNoPage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	other := must(engine.New(f.Store, engine.Config{EncryptionKeys: []engine.EncryptionKey{{ID: "k1", Secret: []byte("0123456789abcdefghijklmnopqrstuv")}}}))
	charge := must(engine.Register(other, kind{Name: "charge", Provider: f.provider, Retention: operation.Forever}))
	must(charge.Do(t.Context(), key("sealed"), payment{Amount: 5}, engine.Subject("s")))
	f.postTo("/v1/charge?subject=s", "plain", five).want(200, "committed")

	for _, prefer := range []string{"", "respond-async", "wait=5"} {
		f.post("sealed", "Prefer", prefer).want(503, "unavailable")
	}
	f.get("/v1/operations?key=sealed").want(503, "unavailable")
	page := f.get("/v1/operations?subject=s").want(200, "").body
	if strings.Count(page, `"unreadable":true`) != 1 || strings.Count(page, five) != 1 || !strings.Contains(f.log.String(), `key \"k1\"`) {
		t.Errorf("page: %s\nlog: %s", page, f.log.String())
	}
	f.wantCalls(2)
}
