package midtrans

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/rules"
	"github.com/sekali-go/sekali/operation"
)

// expiryGrace gives a method that was chosen in a page's last moments the time to show.
const expiryGrace = 5 * time.Minute

// SnapProvider takes payments on Midtrans's hosted page. The operation is pending,
// with the page's RedirectURL and Token, until the customer has paid or no longer
// can. A method that fails does not end it, since the page then offers another.
type SnapProvider struct{ provider }

var (
	_ engine.Provider[SnapRequest, Charge] = (*SnapProvider)(nil)
	_ engine.Preparer[SnapRequest]         = (*SnapProvider)(nil)
	_ engine.Finder[SnapRequest, Charge]   = (*SnapProvider)(nil)
	_ engine.Canceler[SnapRequest, Charge] = (*SnapProvider)(nil)
	_ engine.Matcher[SnapRequest, Charge]  = (*SnapProvider)(nil)
	_ engine.Validator[SnapRequest]        = (*SnapProvider)(nil)
)

// Snap returns the provider for a kind that takes payments on a Snap page.
func Snap(client *Client) *SnapProvider { return &SnapProvider{provider{client}} }

// Validate refuses a bad amount or expiry, and a method that cannot be looked up.
func (*SnapProvider) Validate(request SnapRequest) error { return request.validate() }

// Match refuses a transaction with another amount or currency.
func (*SnapProvider) Match(request SnapRequest, charge Charge) error {
	return request.price().match(charge)
}

func (p *SnapProvider) order(attempt engine.Attempt[SnapRequest]) order {
	return orderOf(p.client, attempt, attempt.Request.price())
}

// page is an attempt's handle. Midtrans has no way to ask about a page, so this is
// all that is known of it. One that the database has forgotten has only its expiry.
type page struct {
	Token string `json:"token,omitempty"`
	URL   string `json:"redirect_url,omitempty"`
	// Expires is on Midtrans's clock.
	Expires time.Time `json:"expires"`
	// Account tells whether the server key is still the one that made the page.
	Account string `json:"account,omitempty"`
}

func pageOf(attempt engine.Attempt[SnapRequest]) (p page) {
	_ = json.Unmarshal([]byte(attempt.Handle), &p) // An earlier attempt may have no handle, and its page has ended.
	return p
}

func (p page) handle() string {
	text, _ := json.Marshal(p) // Strings and a time cannot fail.
	return string(text)
}

func (p page) expired(now time.Time) bool { return now.After(p.Expires.Add(expiryGrace)) }

// Prepare makes the page. That moves no money, because nobody has its URL yet.
func (p *SnapProvider) Prepare(ctx context.Context, attempt engine.Attempt[SnapRequest]) (string, error) {
	body, err := attempt.Request.body(attempt.Reference)
	if err != nil {
		return "", fmt.Errorf("%w request: %w", operation.ErrInvalid, err)
	}
	a := p.client.exchange(ctx, attempt.Key.Scope, outgoing{url: p.client.snapURL + "/snap/v1/transactions", body: body})
	var made struct {
		Token  string   `json:"token"`
		URL    string   `json:"redirect_url"`
		Errors []string `json:"error_messages"`
	}
	a.decode(&made)
	opened := page{Expires: a.date.Add(attempt.Request.pageLifetime()).UTC()}
	reason := says[Charge](a, operation.NoEffect, "").Reason
	switch {
	case a.flaw != nil:
	case a.httpStatus/100 == 2 && made.Token != "" && made.URL != "":
		opened.Token, opened.URL, opened.Account = made.Token, made.URL, p.account(ctx, attempt)
		return opened.handle(), nil
	case a.httpStatus/100 == 4 && a.mentions("order_id"):
		return opened.handle(), nil // An earlier page has the order, and is followed in place of a new one.
	case (a.httpStatus == http.StatusBadRequest || a.httpStatus == http.StatusRequestEntityTooLarge) && len(made.Errors) > 0:
		// The wording of a duplicate's refusal is not fixed, so status has to rule one out.
		found := p.order(attempt).lookUp(ctx)
		if rules.Took(found.Verdict) {
			return opened.handle(), nil
		}
		if found.Verdict != operation.Unknown {
			return "", fmt.Errorf("%w request: %s", operation.ErrInvalid, reason)
		}
	}
	return "", noPage(reason)
}

// account returns a mark of the attempt's server key that gives nothing of it away.
func (p *SnapProvider) account(ctx context.Context, attempt engine.Attempt[SnapRequest]) string {
	key, _ := p.client.serverKey(ctx, attempt.Key.Scope) // Without a key the mark differs, which closes nothing.
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(attempt.Reference))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// noPage is a failure to make a page. The next attempt keeps the order_id, as if
// nothing had been sent: Midtrans then ends a page that was made after all, and
// refuses an order that is paid.
type noPage string

func (e noPage) Error() string      { return string(e) }
func (noPage) Is(target error) bool { return target == engine.ErrNotSent }

// Call hands out the page that Prepare made, and sends nothing.
func (p *SnapProvider) Call(ctx context.Context, attempt engine.Attempt[SnapRequest]) (engine.Outcome[Charge], error) {
	if pageOf(attempt).Token == "" {
		if out := p.order(attempt).lookUp(ctx); rules.Took(out.Verdict) {
			return out, nil
		}
		return engine.Outcome[Charge]{Verdict: operation.Pending, Reason: "Midtrans has the order_id already"}, nil
	}
	return stillOpen(attempt, engine.Outcome[Charge]{}), nil
}

// stillOpen says that the page can be paid, whatever became of the last try on it.
func stillOpen(attempt engine.Attempt[SnapRequest], last engine.Outcome[Charge]) engine.Outcome[Charge] {
	if last.Verdict != operation.Pending {
		last.Verdict, last.Denied, last.ProviderID, last.Reason = operation.Pending, false, "", "the page is open"
	}
	if last.Value.OrderID == "" {
		last.Value = Charge{OrderID: attempt.Reference, GrossAmount: strconv.FormatInt(attempt.Request.TransactionDetails.GrossAmount, 10) + ".00"}
	}
	last.Value.Token, last.Value.RedirectURL = pageOf(attempt).Token, pageOf(attempt).URL
	return last
}

// Lookup reads the status of the reference's order. Midtrans shows none until the
// customer has chosen a method, and tells nobody when a page expires. A page that
// has expired unpaid is an open decline, so Cancel makes sure of it.
func (p *SnapProvider) Lookup(ctx context.Context, attempt engine.Attempt[SnapRequest]) (engine.Outcome[Charge], error) {
	out, now := p.order(attempt).lookUpAt(ctx)
	page := pageOf(attempt)
	unused := out.Verdict == operation.Absent && attempt.ProviderID == "" && page.Token != ""
	switch {
	case out.Verdict == operation.Pending:
		return stillOpen(attempt, out), nil
	case attempt.Closed, !unused && out.Verdict != operation.Declined:
		return out, nil
	case !page.expired(now):
		return stillOpen(attempt, out), nil
	}
	out.Verdict, out.Open, out.Reason = operation.Declined, true, "the page expired unpaid"
	return out, nil
}

// FindByReference finds the order of a page that the database has forgotten. One on
// which no method was chosen is absent, and a new page for its order_id ends it.
func (p *SnapProvider) FindByReference(ctx context.Context, attempt engine.Attempt[SnapRequest]) (engine.Outcome[Charge], error) {
	out, now := p.order(attempt).lookUpAt(ctx)
	if attempt.Closed || !rules.Took(out.Verdict) && out.Verdict != operation.Declined {
		return out, nil
	}
	// The page was made before its transaction, so it expires by then at the latest.
	chosen, dated := timeOf(out.Value.TransactionTime)
	if !dated {
		chosen = now
	}
	lifetime := attempt.Request.pageLifetime()
	if attempt.Request.price().rupiah == 0 { // A key that is cancelled after the database forgot it has no request.
		lifetime = maxPageLifetime
	}
	found := page{Expires: chosen.Add(lifetime).UTC()}
	if out.Verdict == operation.Declined && !found.expired(now) {
		out = stillOpen(attempt, out)
	}
	out.Handle = found.handle()
	return out, nil
}

// Cancel closes the page, and then expires or voids what was begun on it, since an
// account number or a QR code can be paid without the page. It says closed only when
// both have ended.
func (p *SnapProvider) Cancel(ctx context.Context, attempt engine.Attempt[SnapRequest]) (engine.Outcome[Charge], error) {
	unpaid := func(out engine.Outcome[Charge]) bool {
		return out.Verdict == operation.Declined || out.Verdict == operation.Absent && pageOf(attempt).Token != ""
	}
	// Midtrans keeps a page open while a transaction is in progress. Once that has
	// been ended, the customer may begin another before the page is closed.
	var out engine.Outcome[Charge]
	for range 2 {
		closed, a := p.closePage(ctx, attempt)
		if out = p.order(attempt).end(ctx); closed && out.Verdict == operation.Absent {
			out = p.order(attempt).lookUp(ctx)
		}
		if closed || !unpaid(out) {
			out.Denied = false // One method's denial is not the page's.
			return closedIf(out, unpaid(out)), nil
		}
		out = says[Charge](a, operation.Unknown, "the page could not be closed")
	}
	return out, nil
}

// closePage reports whether the page takes no new transaction from now on.
func (p *SnapProvider) closePage(ctx context.Context, attempt engine.Attempt[SnapRequest]) (bool, answer) {
	page := pageOf(attempt)
	if page.Token == "" { // Only time closes it, and status tells the time.
		a := p.client.status(ctx, attempt.Key.Scope, attempt.Reference)
		return page.expired(a.date), a
	}
	cancel := outgoing{url: p.client.snapURL + "/snap/v1/transactions/" + url.PathEscape(page.Token) + "/cancel"}
	a := p.client.exchange(ctx, attempt.Key.Scope, cancel)
	if a.httpStatus == http.StatusUnauthorized { // Midtrans's sample for this one endpoint shows the bare key.
		cancel.bareKey = true
		a = p.client.exchange(ctx, attempt.Key.Scope, cancel)
	}
	var said struct {
		CanceledAt string   `json:"canceled_at"`
		Errors     []string `json:"error_messages"`
	}
	a.decode(&said)
	switch {
	case a.flaw != nil, a.httpStatus >= 500, slices.Contains([]int{401, 403, 429}, a.httpStatus), a.mentions("progress"):
		return false, a
	case said.CanceledAt != "", a.mentions("already cancel"):
		return true, a
	}
	// A page that has expired, or that a late request has replaced, is gone. Another
	// account would not find it either, though it may be open or paid.
	gone := a.mentions("not found") || len(said.Errors) > 0 && page.expired(a.date)
	return gone && page.Account == p.account(ctx, attempt), a
}
