package dashboard_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/dashboard"
	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestSearchFindsAnOperationByAnyHandle(t *testing.T) {
	each(t, func(f *fixture) {
		f.pay("other", enginetest.Decline)
		r := f.pay("order 1&x=%", enginetest.Succeed)
		for _, text := range []string{r.ProviderID, " " + r.Subject + " ", r.Reference(), r.ID.String(), r.Key.Name} {
			f.get(200, "search?q="+url.QueryEscape(text)).lacks("about:other").follow("order 1").says(r.Reference())
		}
		f.open(r).follow("about:order").says(r.ProviderID)
		f.get(200, "search?status=declined&kind=charge&window=1h").says("about:other").lacks("about:order")
		f.get(200, "search?q=other&kind=refund").says("No operation matches")
		f.get(200, "search?q=OUT:ORDER").says("order 1", "1 operation").lacks("about:other")
		f.get(400, "search?since=yesterday").says("Give a day in UTC")
		f.get(200, "search?q=%00%ff").says("No operation matches")
		f.get(400, "search?status=lost").says("The statuses are")
		f.get(400, "review?cursor=x").says("cursor")
		f.get(404, "operation?id=x").says("no such operation")
		f.get(404, "resolve?id="+f.engine.ID(operation.Key{Scope: "shop", Name: "never"}).String())

		_, err := f.charge.Do(f.Context(), operation.Key{Scope: "unlisted", Name: "far"}, payment{card})
		f.must(err)
		f.get(200, "search?q=far&scope=unlisted").says("charge in unlisted")
		f.get(200, "search?q=far").says("charge in unlisted")

		f.db.Advance(2 * time.Hour)
		f.get(200, "search?window=1h").says("No operation matches")
	})
}

func TestAListIsPagedWithNoGapOrRepeat(t *testing.T) {
	each(t, func(f *fixture) {
		var batch []engine.Submission[payment]
		for i := range 120 {
			batch = append(batch, engine.Submission[payment]{Key: operation.Key{Scope: "shop", Name: fmt.Sprint("order-", i)}})
		}
		_, err := f.charge.SubmitMany(f.Context(), batch)
		f.must(err)
		f.pay("order-999", enginetest.Succeed)

		first := f.get(200, "search?status=queued").says("120 operations")
		second := first.follow("Next page")
		last := second.follow("Next page").lacks("Next page")
		seen := map[string]bool{}
		keys := regexp.MustCompile(`order-\d+`).FindAllString(first.text()+second.text()+last.text(), -1)
		for _, key := range keys {
			seen[key] = true
		}
		if len(keys) != 120 || len(seen) != 120 || seen["order-999"] {
			f.Errorf("%d rows list %d keys, want 120", len(keys), len(seen))
		}
		last.follow("First page").says(keys[0]).lacks("First page")
	})
}

func TestPayloadsAreShownOnlyWhenAskedFor(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.pay("order-1", enginetest.Pend)
		p := f.open(r)
		for _, p := range []page{p, f.get(200, "search?q=order-1"), p.follow("Resolve"), p.follow("Cancel")} {
			p.says("order-1").lacks(card, receipt)
		}
		p.follow("Show the request").says(card, receipt).follow("Hide").lacks(card)
	})
}

func TestErasedAndUnreadablePayloadsAreSaidToBe(t *testing.T) {
	each(t, func(f *fixture) {
		erased := f.pay("erased", enginetest.Succeed)
		_, err := f.engine.Redact(f.Context(), engine.Redaction{ID: erased.ID})
		f.must(err)
		f.get(200, "operation?payloads=yes&id="+erased.ID.String()).says("erased on request").lacks("Check now", "None is stored")

		keyed := f.another(process{config: engine.Config{
			EncryptionKeys: []engine.EncryptionKey{{ID: "k1", Secret: []byte("0123456789abcdef0123456789abcdef")}},
		}}).signIn()
		sealed := keyed.pay("sealed", enginetest.Pend)
		keyed.open(sealed).follow("Show the request").says(card)
		f.get(200, "search?q=sealed").follow("sealed").says(`key "k1"`, "cannot be decrypted").lacks("Check now", "./resolve", "Show the request")
		f.get(200, "resolve?id="+sealed.ID.String()).submit(409, resolution...).says("Refused", `key "k1"`)
		f.get(200, "check?id="+sealed.ID.String()).submit(409).says("Refused")
		f.unchanged(sealed)
	})
}

func TestAFailingHookExplainsAChargeWithNoOrder(t *testing.T) {
	f := signedOut(t).signIn()
	var err error
	f.charge, err = engine.Register(f.engine, engine.Kind[payment, paid]{
		Name: "checkout", Provider: f.provider, Retention: operation.Forever,
		OnSettled: sqlite.Hook(func(context.Context, *sql.Tx, engine.Settled[payment, paid]) error {
			return errors.New("no such table")
		}),
	})
	f.must(err)
	f.pay("order-1", enginetest.Succeed)
	f.get(200, "search?status=owes+a+hook").follow("order-1").says("The call took effect", "OnSettled failing no such table")
}

func TestTheOverviewLeadsToWhatNeedsAPerson(t *testing.T) {
	each(t, func(f *fixture) {
		f.another(process{}).signIn().get(200, "").says("Needs a person 0 none", "Nothing in the last 24 hours")
		f.pay("paid", enginetest.Succeed)
		f.pay("declined", enginetest.Decline)
		reversed := f.pay("reversed", enginetest.Succeed)
		f.provider.Finish(reversed.Key, operation.Declined)
		_, err := f.engine.Check(f.Context(), reversed.ID)
		f.must(err)
		f.strand("stranded")
		queued := f.queue("queued")

		p := f.get(200, "").says("Needs a person 2 oldest 2h", "Unknown 1 oldest 2h", "Pending 0 none", "Queued 1",
			"Committed 2 Failed 1 Unresolved 2")
		p.follow("Last hour").says("Committed 0 Failed 0 Unresolved 1")
		p.follow("Unknown").says("about:stranded").lacks("about:paid")
		review := p.follow("Needs a person").lacks("about:paid").says("but the provider says declined").text()
		if conflict := strings.Index(review, "about:reversed"); conflict > strings.Index(review, "about:stranded") {
			f.Errorf("the conflict is not first: %s", review)
		}
		f.open(queued).follow("Cancel").submit(200, "reason", "a mistake")
		f.get(200, "").says("Queued 0 none")
	})
}

// slowCharts stands between the overview's chart and the database.
type slowCharts struct {
	engine.Store
	before func() error
}

func (s slowCharts) Tally(ctx context.Context, filter engine.Filter, step time.Duration) ([]engine.Tally, time.Time, error) {
	if step > 0 {
		if err := s.before(); err != nil {
			return nil, time.Time{}, err
		}
	}
	return s.Store.Tally(ctx, filter, step)
}

func TestTheOverviewOutlivesItsChart(t *testing.T) {
	first := signedOut(t)
	first.queue("order-1")
	var counts atomic.Int64
	result := make(chan error, 1)
	f := first.another(process{store: func(s engine.Store) engine.Store {
		return slowCharts{s, func() error { counts.Add(1); return <-result }}
	}}).signIn()

	result <- context.DeadlineExceeded
	f.get(200, "?window=7d").says("Queued 1", "too many operations to chart")
	result <- errors.New("the disk is full")
	f.get(200, "?window=1h").says("Queued 1", "the disk is full")

	dashboard.SetTimeout(f.handler, time.Millisecond)
	for range 3 {
		f.get(200, "").says("Queued 1", "Still counting")
	}
	close(result)
	dashboard.SetTimeout(f.handler, time.Minute)
	f.get(200, "").says("Unresolved 1")
	if n := counts.Load(); n != 3 {
		t.Errorf("three charts took %d counts", n)
	}
}

func TestEveryPageSaysThatTheDatabaseIsInRecovery(t *testing.T) {
	each(t, func(f *fixture) {
		r := f.pay("order-1", enginetest.Succeed)
		f.get(200, "").lacks("In recovery")
		recovery, err := f.engine.Recover(f.Context(), 0)
		f.must(err)
		f.get(200, "").says("In recovery since", "An operator started it", "until "+recovery.Until.UTC().Format("2 Jan 2006, 15:04"))
		f.open(r).says("In recovery since")
		f.another(process{}).get(401, "").lacks("In recovery")
		_, err = f.engine.EndRecovery(f.Context())
		f.must(err)
		f.open(r).lacks("In recovery")
	})
}

func TestAReversalIsShownAndCanBeSearchedFor(t *testing.T) {
	each(t, func(f *fixture) {
		f.pay("kept", enginetest.Succeed)
		r := f.pay("returned", enginetest.Succeed)
		f.provider.Finish(r.Key, operation.Reversed)
		f.open(r).lacks("reversed").follow("Check now").submit(200).says("money has come back since", "the money came back", "Needs a person")
		f.get(200, "search?status=reversed").says("returned", "committed reversed").lacks("kept")
		f.db.Advance(time.Minute)
		f.open(r).says("resolve it as committed", "Flag conflict (reversed)").follow("Resolve").submit(200, "as", "committed", "reason", "booked").
			submit(200, "step", "confirm").says("money has come back since").lacks("Needs a person")
	})
}

func TestEveryFormOfReferenceFindsItsOperation(t *testing.T) {
	each(t, func(f *fixture) {
		r := *f.pay("order-1", enginetest.Succeed)
		for _, r.ReferenceForm = range []operation.ReferenceForm{"", operation.ReferenceUUID, operation.ReferenceShort} {
			f.get(200, "search?q="+r.Reference()).follow("order-1")
			f.get(200, "operation?id="+r.Reference()).says("order-1")
		}
	})
}
