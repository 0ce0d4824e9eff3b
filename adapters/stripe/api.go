package stripe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

// api is Stripe as one scope sees it.
type api struct {
	*Client
	scope string
	// account is a Connect account that the request itself names.
	account string
}

func (c *Client) forScope(scope string) api { return api{Client: c, scope: scope} }

// request is one request to Stripe.
type request struct {
	method, path   string
	form           url.Values
	idempotencyKey string
	// version replaces stripe-go's API version.
	version string
}

func get(path string, query url.Values) request {
	return request{method: http.MethodGet, path: path, form: query}
}

// post gets a random idempotency key if it is given none. That suits a cancel, which
// is safe to repeat: under a fixed key, Stripe would replay its first failure for a day.
func post(path string, form url.Values, idempotencyKey string) request {
	return request{method: http.MethodPost, path: path, form: form, idempotencyKey: idempotencyKey}
}

// send makes a request once, and decodes a 200 into answer. The text of its error
// is safe to store. The error is a [*refusal] if Stripe refused, and matches
// [sendonce.ErrNotSent] if the request never left.
func (a api) send(ctx context.Context, r request, answer any) error {
	credentials, err := a.credentials(ctx, a.scope)
	if err == nil && a.account != "" && credentials.Account != "" && a.account != credentials.Account {
		err = errors.New("the request names a Connect account, and the credentials are bound to another")
	}
	if err != nil {
		return fmt.Errorf("%w: %w", sendonce.ErrNotSent, err)
	}
	params := &sdk.Params{Context: ctx}
	if r.idempotencyKey != "" {
		params.SetIdempotencyKey(r.idempotencyKey)
	}
	if account := cmp.Or(credentials.Account, a.account); account != "" {
		params.SetStripeAccount(account)
	}
	if r.version != "" {
		params.Headers = http.Header{"Stripe-Version": {r.version}}
	}

	var raw sdk.APIResource
	err = a.backend.CallRaw(r.method, r.path, credentials.Secret, []byte(r.form.Encode()), params, &raw)
	if refused, ok := errors.AsType[*sdk.Error](err); ok {
		return newRefusal(refused)
	}
	if unread, ok := errors.AsType[*unreadable](err); ok {
		return unread
	}
	if err != nil {
		return sendonce.Scrub(err)
	}
	if json.Unmarshal(raw.LastResponse.RawJSON, answer) != nil {
		return errUnexpected
	}
	return nil
}

// object is something that Stripe keeps, such as a refund.
type object interface {
	// identity is empty if the answer held another sort of object, or none.
	identity() identity
}

type identity struct {
	id       string
	metadata map[string]string
}

func identify(rightSort bool, id string, metadata map[string]string) identity {
	if !rightSort || !isID(id, "") {
		return identity{}
	}
	return identity{id, metadata}
}

// fetch sends a request whose answer is the object with that id, or any object of
// the sort if id is empty.
func fetch[T object](ctx context.Context, a api, r request, id string) (found T, _ error) {
	var none T
	if err := a.send(ctx, r, &found); err != nil {
		return none, err
	}
	if got := found.identity().id; got == "" || id != "" && got != id {
		return none, errUnexpected
	}
	return found, nil
}

const (
	pageSize = "100"
	// maxPages ends a list that never does.
	maxPages = 100
)

// page reads one page of a list, newest first, or of a search. It returns at least
// one object if there are more.
func page[T object](ctx context.Context, a api, path string, query url.Values) (objects []T, more bool, _ error) {
	query.Set("limit", pageSize)
	var list struct {
		Object  string `json:"object"`
		Data    []T    `json:"data"`
		HasMore *bool  `json:"has_more"`
	}
	if err := a.send(ctx, get(path, query), &list); err != nil {
		return nil, false, err
	}
	broken := func(o T) bool { return o.identity().id == "" || o.identity().id == query.Get("starting_after") }
	if list.Object != "list" && list.Object != "search_result" || list.Data == nil || list.HasMore == nil ||
		*list.HasMore && len(list.Data) == 0 || slices.ContainsFunc(list.Data, broken) {
		return nil, false, errUnexpected
	}
	return list.Data, *list.HasMore, nil
}

var errLongList = fmt.Errorf("the list has over %d pages", maxPages)

// list reads every page, and returns the objects that keep picks. With
// [errLongList], they are those of the pages that it read.
func list[T object](ctx context.Context, a api, path string, query url.Values, keep func(T) bool) (kept []T, _ error) {
	for range maxPages {
		objects, more, err := page[T](ctx, a, path, query)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			if keep(o) {
				kept = append(kept, o)
			}
		}
		if !more {
			return kept, nil
		}
		query.Set("starting_after", objects[len(objects)-1].identity().id)
	}
	return kept, errLongList
}
