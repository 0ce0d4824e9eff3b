package bank

import (
	"net/http/httptest"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
)

// Fake is a bank on loopback. It charges every request that arrives, a repeated
// one too, so its ledger shows any call that was sent twice.
type Fake struct {
	*restfake.Provider
	URL    string
	server *httptest.Server
}

// Start starts a bank.
func Start(config restfake.Config) *Fake {
	provider := restfake.New(config)
	server := httptest.NewServer(provider)
	return &Fake{Provider: provider, URL: server.URL, server: server}
}

// StartHanging starts a bank that makes its first charge and withholds the
// answer. The channel tells when, which is the moment to kill the caller.
func StartHanging() (*Fake, <-chan struct{}) {
	charged := make(chan struct{}, 1)
	fake := Start(restfake.Config{AfterCharge: func(restfake.Entry) {
		select {
		case charged <- struct{}{}:
		default:
		}
	}})
	fake.FailCalls(restfake.Hang)
	return fake, charged
}

// Close stops the bank. Its ledger can still be read.
func (f *Fake) Close() {
	f.Release()
	f.server.Close()
}
