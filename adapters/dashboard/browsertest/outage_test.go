package browsertest

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (b *browser) click(status int64, selector string) *browser {
	b.Helper()
	return b.load(status, chromedp.Click(selector))
}

// back returns to a page that has an element, and may come from the browser's cache.
func (b *browser) back(selector string) *browser {
	b.Helper()
	b.eval(`history.back(), ""`)
	b.must(chromedp.Do(b.ctx, chromedp.WaitVisible(selector)))
	return b
}

func TestThirtyReviewsAreClearedInAFewClicks(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, 1200, "light")
	s := newShop(b, "charge")
	for i := range 30 {
		s.provider.Script(enginetest.Pend)
		key := operation.Key{Scope: fmt.Sprint("customer-", i), Name: "pay-1"}
		if _, err := s.charge.Do(t.Context(), key, payment{Amount: 100 + i}, engine.Subject(fmt.Sprint("order:10", i))); !errors.Is(err, operation.ErrPending) {
			t.Fatal(err)
		}
		s.provider.Finish(key, operation.Succeeded)
	}
	s.provider.FailLookups(errors.New("HTTP 503"))

	b.open(401, s.url).paste(token).tabTo("Your name").paste("Ayu").enter(200)
	const warned = `getComputedStyle(document.querySelector(".later")).visibility`
	if before, after := b.eval(warned), b.eval(`document.getAnimations().forEach(a => a.finish()), `+warned); before != "hidden" || after != "visible" {
		t.Errorf("the warning of a page that was left open is %s, and later %s", before, after)
	}
	b.click(200, ".chart rect.warn").says("30 operations", "129")
	b.open(200, s.url+"search?q=pay-1").says("30 operations")
	b.open(200, s.url+"search?q=DER:1029").says("1 operation", "order:1029")

	s.Advance(8 * 24 * time.Hour)
	s.Drain()
	s.provider.FailLookups(nil)
	b.click(200, `a[href="./review"]`)
	b.must(chromedp.Do(b.ctx, chromedp.Click(`input[name="all"]`)))
	b.click(200, `[value=resolve]`).says("Resolve: 30 operations")
	b.tabTo("Committed").press(" ").tabTo("Reason").paste("the outage is over").enter(200).says("Applied to 30 operations")
	b.click(200, "tbody a").says("resolved as committed", "By Ayu", "the outage is over")
	b.click(200, `a[href="./review"]`).says("Nothing needs a person")
	if placed, calls := len(s.placed), len(s.provider.Ledger()); placed != 30 || calls != 30 {
		t.Errorf("%d orders were placed, and %d calls made", placed, calls)
	}
}

func TestAReasonOutlivesBackAndItsSessionAndADoubleClickActsOnce(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, 800, "light")
	s := newShop(b, "charge")
	r := s.strand(b, operation.Key{Scope: "customer-7", Name: "pay-7f3a"}, "order:42", "a gift", "HTTP 503")
	s.provider.FailLookups(nil)
	const reason = "paid on the statement"

	b.open(401, s.url+"resolve?id="+r.ID.String()).paste(token).enter(200)
	b.tabTo("Committed").press(" ").tabTo("Reason").paste(reason).enter(200).says("Resolve as committed?")
	b.back("#reason").says(reason)

	_, err := chromedp.Call(b.ctx, network.ClearBrowserCookies, struct{}{})
	b.must(err)
	b.click(401, "main .primary").says("Your session has ended")
	b.paste(token).enter(200).says("was not applied", reason)
	b.click(200, "main .primary")

	// The first click is applied, and the browser gives its answer up for the second's.
	s.withhold.Store(true)
	b.eval(`(button => (button.click(), setTimeout(() => button.click(), 300), ""))(document.querySelector("main .danger"))`)
	b.must(chromedp.Do(b.ctx, chromedp.WaitVisible("#timeline, [role=alert]")))
	b.says("Resolved.", reason)
	if s.withhold.Load() || len(s.placed) != 1 {
		t.Errorf("the order was placed %d times", len(s.placed))
	}
}
