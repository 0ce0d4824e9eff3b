package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/operation"
)

// probe is the part of "config check" that asks a provider.
type probe struct {
	kind, request string
}

func (pr *probe) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&pr.kind, "probe", "", "look up a reference that cannot exist at this `KIND`'s provider; it moves no money")
	cmd.Flags().StringVar(&pr.request, "request", "", "a sample request in `JSON`, for a --probe whose lookup needs a field of one")
}

// run returns what a probe that passed has shown, and nothing if none was asked for.
func (pr *probe) run(ctx context.Context, cfg *config.Config) (string, error) {
	if pr.kind == "" {
		if pr.request != "" {
			return "", badInput(errors.New("--request needs --probe"))
		}
		return "", nil
	}
	if !slices.Contains(cfg.KindNames(), pr.kind) {
		return "", badInput(fmt.Errorf("there is no kind %q to probe; the config has: %s", pr.kind, kindList(cfg.KindNames())))
	}
	e, err := cfg.OfflineEngine()
	if err != nil {
		return "", err
	}
	scope := "probe" // A provider that is written in Go may have an account for each scope.
	if len(cfg.Clients) > 0 {
		scope = cfg.Clients[0].Scope
	}
	found, err := e.Probe(ctx, pr.kind, scope, json.RawMessage(cmp.Or(pr.request, "{}")))
	if err != nil {
		return "", badInput(fmt.Errorf("cannot probe: %w", err))
	}

	fail := func(code int, advice string) (string, error) {
		problem := strings.Trim(found.Reason+"; "+advice, "; ")
		return "", exitError{fmt.Errorf("the probe of %s failed: %s", pr.kind, problem), code}
	}
	inFile := slices.ContainsFunc(cfg.Kinds, func(k config.Kind) bool { return k.Name == pr.kind })
	switch status := found.HTTPStatus; {
	case found.Verdict == operation.Absent && (status != 0 || !inFile):
		return fmt.Sprintf("%s: a reference that cannot exist is absent, as it should be (%s)", pr.kind, cmp.Or(found.Reason, "no reason given")), nil
	case found.Verdict == operation.Absent:
		return fail(exitBadInput, "the provider was not asked")
	case found.Verdict != operation.Unknown || found.Conflict != "":
		return fail(exitBadInput, "the provider shows a payment for a reference that cannot exist, so the lookup does not select by reference")
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fail(exitBadInput, "check the credentials")
	case status == 0:
		return fail(exitFailure, "check the address; give --request if the lookup needs a field of one; "+
			"for a refund or a capture, which needs the database, probe its payment's kind")
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return fail(exitFailure, "try again later")
	default:
		return fail(exitBadInput, "check the lookup's URL, and how the config says that a payment is absent")
	}
}
