package config

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/notify"
	"github.com/sekali-go/sekali/internal/refund"
	"github.com/sekali-go/sekali/operation"
)

func readMidtransCharge(s *section, _ Settings, _ engine.Config) binding {
	return readMidtransPayment[midtrans.ChargeRequest](s, midtrans.Charges)
}

func readMidtransSnap(s *section, _ Settings, _ engine.Config) binding {
	return readMidtransPayment[midtrans.SnapRequest](s, midtrans.Snap)
}

func readMidtransPayment[Req any, P engine.Provider[Req, midtrans.Charge]](s *section, provider func(*midtrans.Client) P) binding {
	client, at, b := readMidtrans(s, midtrans.Config{})
	if client == nil {
		return binding{}
	}
	b.register, b.pays, b.Money.Amount = provide[Req, midtrans.Charge](provider(client)), at, "transaction_details.gross_amount"
	return b
}

func readMidtransCapture(s *section, _ Settings, _ engine.Config) binding {
	client, at, b := readMidtrans(s, midtrans.Config{})
	if client == nil {
		return binding{}
	}
	b.register, b.Money.Amount = provideByKey(at, refund.Adapter[midtrans.CaptureRequest, midtrans.Charge]{
		Provider: midtrans.Captures(client), SampleID: "0", Captures: true,
		SetPayment: func(r *midtrans.CaptureRequest, id string) { r.TransactionID = id },
		PaymentOf:  func(c midtrans.Charge) string { return c.TransactionID },
	}), "gross_amount"
	return b
}

func readMidtransRefund(s *section, _ Settings, _ engine.Config) binding {
	wait := scalar(s.get("refund_wait"), "none, or "+wantDuration, func(text string) (time.Duration, bool) {
		if text == "none" {
			return -1, true
		}
		return parseDuration(text)
	})
	client, at, b := readMidtrans(s, midtrans.Config{RefundWait: wait})
	if client == nil {
		return binding{}
	}
	b.register = provideByKey(at, refund.Adapter[midtrans.RefundRequest, midtrans.Refund]{
		Provider: midtrans.Refunds(client), SampleID: "0",
		SetPayment: func(r *midtrans.RefundRequest, id string) { r.TransactionID = id },
		PaymentOf:  func(r midtrans.Refund) string { return r.TransactionID },
	})
	return b
}

// readMidtrans reads the keys that all Midtrans adapters share. The binding has only
// the webhook, which the server key signs.
func readMidtrans(s *section, c midtrans.Config) (*midtrans.Client, account, binding) {
	read := func() {
		c.ServerKey, c.BaseURL = s.need("secret").text(), s.get("base_url").text()
		c.Environment = midtrans.Environment(s.get("environment").text())
	}
	if !s.sound(read) || c.ServerKey == "" {
		return nil, account{}, binding{}
	}
	if c.BaseURL == "" && c.Environment == "" {
		// Only sandbox keys have this prefix, but not all of them do.
		if !strings.HasPrefix(c.ServerKey, "SB-") {
			s.at("environment").fail("is required, as sandbox or production, because a key with no SB- prefix can be for either")
			return nil, account{}, binding{}
		}
		c.Environment = midtrans.Sandbox
	}
	client, err := midtrans.NewClient(c)
	if !s.accept(err) {
		return nil, account{}, binding{}
	}
	return client, newAccount("Midtrans "+string(c.Environment), c.BaseURL, c.ServerKey), binding{
		Columns: Columns{Numbers: []string{
			"amount", "gross_amount", "transaction_details.gross_amount", "item_details.*.price", "item_details.*.quantity",
			"custom_expiry.expiry_duration", "expiry.duration", "page_expiry.duration", "credit_card.installment_term",
		}, Booleans: []string{
			"allow_partial_capture", "credit_card.authentication", "credit_card.secure", "credit_card.save_card", "credit_card.save_token_id",
			"gopay.enable_callback", "gopay.pre_auth", "gopay.recurring",
		}},
		webhook: func(e *engine.Engine, n *notify.Notifier) (http.Handler, error) { return midtransWebhook(c, e, n) },
	}
}

// midtransWebhook passes each saved card on to the clients of its payment, since Midtrans
// may give the token nowhere else.
func midtransWebhook(c midtrans.Config, e *engine.Engine, n *notify.Notifier) (http.Handler, error) {
	c.OnSavedCard = func(ctx context.Context, charge midtrans.Charge) error {
		var payment *operation.Record
		id, err := e.Locate(ctx, charge.OrderID)
		if err == nil {
			payment, err = e.Get(ctx, id)
		}
		switch {
		case errors.Is(err, operation.ErrNotFound), errors.Is(err, operation.ErrInvalid):
			return nil // The account has other payments too.
		case err != nil:
			return err
		}
		return n.CardSaved(ctx, payment, notify.Card{Token: charge.SavedTokenID, ExpiresAt: charge.SavedTokenIDExpiredAt, Masked: charge.MaskedCard})
	}
	client, err := midtrans.NewClient(c)
	return midtrans.Webhook(e, client), err
}
