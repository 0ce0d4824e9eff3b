package config

import (
	"net/http"
	"strings"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/refund"
)

func readMidtransCharge(s *section, _ Settings, _ engine.Config) binding {
	client, at, b := readMidtrans(s)
	if client == nil {
		return binding{}
	}
	b.register, b.pays = provide(midtrans.Charges(client)), at
	return b
}

func readMidtransRefund(s *section, _ Settings, _ engine.Config) binding {
	client, at, b := readMidtrans(s)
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

// readMidtrans reads the keys that charges and refunds share. The binding has only
// the webhook, which the server key signs.
func readMidtrans(s *section) (*midtrans.Client, account, binding) {
	var c midtrans.Config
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
		webhook: func(e *engine.Engine) (http.Handler, error) { return midtrans.Webhook(e, client), nil },
	}
}
