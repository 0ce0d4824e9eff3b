package dashboard_test

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"html"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/dashboard"
	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var selectable = regexp.MustCompile(`aria-label="Select ([^"]*)"`)

// keys returns those of a list, through all its pages.
func (p page) keys() (keys []string) {
	p.f.Helper()
	for _, match := range selectable.FindAllStringSubmatch(p.html, -1) {
		keys = append(keys, match[1])
	}
	if strings.Contains(p.html, "Next page") {
		keys = append(keys, p.follow("Next page").keys()...)
	}
	return keys
}

func (p page) lists(want ...string) page {
	p.f.Helper()
	if got := p.keys(); !slices.Equal(got, want) {
		p.f.Fatalf("%s lists %q, want %q", p.url, got, want)
	}
	return p
}

func TestListsAreNewestFirstAndConflictsLeadTheReview(t *testing.T) {
	each(t, func(f *fixture) {
		var newest, conflicts, overdue []string
		for i := range 103 {
			name := fmt.Sprint("order-", i)
			newest = slices.Insert(newest, 0, name)
			if i%2 == 1 || i > 98 {
				f.pay(name, enginetest.Pend)
				overdue = slices.Insert(overdue, 0, name)
			} else { // These fill the first page exactly.
				f.provider.Finish(f.pay(name, enginetest.Succeed).Key, operation.Declined)
				conflicts = slices.Insert(conflicts, 0, name)
			}
		}
		f.db.Advance(8 * 24 * time.Hour)
		f.get(200, "search?q=").says("103 operations").lists(newest...)
		f.get(200, "many?do=check&all=q%3D").submit(200).says("Applied to 103 operations")
		review := f.get(200, "review").says("103 operations").lists(slices.Concat(conflicts, overdue)...)

		file := review.follow("Download as CSV")
		rows, err := csv.NewReader(strings.NewReader(file.html)).ReadAll()
		f.must(err)
		var keys []string
		for _, row := range rows[1:] {
			keys = append(keys, row[slices.Index(rows[0], "key")])
		}
		if file.lacks(card, receipt); !slices.Equal(keys, slices.Concat(conflicts, overdue)) {
			f.Errorf("the file has %q", keys)
		}
	})
}

func TestAKeyIsFoundInEveryScopeOrThePageSaysThatThereMayBeMore(t *testing.T) {
	each(t, func(f *fixture) {
		for _, scope := range []string{"shop", "second", "third"} {
			_, err := f.charge.Do(f.Context(), operation.Key{Scope: scope, Name: "pay-1"}, payment{card})
			f.must(err)
		}
		f.pay("pay-10", enginetest.Succeed)
		f.get(200, "search?q=pay-1").says("3 operations", "in second", "in third", "in shop").follow("Also find it").says("4 operations")
		dashboard.SetWidenTimeout(f.handler, 0)
		f.get(200, "search?q=pay-1").says("1 operation", "There may be more").follow("Search it all").says("4 operations")
	})
}

var counts = regexp.MustCompile(`<a [^>]*href="(\./(?:search\?|review)[^"]*)"[^>]*>\s*(?:<span>[^<]*</span>\s*<b>|\w+ <b>)?(\d+)<`)

func TestEveryCountOnTheOverviewLeadsToThatManyOperations(t *testing.T) {
	each(t, func(first *fixture) {
		// It was created in the part of the last 24 hours that lies before the first whole hour.
		first.pay("oldest", enginetest.Succeed)
		first.db.Advance(24*time.Hour - 2*time.Hour - 2*time.Minute)
		old, err := engine.Register(first.engine, engine.Kind[payment, paid]{Name: "payment", Provider: first.provider, Retention: operation.Forever})
		first.must(err)
		_, err = old.Submit(first.Context(), operation.Key{Scope: "shop", Name: "renamed"}, payment{})
		first.must(err)
		first.queue("queued")
		first.pay("declined", enginetest.Decline)
		first.strand("unknown")
		for _, name := range []string{"late", "under way"} {
			first.db.Advance(45 * time.Second)
			r := first.pay(name, enginetest.LoseRequest)
			flying := *r
			flying.Status, flying.Version = operation.StatusInFlight, r.Version+1
			flying.Deadline = map[string]time.Time{"late": r.CreatedAt, "under way": r.CreatedAt.Add(time.Hour)}[name]
			_, _, err = first.db.Open(first.T).Write(first.Context(), []engine.Write{{Old: r, New: &flying}})
			first.must(err)
		}

		f := first.another(process{aliases: []string{"payment"}}).signIn()
		overview := f.get(200, "").says("Unknown 2", "Queued 2", "Committed 1 Failed 1 Unresolved 5")
		links := counts.FindAllStringSubmatch(overview.html, -1)
		for _, link := range links {
			if keys := f.get(200, html.UnescapeString(link[1])[2:]).keys(); fmt.Sprint(len(keys)) != link[2] {
				f.Errorf("%s counts %s, and lists %q", link[1], link[2], keys)
			}
		}
		if len(links) < 13 {
			f.Errorf("only %d counts are links", len(links))
		}
	})
}

// failing stands between the overview and the database.
type failing struct {
	engine.Store
	before *atomic.Pointer[func() error]
}

func (s failing) Tally(ctx context.Context, filter engine.Filter, step time.Duration) ([]engine.Tally, time.Time, error) {
	if before := s.before.Load(); before != nil {
		if err := (*before)(); err != nil {
			return nil, time.Time{}, err
		}
	}
	return s.Store.Tally(ctx, filter, step)
}

func TestFiguresThatCannotBeCountedAgainAreMarkedAsStale(t *testing.T) {
	var before atomic.Pointer[func() error]
	f := signedOut(t).another(process{store: func(s engine.Store) engine.Store { return failing{s, &before} }}).signIn()
	f.queue("order-1")
	f.get(200, "").says("Queued 1").lacks("stale, from")

	answer := make(chan struct{})
	before.Store(new(func() error { <-answer; return errors.New("connection refused") }))
	dashboard.ExpireFigures(f.handler)
	dashboard.SetTimeout(f.handler, time.Millisecond)
	f.get(200, "").says("These figures are stale, from", "has not answered yet", "Queued 1")
	close(answer)
	dashboard.SetTimeout(f.handler, time.Minute)
	f.get(200, "").says("These figures are stale, from", "connection refused", "Queued 1")
}

type priced struct {
	Amount   int    `json:"amount"`
	Currency string `json:"currency"`
}

type checksAmount struct {
	*enginetest.Provider[priced, priced]
}

func (checksAmount) Match(request, found priced) error {
	if request != found {
		return errors.New("amount")
	}
	return nil
}

func TestAPaymentWithAnotherAmountIsFoundByTheProvidersID(t *testing.T) {
	each(t, func(f *fixture) {
		provider := &enginetest.Provider[priced, priced]{Respond: func(enginetest.Call[priced]) priced { return priced{450, "eur"} }}
		payout, err := engine.Register(f.engine, engine.Kind[priced, priced]{Name: "payout", Provider: checksAmount{provider}, Retention: operation.Forever})
		f.must(err)
		provider.Script(enginetest.LoseAnswer)
		result, _ := payout.Do(f.Context(), operation.Key{Scope: "shop", Name: "=1+1"}, priced{500, "eur"})
		list := f.get(200, "search?q="+url.QueryEscape(result.Record.ProviderID)).says("1 operation", "500 EUR the provider has 450 EUR")
		list.follow("=1").says("500 EUR the provider has 450 EUR").follow("Show the request").says("did not match", `"amount": 450`)
		list.follow("Download as CSV").says(",'=1+1,", ",500,EUR,")
	})
}

func TestAQueuedOperationSaysWhyItWaits(t *testing.T) {
	f := signedOut(t).signIn()
	r := f.queue("order-1")
	f.open(r).lacks("breaker")
	f.db.Advance(2 * time.Minute)
	f.open(r).says("no dispatcher has taken it")
	for i := 0; f.engine.Breakers()["charge"].Open == 0; i++ {
		f.pay(fmt.Sprint(i), enginetest.LoseRequest)
	}
	f.open(r).says("It waits for a breaker that is open")
	f.get(200, "").says("A breaker is open", "for: charge")
}

func TestEachAlertLinksToAPageThatExists(t *testing.T) {
	f := signedOut(t).signIn()
	rules, err := os.ReadFile("../../examples/deploy/alerts.yaml")
	f.must(err)
	links := regexp.MustCompile(`dashboard: "http://[^/]+/(.*?)(\{\{.*)?"`).FindAllStringSubmatch(string(rules), -1)
	if alerts := strings.Count(string(rules), "- alert:"); len(links) != alerts {
		t.Errorf("%d alerts have %d links", alerts, len(links))
	}
	for _, link := range links {
		f.get(200, link[1])
	}
}
