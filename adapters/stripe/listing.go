package stripe

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// Listed is one object of a period, as an audit needs it. Stripe lists objects by when
// they were created, which is not when they were paid. A zero time leaves that end of
// a period open.
type Listed struct {
	ID string
	// Reference is empty for an object that sekali did not make.
	Reference string
	Created   time.Time
	Amount    int64
	Currency  string
	// Paid says that its money has moved, and Reversed that some has come back since.
	Paid, Reversed bool
	// Status is Stripe's word for it.
	Status string
}

func listed[Res object](o engine.Outcome[Res], created, amount int64, currency string) Listed {
	it := o.Value.identity()
	reversed := o.Verdict == operation.Reversed && !o.Returned
	return Listed{
		ID: it.id, Reference: it.metadata[ReferenceKey], Created: time.Unix(created, 0), Amount: amount, Currency: currency,
		Paid: o.Verdict == operation.Succeeded || reversed, Reversed: reversed, Status: o.Reason,
	}
}

func (p Payment) listed() (Listed, bool) {
	amount := p.Amount
	if p.matchReceived() != nil {
		amount = p.AmountReceived
	}
	return listed(p.outcome(), p.Created, amount, p.Currency), true
}

// List yields the intents of a period. An intent shows nothing of its refunds or disputes.
func (p *PaymentProvider) List(ctx context.Context, scope string, since, until time.Time) iter.Seq2[Listed, error] {
	return listPeriod(ctx, p.client.forScope(scope), intentsPath, since, until, Payment.listed)
}

// List yields the intents of a period, and then its sessions that needed no payment.
func (p *CheckoutProvider) List(ctx context.Context, scope string, since, until time.Time) iter.Seq2[Listed, error] {
	a := p.client.forScope(scope)
	free := listPeriod(ctx, a, sessionsPath, since, until, func(s Session) (Listed, bool) {
		return listed(s.outcome(), s.Created, s.AmountTotal, s.Currency), s.PaymentStatus == "no_payment_required" && s.PaymentIntent == ""
	})
	return func(yield func(Listed, error) bool) {
		for l, err := range listPeriod(ctx, a, intentsPath, since, until, Payment.listed) {
			if !yield(l, err) || err != nil {
				return
			}
		}
		free(yield)
	}
}

// longestHold is how long before its capture an intent may have been created.
const longestHold = 31 * 24 * time.Hour

// List yields the captured holds that were placed in a period or in the month before,
// each with the reference and the amount of its capture.
func (p *CaptureProvider) List(ctx context.Context, scope string, since, until time.Time) iter.Seq2[Listed, error] {
	if !since.IsZero() {
		since = since.Add(-longestHold)
	}
	return listPeriod(ctx, p.client.forScope(scope), intentsPath, since, until, func(intent Payment) (Listed, bool) {
		l := listed(intent.outcome(), intent.Created, intent.AmountReceived, intent.Currency)
		l.Reference = intent.Metadata[CaptureKey]
		return l, l.Reference != "" || intent.CaptureMethod == "manual" && intent.captured()
	})
}

// List yields the refunds of a period.
func (p *RefundProvider) List(ctx context.Context, scope string, since, until time.Time) iter.Seq2[Listed, error] {
	return listPeriod(ctx, p.client.forScope(scope), refundsPath, since, until, func(r Refund) (Listed, bool) {
		return listed(r.outcome(), r.Created, r.Amount, r.Currency), true
	})
}

// List yields the transfers of a period.
func (p *TransferProvider) List(ctx context.Context, scope string, since, until time.Time) iter.Seq2[Listed, error] {
	return listPeriod(ctx, p.client.forScope(scope), transfersPath, since, until, func(t Transfer) (Listed, bool) {
		return listed(t.outcome(), t.Created, t.Amount, t.Currency), true
	})
}

// List yields the payouts of a period. It lacks those whose request named a Connect account.
func (p *PayoutProvider) List(ctx context.Context, scope string, since, until time.Time) iter.Seq2[Listed, error] {
	return listPeriod(ctx, p.client.forScope(scope), payoutsPath, since, until, func(p Payout) (Listed, bool) {
		return listed(p.outcome(), p.Created, p.Amount, p.Currency), true
	})
}

// listPeriod yields what read picks of a list, newest first, and ends after an error.
func listPeriod[T object](ctx context.Context, a api, path string, since, until time.Time, read func(T) (Listed, bool)) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		query := url.Values{}
		if !since.IsZero() {
			query.Set("created[gte]", strconv.FormatInt(since.Unix(), 10))
		}
		if !until.IsZero() {
			query.Set("created[lt]", strconv.FormatInt(until.Unix(), 10))
		}
		for {
			objects, more, err := pageWithRetries[T](ctx, a, path, query)
			if err != nil {
				yield(Listed{}, fmt.Errorf("listing %s: %w", path, err))
				return
			}
			for _, o := range objects {
				if l, picked := read(o); picked && !yield(l, nil) {
					return
				}
			}
			if !more {
				return
			}
			query.Set("starting_after", objects[len(objects)-1].identity().id)
		}
	}
}

const (
	pageTries   = 6
	pageTimeout = time.Minute
)

// pageWithRetries keeps one failed page from wasting a long list. Reading has no effect.
func pageWithRetries[T object](ctx context.Context, a api, path string, query url.Values) ([]T, bool, error) {
	for try := 1; ; try++ {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		objects, more, err := page[T](pageCtx, a, path, query)
		cancel()
		r, refused := errors.AsType[*refusal](err)
		if err == nil || try == pageTries || refused && r.status < 500 && r.status != http.StatusTooManyRequests {
			return objects, more, err
		}
		select {
		case <-time.After(min(max(unknown[T](err).RetryAfter, 125*time.Millisecond<<try), pageTimeout)):
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}
