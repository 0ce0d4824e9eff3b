package midtrans

import (
	"context"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/internal/webhook"
	"github.com/sekali-go/sekali/operation"
)

// maxHintedRefunds bounds the work of one notification, whose list is not signed.
const maxHintedRefunds = 100

// Webhook returns the handler for Midtrans's payment notifications. One with a
// good signature makes a lookup due, of its payment, its capture and the
// refunds that it lists. It decides nothing, because the signature does not cover the status.
//
// It answers 400 to a bad signature, 503 if it cannot get the key, store the
// hint or pass on a saved card, and otherwise 200, also for a payment that is not ours.
//
// With [Config.ServerKeyFor], give each account its own URL, under a pattern with
// a {scope} wildcard such as "POST /webhooks/midtrans/{scope}".
func Webhook(e *engine.Engine, client *Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scope := r.PathValue("scope")
		if client.cfg.ServerKeyFor != nil && operation.ValidateName("scope", scope) != nil {
			httpapi.InvalidRequest.With("The URL's {scope} is missing or is not a scope.").Write(w)
			return
		}
		key, err := client.serverKey(r.Context(), scope)
		if err != nil {
			httpapi.Unavailable.With("There is no key to check the event with.").Write(w)
			return
		}
		receiver := webhook.Handler(e, func(_ *http.Request, body []byte) ([]webhook.Mention, error) { return readNotification(body, key) })
		receiver.Logger, receiver.PassOn = client.cfg.Logger, client.passOnSavedCard
		receiver.ServeHTTP(w, r)
	})
}

func readNotification(body []byte, serverKey string) ([]webhook.Mention, error) {
	var n struct {
		OrderID           string `json:"order_id"`
		StatusCode        string `json:"status_code"`
		GrossAmount       string `json:"gross_amount"`
		SignatureKey      string `json:"signature_key"`
		TransactionStatus string `json:"transaction_status"`
		FraudStatus       string `json:"fraud_status"`
		TransactionID     string `json:"transaction_id"`
		PaymentType       string `json:"payment_type"`
		Refunds           []struct {
			RefundKey string `json:"refund_key"`
		} `json:"refunds"`
	}
	if json.Unmarshal(body, &n, anyText) != nil {
		return nil, errors.New("the body is not a Midtrans notification")
	}
	sum := sha512.Sum512([]byte(n.OrderID + n.StatusCode + n.GrossAmount + serverKey))
	if subtle.ConstantTimeCompare(hex.AppendEncode(nil, sum[:]), []byte(n.SignatureKey)) != 1 {
		return nil, errors.New("the signature is wrong")
	}
	verdict := verdictOf(n.TransactionStatus, n.FraudStatus)
	claimsEffect := verdict == operation.Succeeded || verdict == operation.Pending
	mentions := []webhook.Mention{{Reference: n.OrderID, Took: claimsEffect}}
	if canHold := n.PaymentType == "credit_card" || n.PaymentType == "gopay"; canHold && verdict != operation.Pending && n.TransactionID != "" {
		// A capture has no reference at Midtrans.
		mentions = append(mentions, webhook.Mention{ProviderID: n.TransactionID, Took: claimsEffect})
	}
	for _, refund := range n.Refunds[max(len(n.Refunds)-maxHintedRefunds, 0):] {
		mentions = append(mentions, webhook.Mention{Reference: refund.RefundKey, Took: true})
	}
	return mentions, nil
}

func (c *Client) passOnSavedCard(ctx context.Context, notification []byte) error {
	var charge Charge
	if c.cfg.OnSavedCard == nil || charge.UnmarshalJSON(notification) != nil || charge.SavedTokenID == "" {
		return nil //nolint:nilerr // It is a hint all the same.
	}
	return c.cfg.OnSavedCard(ctx, charge)
}
