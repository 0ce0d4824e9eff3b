package rest_test

import (
	"encoding/json"
	"testing"

	"github.com/sekali-go/sekali/adapters/providertest"
	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
)

func TestPassesTheProviderSuite(t *testing.T) {
	request := func(body string) func() (json.RawMessage, error) {
		return func() (json.RawMessage, error) { return json.RawMessage(body), nil }
	}
	for name, change := range map[string]func(*rest.Config){
		"by the status field": func(*rest.Config) {},
		"with listed statuses and the reference in the body": func(cfg *rest.Config) {
			cfg.Call.Declined, cfg.Call.NoEffect, cfg.Call.ReferenceField = []int{402}, []int{401, 429, 503}, "reference"
		},
	} {
		t.Run(name, func(t *testing.T) {
			fake := restfake.New(restfake.Config{Token: secret})
			providertest.Run(t, providertest.Config[json.RawMessage, json.RawMessage]{
				Upstream: serve(t, fake),
				New: func(baseURL string) (engine.Provider[json.RawMessage, json.RawMessage], error) {
					cfg := config(baseURL)
					change(&cfg)
					return rest.New(cfg)
				},
				Succeeds: request(payment),
				Declines: request(`{"amount":500,"currency":"USD","simulate":"declined"}`),
				Pends:    request(`{"amount":500,"currency":"USD","simulate":"pending"}`),
				Movements: func(a engine.Attempt[json.RawMessage]) (int, error) {
					return fake.Entry(a.Reference).Movements, nil
				},
				Secrets: []string{secret},
			})
			if sum := fake.Summary(); sum.SentTwice > 0 || sum.Movements == 0 {
				t.Errorf("ledger = %+v, want movements and none sent twice", sum)
			}
		})
	}
}
