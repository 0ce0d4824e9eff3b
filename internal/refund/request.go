package refund

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Request is an adapter's request, with a payment's key in place of the
// provider's id. Scopes share an account, so with an id, one could refund another's
// payment.
type Request[Req any] struct {
	payment string
	rest    Req
}

// providerIDs are the members by which the providers name a payment.
var providerIDs = []string{"payment_intent", "charge", "order_id", "transaction_id"}

// UnmarshalJSON leaves all but the payment to the adapter's own strict decoding.
func (r *Request[Req]) UnmarshalJSON(data []byte) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return errors.New("the request must be a JSON object")
	}
	if members != nil && len(members) == 0 {
		return nil // That stands for the request of a cancelled key. Validate refuses it.
	}
	for _, name := range providerIDs {
		if members[name] != nil {
			return fmt.Errorf(`%q is refused: give the payment's key as "payment"`, name)
		}
	}
	if json.Unmarshal(members["payment"], &r.payment) != nil {
		return errors.New(`"payment" must be the key of the payment, as a string`)
	}
	delete(members, "payment")
	rest, err := json.Marshal(members)
	if err != nil {
		return err
	}
	return json.Unmarshal(rest, &r.rest)
}

// MarshalJSON writes what UnmarshalJSON reads.
func (r Request[Req]) MarshalJSON() ([]byte, error) {
	var members map[string]json.RawMessage
	rest, err := json.Marshal(r.rest)
	if err == nil {
		err = json.Unmarshal(rest, &members)
	}
	if err == nil {
		members["payment"], err = json.Marshal(r.payment)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(members)
}
