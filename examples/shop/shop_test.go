package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
)

func TestAnOrderIsPaidOnItsPageAndRefundedOnce(t *testing.T) {
	var out strings.Builder
	fake := midtransfake.New(midtransfake.Config{})
	if err := story(t.Context(), filepath.Join(t.TempDir(), "sekali.db"), fake, &out); err != nil {
		t.Error(err)
	}

	const want = `The customer checks out, and is sent to the payment page.    order 1 is unpaid
Their card is denied.                                        order 1 is unpaid
They check out again, and get the same page.                 order 1 is unpaid
They pay with GoPay, and Midtrans calls the webhook.         order 1 is paid
The shop refunds it, and Midtrans's answer is lost.          order 1 is refunded
The shop asks for the refund again.                          order 1 is refunded
Another customer pays.                                       order 2 is paid
Their bank takes the money back.                             order 2 is charged back
Midtrans made 3 payments and refunds in all.
`
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", out.String(), want)
	}
	var sum midtransfake.Entry
	for _, entry := range fake.Ledger() {
		sum.Requests, sum.Amount = sum.Requests+entry.Requests, sum.Amount+entry.Amount
	}
	if sum.Requests != 1 || sum.Amount != 150000+150000+80000 {
		t.Errorf("the ledger adds up to %+v, want one refund's request and the three amounts", sum)
	}
}
