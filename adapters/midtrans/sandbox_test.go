package midtrans_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
)

func TestTheSandboxAnswersAsDocumented(t *testing.T) {
	serverKey := os.Getenv("SEKALI_TEST_MIDTRANS_SANDBOX_KEY")
	if serverKey == "" {
		t.Skip("set SEKALI_TEST_MIDTRANS_SANDBOX_KEY to a sandbox server key")
	}
	client, err := midtrans.NewClient(midtrans.Config{Environment: midtrans.Sandbox, ServerKey: serverKey})
	must(t, err)
	openAndCloseATransfer(t, client)
}

func TestTheFakeAnswersAsTheSandboxShould(t *testing.T) {
	openAndCloseATransfer(t, clientOf(t, midtransfake.New(midtransfake.Config{})))
}

func openAndCloseATransfer(t *testing.T, client *midtrans.Client) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	charges, refunds := midtrans.Charges(client), midtrans.Refunds(client)
	attempt := chargeAttempt{Reference: newReference(), Request: transfer()}

	out, err := charges.Lookup(ctx, attempt)
	wantVerdict(t, "Lookup before the call", out, err, absent)
	out, err = charges.Cancel(ctx, attempt)
	wantVerdict(t, "Cancel before the call", out, err, unknown)
	out, err = charges.Call(ctx, attempt)
	wantVerdict(t, "Call", out, err, pending)
	if len(out.Value.VANumbers) != 1 {
		t.Errorf("va_numbers = %v", out.Value.VANumbers)
	}
	attempt.ProviderID = out.ProviderID
	out, err = charges.Lookup(ctx, attempt)
	wantVerdict(t, "Lookup", out, err, pending)
	must(t, charges.Match(attempt.Request, out.Value))

	refund := refundAttempt{Reference: newReference(), Request: midtrans.RefundRequest{OrderID: attempt.Reference}}
	refunded, err := refunds.Call(ctx, refund)
	wantVerdict(t, "the refund's Call", refunded, err, noEffect)
	refunded, err = refunds.Lookup(ctx, refund)
	wantVerdict(t, "the refund's Lookup", refunded, err, absent)

	for _, step := range []string{"Cancel", "Cancel again"} {
		out, err = charges.Cancel(ctx, attempt)
		wantVerdict(t, step, out, err, closed)
	}
	out, err = charges.Lookup(ctx, attempt)
	wantVerdict(t, "Lookup after Cancel", out, err, declined)
}
