package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestOnlyAWholeTokenIsLetInAndBeforeTheBodyIsRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	for _, value := range []string{"", "Bearer", shopToken, "Basic " + shopToken, "Bearer shop-toke", "Bearer shop-token2", "Bearer SHOP-TOKEN"} {
		f.post("k", "Authorization", value).want(401, "unauthorized").wantHeader("WWW-Authenticate", `Bearer realm="sekali"`)
	}
	f.postTo("/v1/payout", "k", five, as("")...).want(401, "unauthorized")
	f.answerOn(f.dial(head(shopToken+"\nAuthorization: Bearer "+rivalToken, "k")+five)).want(401, "unauthorized")
	f.wantNothingStored()
	f.post("k", "Authorization", "bearer  "+shopToken).want(200, "committed")

	patient := newFixture(t, setup{serve: withTimeouts(time.Hour, time.Hour, time.Hour, time.Hour)})
	patient.answerOn(patient.dial(head("wrong", "k"))).want(401, "unauthorized")
}

func TestAClientReachesOnlyItsScopeAndKinds(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	f.provider.Script(enginetest.Pend)
	mine := f.postTo("/v1/charge?subject=s", "k", five).want(202, "pending")
	missing := f.get("/v1/operations/nonsense").want(404, "not-found")
	for _, token := range []string{rivalToken, refundsToken} {
		for _, a := range []answer{
			f.get(mine.path(), as(token)...), f.get("/v1/operations/"+mine.text("reference"), as(token)...),
			f.get("/v1/operations?key=k", as(token)...), f.get("/v1/operations?subject=s", as(token)...), f.cancel(mine, as(token)...),
		} {
			if a.status != 404 || a.body != missing.body {
				t.Errorf("%s got %d %s", token, a.status, a.body)
			}
		}
	}
	f.postTo("/v1/refund", "k", five, as(refundsToken)...).want(422, "mismatch")
	if theirs := f.post("k", as(rivalToken)...).want(200, "committed"); theirs.path() == mine.path() {
		t.Fatal("two scopes share an operation")
	}
	f.get("/v1/operations/"+mine.text("reference")).want(200, "pending")
}

func TestAKeyFindsNoDerivedKeyAndNoneOfTheMiddlewares(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	for _, k := range []operation.Key{key("k").Child("step"), {Scope: "shop", Name: "k", Path: "http"}} {
		must(f.charge.Do(t.Context(), k, payment{Amount: 5}))
		for _, name := range []string{"k", "k" + k.Path} {
			f.get("/v1/operations?key="+url.QueryEscape(name)).want(404, "not-found")
		}
	}
	odd := "a/b &c=é+%"
	f.post(odd).want(200, "committed")
	f.get("/v1/operations?key="+url.QueryEscape(odd)).want(200, "committed")
}

func TestARenamedKindKeepsItsOperations(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{charge: kind{Aliases: []string{"pay"}}})
	before := must(engine.Register(f.Another().Engine, kind{Name: "pay", Provider: f.provider, Retention: operation.Forever}))
	must(before.Do(t.Context(), key("k"), payment{Amount: 5}))
	f.get("/v1/operations?key=k").want(200, "committed")
	f.post("k").want(200, "committed")
	f.postTo("/v1/pay", "k", five).want(200, "committed")
	f.wantCalls(1)
}

// pages returns the keys on each page of a list.
func (f *fixture) pages(target string) (keys [][]string) {
	for after := ""; ; {
		var page struct {
			Operations []struct{ Key string }
			Next       string
		}
		if err := json.Unmarshal([]byte(f.get(target+after).want(200, "").body), &page); err != nil {
			f.t.Fatal(err)
		}
		keys = append(keys, nil)
		for _, op := range page.Operations {
			keys[len(keys)-1] = append(keys[len(keys)-1], op.Key)
		}
		if after = "&after=" + page.Next; page.Next == "" {
			return keys
		}
	}
}

func TestASubjectIsListedInBoundedPages(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, env enginetest.Config) {
		f := newFixture(t, setup{env: env})
		var (
			want        []string
			submissions []engine.Submission[payment]
		)
		for i := range 150 {
			want = append(want, fmt.Sprintf("k%03d", i))
			submissions = append(submissions, engine.Submission[payment]{Key: key(want[i]), Options: []engine.Option{engine.Subject("order:42")}})
		}
		must(f.charge.SubmitMany(t.Context(), submissions))
		f.postTo("/v1/refund?subject=order:42", "other kind", five, as(refundsToken)...)
		f.postTo("/v1/charge?subject=order:42", "other scope", five, as(rivalToken)...)
		for i := range 3 {
			f.postTo("/v1/charge?subject=large", fmt.Sprint("large", i), `{"note":"`+strings.Repeat("n", 600_000)+`"}`).want(200, "committed")
		}
		for query, sizes := range map[string][]int{"order:42": {100, 50}, "order:42&limit=75": {75, 75}, "large": {2, 1}} {
			pages := f.pages("/v1/operations?subject=" + query)
			if !slices.EqualFunc(pages, sizes, func(page []string, size int) bool { return len(page) == size }) {
				t.Errorf("%s: pages %v, want sizes %v", query, pages, sizes)
			}
			if got := slices.Sorted(slices.Values(slices.Concat(pages...))); query != "large" && !slices.Equal(got, want) {
				t.Errorf("%s: listed %v", query, got)
			}
		}
		for _, query := range []string{"", "key=k&subject=s", "key=k&limit=1", "key=%00", "subject=%00", "subject=s&limit=0", "subject=s&limit=101", "subject=s&after=x"} {
			f.get("/v1/operations?"+query).want(400, "invalid-request")
		}
	})
}

func TestCancelIs200OnlyIfNoMoneyMoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{charge: kind{AbsentAfter: time.Minute}})
	f.cancel(f.post("queued", "Prefer", "respond-async")).want(200, "cancelled")
	f.provider.Script(enginetest.Decline, enginetest.Decline, enginetest.Pend)
	f.cancel(f.post("declined")).want(200, "declined")

	doubted := f.post("doubted").want(402, "declined")
	f.provider.Finish(key("doubted"), operation.Succeeded)
	must(f.Engine.Check(t.Context(), f.Engine.ID(key("doubted"))))
	f.cancel(doubted).want(202, "declined")

	paid := f.post("paid meanwhile").want(202, "pending")
	f.provider.Finish(key("paid meanwhile"), operation.Succeeded)
	f.cancel(paid).want(409, "committed")

	answered := f.postLater("held")
	receive(t, f.arrived)
	held := f.cancel(f.get("/v1/operations?key=held")).want(202, "in-flight")
	f.release()
	receive(t, answered).want(200, "committed")
	f.cancel(held).want(409, "committed")
	f.wantCalls(4)
}

func TestAWebhookMakesALookupDue(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{charge: kind{Backoff: engine.Backoff{Min: time.Hour}}})
	f.provider.Script(enginetest.Pend)
	pending := f.post("k").want(202, "pending")
	f.provider.Finish(key("k"), operation.Succeeded)
	f.Reconcile()
	f.get(pending.path()).want(200, "pending")
	f.postTo("/webhooks/charge", "", pending.text("reference"), "Signature", "good", "Authorization", "").want(200, "")
	f.Advance(time.Minute)
	f.Reconcile()
	f.get(pending.path()).want(200, "committed")
}
