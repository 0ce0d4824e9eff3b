package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/sekali-go/sekali/operation"
)

// The defaults of [Config.MaxRequests] and [Config.MaxCalls].
const (
	DefaultMaxRequests = 1024
	DefaultMaxCalls    = 2048
)

// Config is a gateway's settings. Only Clients is required.
type Config struct {
	Clients []Client
	// Webhooks has, by kind, the handler that verifies a provider's events.
	Webhooks map[string]http.Handler
	// Instructions is by kind too.
	Instructions map[string]Instructions
	// MaxRequests bounds the clients' requests that are worked on at once.
	MaxRequests int
	// MaxCalls is how many of those may be calling for one kind. The rest wait
	// for a slot, which takes far less memory than a connection to the provider.
	MaxCalls int
	// Logger gets a line for each failure. The default is slog.Default().
	Logger *slog.Logger
}

// Client is a caller, who reaches only the listed kinds of one scope. Several
// clients can share a scope.
type Client struct {
	Scope string
	Token string
	Kinds []string
}

// Instructions fetches what the customer needs to finish a pending operation, and
// what must never be stored. The value goes to the client as JSON, unless it is
// nil. The error is logged, so it must hold no secret.
type Instructions func(context.Context, *operation.Record) (any, error)

// Validate reports what [New] would refuse, other than a kind that is not registered.
func (c Config) Validate() error {
	var errs []error
	if len(c.Clients) == 0 {
		errs = append(errs, errors.New("there are no clients, so nobody could call the gateway"))
	}
	if c.MaxRequests < 0 || c.MaxCalls < 0 {
		errs = append(errs, errors.New("the bound on requests or on calls is negative"))
	}
	owners := map[string]int{}
	for i, client := range c.Clients {
		err := client.validate()
		if first, twice := owners[client.Token]; twice && err == nil {
			err = fmt.Errorf("it has the token of client %d", first)
		}
		if owners[client.Token] = i + 1; err != nil {
			errs = append(errs, fmt.Errorf("client %d: %w", i+1, err))
		}
	}
	return errors.Join(errs...)
}

func (c Client) validate() error {
	errs := []error{operation.ValidateName("scope", c.Scope), ValidateToken(c.Token)}
	if len(c.Kinds) == 0 {
		errs = append(errs, errors.New("it needs at least one kind"))
	}
	for _, name := range c.Kinds {
		errs = append(errs, ValidateKind(name))
	}
	return errors.Join(errs...)
}

// ValidateToken reports why a client could not send token, without quoting it.
func ValidateToken(token string) error {
	if token == "" || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return errors.New("the token has to be printable ASCII with no space or line break, and not empty")
	}
	return nil
}

// ValidateKind reports why a kind of this name could not be posted to.
func ValidateKind(name string) error {
	switch name {
	case "operations", ".", "..", "/":
		return fmt.Errorf("a kind named %q cannot be served, since /v1/%s means something else", name, name)
	}
	return nil
}
