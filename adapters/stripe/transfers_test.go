package stripe_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/operation"
)

func TestLostTransferIsFoundWhateverItsGroup(t *testing.T) {
	s := newShop(t, shopConfig{})
	grouped, funded := share, share
	grouped.TransferGroup = "order 42"
	funded.SourceTransaction = do(s, s.charge, "paid", pay(stripefake.Pays), nil).LatestCharge
	for i, request := range []stripe.TransferRequest{share, grouped, grouped, funded, funded} {
		s.fake.Fail(stripefake.CreateTransfer, stripefake.DropAnswer)
		equal(t, "the transfer", do(s, s.transfer, fmt.Sprint(i), request, nil).ID, s.fake.Movements()[i+1].ID)
	}
	equal(t, "transfers sent", len(s.fake.Requests(stripefake.CreateTransfer)), 5)
}

func TestTransferThatIsNotFoundIsNeverSentAgain(t *testing.T) {
	s := newShop(t, shopConfig{})
	s.fake.Fail(stripefake.CreateTransfer, stripefake.ErrorThenAct)
	for range 3 {
		do(s, s.transfer, "k", share, operation.ErrUnresolved)
		s.pass(25 * time.Hour)
	}
	s.fake.Release()
	s.deliver()
	s.want("k", "committed")
	s.wantLedger("transferred 700")
}

func TestTransferThatIsReversedInPartIsAReversal(t *testing.T) {
	s := newShop(t, shopConfig{})
	noError(t, s.fake.ReverseTransfer(do(s, s.transfer, "k", share, nil).ID, 200))
	s.deliver()
	s.want("k", reversed)
	equal(t, "why", s.record("k").Notes.ReversalReason, "200 of 700 was reversed")
}

func TestEachAnswerToATransferHasItsVerdict(t *testing.T) {
	run(t, func(t *testing.T, c *stripe.Client) string {
		return verdict(stripe.Transfers(c).Call(t.Context(), attemptOf(share)))
	}, failures, refusals, rows{
		"a transfer":     {answer{status: 200, body: `{"id":"tr_1","object":"transfer"}`}, "succeeded"},
		"not allowed":    {invalid(400, "transfers_not_allowed"), "no-effect"},
		"another object": {intent("succeeded", ""), "unknown"},
	})
}
