package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

// The orders that need a person.
var (
	paidOrder   = order{ID: "order-901", Amount: 8900, Currency: "USD", Simulate: "pending"}
	lostOrder   = order{ID: "order-902", Amount: 4200, Currency: "USD"}
	wrongOrder  = order{ID: "order-903", Amount: 12500, Currency: "USD"}
	queuedOrder = order{ID: "order-904", Amount: 250000, Currency: "USD"}
)

// night gives the shop a past, by running the real engine on a clock that is set back.
type night struct {
	shop       *shop
	provider   *provider
	reconciler *reconciler.Reconciler
	ago        atomic.Int64
}

func (n *night) offset() time.Duration { return -time.Duration(n.ago.Load()) }

func (n *night) setBack(by time.Duration) { n.ago.Store(int64(by)) }

// stage returns the provider's id for paidOrder. It leaves the clock right.
func (n *night) stage(ctx context.Context) (charge string, err error) {
	n.provider.Heal()
	if err := n.trade(ctx); err != nil {
		return "", err
	}

	// The customer passes the bank's check and is charged, but no lookup can say so.
	n.setBack(3 * time.Hour)
	paid, err := n.strand(ctx, paidOrder, restfake.None)
	if err != nil {
		return "", err
	}
	n.provider.Complete(paid.Reference, restfake.Paid)
	n.provider.answerLookups(paid.Reference, http.StatusServiceUnavailable, "")

	n.setBack(150 * time.Minute)
	lost, err := n.strand(ctx, lostOrder, restfake.DropAnswer, restfake.ErrorBefore)
	if err != nil {
		return "", err
	}
	defer n.provider.answerLookups(lost.Reference, http.StatusServiceUnavailable, "")()

	n.setBack(130 * time.Minute)
	wrong, err := n.strand(ctx, wrongOrder, restfake.BadGateway, restfake.ErrorBefore)
	if err != nil {
		return "", err
	}
	n.provider.answerLookups(wrong.Reference, http.StatusOK,
		fmt.Sprintf(`{"id":%q,"status":"paid","amount":%d,"currency":"USD"}`, wrong.ID, wrongOrder.Amount/10))

	n.setBack(125 * time.Minute)
	if _, err := n.shop.charge.Submit(ctx, queuedOrder.key(), queuedOrder.request(), queuedOrder.subject()); err != nil {
		return "", err
	}
	for ago := 2 * time.Hour; ago >= 0; ago -= 10 * time.Minute {
		n.setBack(ago)
		if _, err := n.reconciler.Once(ctx); err != nil {
			return "", err
		}
	}
	// This puts the reconciler's next check off, which leaves it to the visitor.
	_, err = n.shop.engine.Check(ctx, n.shop.engine.ID(lostOrder.key()))
	return paid.ID, err
}

// trade makes a day's ordinary orders.
func (n *night) trade(ctx context.Context) error {
	number := orderCount
	for hour, orders := range []int{9, 14, 22, 27, 25, 31, 38, 33, 29, 34, 41, 46, 39, 30, 24, 17, 12, 8, 6, 5, 7, 11, 16} {
		for i := range orders {
			number++
			o := order{ID: fmt.Sprint("order-", number), Amount: price, Currency: "USD"}
			if number%9 == 0 {
				o.Simulate = "declined"
			}
			n.setBack(time.Duration(23-hour)*time.Hour - time.Duration(i)*time.Second)
			if _, err := n.shop.charge.Do(ctx, o.key(), o.request(), o.subject()); err != nil && !errors.Is(err, operation.ErrDeclined) {
				return fmt.Errorf("%s: %w", o.ID, err)
			}
		}
	}
	return nil
}

// strand charges an order so that it stays unresolved, and returns the ledger's line for it.
func (n *night) strand(ctx context.Context, o order, call restfake.Fault, lookups ...restfake.Fault) (restfake.Entry, error) {
	n.provider.FailCalls(call)
	n.provider.FailLookups(lookups...)
	result, err := n.shop.charge.Do(ctx, o.key(), o.request(), o.subject())
	if !errors.Is(err, operation.ErrUnresolved) || result.Record == nil {
		return restfake.Entry{}, errors.Join(fmt.Errorf("%s is not unresolved", o.ID), err)
	}
	return n.provider.Entry(result.Record.Reference()), nil
}

func (o order) subject() engine.Option { return engine.Subject(strings.Replace(o.ID, "-", ":", 1)) }
