package stripe

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// Action is what a browser needs to finish a payment. Printing, logging or
// encoding it shows no secret: only its methods do.
type Action struct {
	// Status is the payment's, as of now.
	Status string
	// fmt shows a pointer to a string as an address, whatever the verb.
	clientSecret, nextAction *string
}

// Needed reports whether the customer has something to do. If not, the action
// holds no secret.
func (a Action) Needed() bool { return a.clientSecret != nil }

// ClientSecret is for Stripe.js's handleNextAction. Show it only to the customer.
func (a Action) ClientSecret() string {
	if !a.Needed() {
		return ""
	}
	return *a.clientSecret
}

// NextAction is Stripe's next_action, whole. It can embed the client secret.
func (a Action) NextAction() json.RawMessage {
	if !a.Needed() {
		return nil
	}
	return json.RawMessage(*a.nextAction)
}

// Action fetches what a pending payment needs from the customer. It has no effect.
//
// Take paymentID from the operation's stored result, never from a browser: scope
// only picks the credentials, and scopes can share a Stripe account.
func (c *Client) Action(ctx context.Context, scope, paymentID string) (Action, error) {
	if !isID(paymentID, "pi_") {
		return Action{}, errNoIntent
	}
	var intent struct {
		ID           string          `json:"id"`
		Status       string          `json:"status"`
		ClientSecret string          `json:"client_secret"`
		NextAction   json.RawMessage `json:"next_action"`
	}
	err := c.forScope(scope).send(ctx, get(intentsPath+"/"+paymentID, nil), &intent)
	if err == nil && intent.ID != paymentID {
		err = errUnexpected
	}
	if err != nil {
		return Action{}, fmt.Errorf("fetching the payment's action: %w", err)
	}
	action := Action{Status: intent.Status}
	// In any other state, the secret would only let its holder confirm again.
	if intent.Status == "requires_action" {
		action.clientSecret, action.nextAction = &intent.ClientSecret, new(strings.ToValidUTF8(string(intent.NextAction), "\uFFFD"))
	}
	return action, nil
}
