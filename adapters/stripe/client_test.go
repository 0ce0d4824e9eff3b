package stripe_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/stripe"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/operation"
)

func TestUnsafeConfigIsRefusedWithoutQuotingIt(t *testing.T) {
	for _, row := range []struct {
		cfg  stripe.Config
		want string
	}{
		{stripe.Config{Secret: secret + "\r\n"}, "<nil>"},
		{stripe.Config{Secret: secret, BaseURL: "https://stripe.example/v1/"}, "<nil>"},
		{stripe.Config{Secret: secret, BaseURL: "http://localhost:1"}, "<nil>"},
		{stripe.Config{Secret: secret, BaseURL: "http://[::1]:1"}, "<nil>"},
		{stripe.Config{Secret: secret, BaseURL: "http://stripe.example"}, "https"},
		{stripe.Config{Secret: secret, BaseURL: "http://127.0.0.1.example"}, "https"},
		{stripe.Config{Secret: secret, BaseURL: "stripe.example"}, "scheme and a host"},
		{stripe.Config{Secret: secret, BaseURL: "https://a:Hush@stripe.example"}, "scheme and a host"},
		{stripe.Config{Secret: secret, BaseURL: "https://stripe.example?key=Hush"}, "scheme and a host"},
		{stripe.Config{}, "missing"},
		{stripe.Config{Secret: "pk_test_Hush"}, "not a secret API key"},
		{stripe.Config{Secret: "sk_test_Hush\nX: y"}, "not a secret API key"},
		{stripe.Config{Secret: secret, Account: "Hush"}, "acct_"},
	} {
		client, err := stripe.New(row.cfg) // It sends nothing.
		if got := fmt.Sprintf("%v %+v", err, client); !strings.Contains(got, row.want) || strings.Contains(got, "Hush") {
			t.Errorf("%+v: got %s, want %s", row.cfg, got, row.want)
		}
	}
}

func TestEachScopeUsesItsOwnCredentials(t *testing.T) {
	own := map[string]stripe.Credentials{"connected": {Account: "acct_1"}, "separate": {Secret: "sk_test_2"}}
	s := newShop(t, shopConfig{client: stripe.Config{Credentials: func(_ context.Context, scope string) (stripe.Credentials, error) {
		if scope == "broken" {
			return stripe.Credentials{}, errors.New("vault says " + secret)
		}
		return own[scope], nil
	}}})
	// The fake finds an intent only in the account that made it.
	for i, scope := range []string{"connected", "separate"} {
		_, err := s.charge.Do(t.Context(), operation.Key{Scope: scope, Name: "declined"}, pay(stripefake.Declines))
		wantError(t, err, operation.ErrDeclined)
		header := s.fake.Requests(stripefake.Cancel)[i].Header
		equal(t, scope, header.Get("Authorization")+" "+header.Get("Stripe-Account"), []string{"Bearer " + secret + " acct_1", "Bearer sk_test_2 "}[i])

		paid := must(s.charge.Do(t.Context(), operation.Key{Scope: scope, Name: "paid"}, pay(stripefake.Pays)))
		s.fake.Fail(stripefake.CreateRefund, stripefake.DropAnswer)
		_, err = s.refund.Do(t.Context(), operation.Key{Scope: scope, Name: "back"}, stripe.RefundRequest{PaymentIntent: paid.Value.ID})
		noError(t, err)
	}
	for _, scope := range []string{"broken", "unlisted"} {
		_, err := s.charge.Do(t.Context(), operation.Key{Scope: scope, Name: "k"}, pay(stripefake.Pays))
		wantError(t, err, operation.ErrNoEffect)
		equal(t, "the key is quoted", strings.Contains(err.Error(), secret), false)
	}
	equal(t, "creates", len(s.fake.Requests(stripefake.Create)), 4)
}
