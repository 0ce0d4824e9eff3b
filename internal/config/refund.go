package config

import (
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/refund"
)

// account is equal for two kinds only if they reach the same money.
type account struct{ provider, baseURL, secret string }

func newAccount(provider, baseURL, secret string) account {
	return account{provider, strings.TrimRight(baseURL, "/"), secret}
}

// provideByKey returns the register of a refund or a capture, whose requests name a
// payment of the same account by its key.
func provideByKey[Req, Res any](at account, adapter refund.Adapter[Req, Res]) func(*engine.Engine, Settings, []Kind) error {
	return func(e *engine.Engine, k Settings, all []Kind) error {
		payments := map[string]bool{}
		for _, kind := range all {
			if kind.pays == at {
				for _, name := range kind.names() {
					payments[name] = true
				}
			}
		}
		return provide[refund.Request[Req], Res](refund.New(e, adapter, payments))(e, k, all)
	}
}
