package stripe

import (
	"context"
	"net/url"
	"slices"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// findIDs returns the ids of what has the reference under a metadata key: those among
// the recent objects of a list, and those of the intents that Stripe's search has. The
// search reaches back for ever but lags, and a list does not.
func findIDs[T dated](ctx context.Context, a api, listPath, key, reference string) ([]string, error) {
	ids, err := recentIDs[T](ctx, a, listPath, key, reference)
	if err == nil && listPath != intentsPath { // An old session can have a recent intent.
		var paid []string
		paid, err = recentIDs[Payment](ctx, a, intentsPath, key, reference)
		ids = append(ids, paid...)
	}
	if err == nil && !a.noSearch {
		var searched []string
		searched, err = searchIDs(ctx, a, key, reference)
		ids = append(ids, searched...)
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

func searchIDs(ctx context.Context, a api, key, reference string) ([]string, error) {
	query := url.Values{"query": {"metadata['" + key + "']:'" + reference + "'"}}
	intents, more, err := page[Payment](ctx, a, intentsPath+"/search", query)
	searched := idsWith(key, reference, intents)
	if err == nil && (more || len(searched) == 0 && len(intents) > 0) {
		err = errUnexpected // It is not an answer to this query.
	}
	return searched, err
}

func idsWith[T object](key, reference string, objects []T) (ids []string) {
	for _, o := range objects {
		if it := o.identity(); it.metadata[key] == reference {
			ids = append(ids, it.id)
		}
	}
	return ids
}

// findByReference looks up each object that findIDs gives. lookUp sets the outcome's Handle.
func findByReference[Res dated](
	ctx context.Context, a api, listPath, key, reference string, lookUp func(id string) engine.Outcome[Res],
) engine.Outcome[Res] {
	ids, err := findIDs[Res](ctx, a, listPath, key, reference)
	if err != nil {
		return unknown[Res](err)
	}
	var found []engine.Outcome[Res]
	for _, id := range ids {
		o := lookUp(id)
		if o.Verdict == operation.Unknown {
			return o
		}
		// A session can be found twice, by its own id and by its intent's.
		found = append(slices.DeleteFunc(found, func(f engine.Outcome[Res]) bool { return f.Handle == o.Handle }), o)
	}
	return gravest(found, "")
}
