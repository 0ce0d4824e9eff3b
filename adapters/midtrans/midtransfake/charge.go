package midtransfake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/google/uuid"
)

// The card tokens that the fake knows, beside those that it has saved. Any other
// gets code 411. With "authentication": true, an accepted card is pending until [Server.Pay].
const (
	CardAccepted = "card-accepted"
	CardDenied   = "card-denied"
	// CardChallenged is captured with the fraud_status "challenge". It is cancelled
	// after a day, unless [Server.Pay] approves it.
	CardChallenged = "card-challenged"
)

// BlockedGoPayAccount is a gopay.account_id that gets code 410.
const BlockedGoPayAccount = "gopay-blocked"

var (
	orderID     = regexp.MustCompile(`^[A-Za-z0-9_~.-]{1,50}$`)
	expiryUnits = map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day}
)

type chargeRequest struct {
	PaymentType string `json:"payment_type"`
	Details     struct {
		OrderID     string `json:"order_id"`
		GrossAmount int64  `json:"gross_amount"`
	} `json:"transaction_details"`
	Items []struct{ Price, Quantity int64 } `json:"item_details"`
	Card  struct {
		TokenID        string `json:"token_id"`
		SaveTokenID    bool   `json:"save_token_id"`
		Authentication bool
		Type           string
	} `json:"credit_card"`
	BankTransfer struct{ Bank string } `json:"bank_transfer"`
	CStore       struct{ Store string }
	GoPay        struct {
		AccountID string `json:"account_id"`
	}
	Expiry struct {
		Duration int64 `json:"expiry_duration"`
		Unit     string
	} `json:"custom_expiry"`
}

// invalid quotes the request, as Midtrans's messages can.
func invalid(format string, args ...any) object {
	answer := failure(400, "One or more parameters are not valid.")
	answer["validation_messages"] = []string{fmt.Sprintf(format, args...)}
	return answer
}

func (s *Server) charge(req request) object {
	var c chargeRequest
	if err := json.Unmarshal(req.body, &c); err != nil {
		return failure(413, "The request's body is malformed.")
	}
	if flaw := c.flaw(); flaw != "" {
		return invalid("%s", flaw)
	}
	return s.start(c)
}

// flaw says what is wrong with the order, if anything.
func (c chargeRequest) flaw() string {
	var sum int64
	for _, item := range c.Items {
		sum += item.Price * item.Quantity
	}
	switch order, amount := c.Details.OrderID, c.Details.GrossAmount; {
	case !orderID.MatchString(order):
		return fmt.Sprintf("transaction_details.order_id %q is not valid", order)
	case amount < 1:
		return fmt.Sprintf("transaction_details.gross_amount %d is too small", amount)
	case len(c.Items) > 0 && sum != amount:
		return "transaction_details.gross_amount is not the sum of item_details"
	}
	return ""
}

// active returns the order's transaction, unless it has none that is pending or paid.
func (s *Server) active(order string) *transaction {
	if t := s.current(s.byOrder[order]); t != nil && !t.ended() {
		return t
	}
	return nil
}

// start makes a transaction.
func (s *Server) start(c chargeRequest) object {
	order, amount := c.Details.OrderID, c.Details.GrossAmount
	if s.active(order) != nil {
		return failure(406, "The order_id "+order+" is in use.")
	}
	if c.GoPay.AccountID == BlockedGoPayAccount {
		return failure(410, "The GoPay user is blocked.")
	}
	if s.savedCards[c.Card.TokenID] {
		c.Card.TokenID = CardAccepted
	}

	t := &transaction{
		id: uuid.NewString(), order: order, method: c.PaymentType, amount: amount,
		created: s.cfg.Now(), details: object{}, fraud: "accept",
	}
	status, once, refusal := t.begin(c, len(s.transactions)+1)
	if refusal != nil {
		return refusal
	}
	if c.Expiry.Duration > 0 {
		t.lifetime = time.Duration(c.Expiry.Duration) * cmp.Or(expiryUnits[c.Expiry.Unit], time.Minute)
	}
	s.transactions = append(s.transactions, t)
	s.byOrder[order], s.byID[t.id] = t, t
	if c.Card.SaveTokenID && status != "deny" {
		t.savedCard = "saved-" + t.id
		s.savedCards[t.savedCard] = true
	}
	s.move(t, status)
	answer := t.describe()
	t.addSavedCard(answer)
	maps.Copy(answer, once)
	return answer
}

// begin sets a transaction up for its method. It returns its first status, and
// the members that only the charge's own answer has.
func (t *transaction) begin(c chargeRequest, serial int) (status string, once, refusal object) {
	number := fmt.Sprintf("%011d", serial)
	link := func(name string) object {
		return object{"name": name, "method": "GET", "url": "https://midtrans.invalid/" + name + "/" + t.id}
	}
	t.lifetime = day
	switch bank := c.BankTransfer.Bank; t.method {
	case "credit_card":
		return t.beginCard(c)
	case "bank_transfer":
		switch {
		case bank == "permata":
			t.details["permata_va_number"] = number
		case slices.Contains([]string{"bca", "bni", "bri", "cimb"}, bank):
			t.details["va_numbers"] = []object{{"bank": bank, "va_number": number}}
		default:
			refusal = invalid("bank_transfer.bank %q is not supported", bank)
		}
	case "echannel":
		t.details["bill_key"], t.details["biller_code"] = number, "70012"
	case "cstore":
		t.details["payment_code"], t.details["store"], t.fraud = number, c.CStore.Store, ""
	case "qris":
		t.lifetime, once = 15*time.Minute, object{"qr_string": "000201" + number, "actions": []object{link("generate-qr-code")}}
	case "gopay":
		t.lifetime, once = 15*time.Minute, object{"actions": []object{link("generate-qr-code"), link("deeplink-redirect")}}
	case "shopeepay", "dana":
		t.lifetime, t.details["actions"] = 15*time.Minute, []object{link("deeplink-redirect")}
	default:
		refusal = failure(402, "The payment channel is not activated.")
	}
	return "pending", once, refusal
}

func (t *transaction) beginCard(c chargeRequest) (status string, once, refusal object) {
	t.details["masked_card"], t.details["bank"], t.details["card_type"] = "48111111-1114", "bni", "credit"
	switch c.Card.TokenID {
	case CardDenied:
		t.details["channel_response_code"], t.details["channel_response_message"] = "05", "Do not honour"
		return "deny", nil, nil
	case CardChallenged:
		t.fraud = "challenge"
		return "capture", nil, nil
	case CardAccepted:
	default:
		return "", nil, failure(411, "The token "+c.Card.TokenID+" is missing, invalid or timed out.")
	}
	t.holds = c.Card.Type == "authorize"
	switch {
	case c.Card.Authentication:
		t.lifetime = 10 * time.Minute
		return "pending", object{"redirect_url": "https://midtrans.invalid/3ds/" + t.id}, nil
	case t.holds:
		t.lifetime = holdLifetime
		return "authorize", nil, nil
	}
	return "capture", nil, nil
}

// addSavedCard adds the token of a card that was saved, once the bank has accepted it.
// Midtrans documents it in a charge's answer and in notifications, and not in status.
func (t *transaction) addSavedCard(answer object) {
	if t.savedCard != "" && t.is("authorize", "capture", "settlement") {
		answer["saved_token_id"], answer["saved_token_id_expired_at"] = t.savedCard, stamp(t.created.Add(365*day))
	}
}
