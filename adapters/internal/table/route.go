package table

import (
	"slices"
	"strings"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// route is a way to some of the records that a filter selects. No record is on two
// routes of one filter.
type route struct {
	// index is the one to read. With none, that is the database's choice.
	index string
	// term narrows the filter to this route's records.
	term string
	// few says that the route has few records whatever the table's size, so that
	// sorting them always beats walking the table in order.
	few bool
}

const (
	primaryKey = "sqlite_autoindex_sekali_operations_1"
	byAge      = "sekali_created"
	// uncommon is the condition of sekali_status.
	uncommon = "status <> 'committed' AND status <> 'in-flight' AND status <> 'preparing'"
)

// routes returns the narrowest ways to the filter's records.
func (q *Query) routes(f engine.Filter) []route {
	switch {
	case f.Text != "":
		return q.textRoutes(f)
	case f.Reference != "", keyed(f):
		return []route{{index: primaryKey, few: true}}
	case q.Crowded:
		return []route{{index: byAge}}
	case f.Subject != "" && f.HoldsSubject:
		return []route{{index: "sekali_exclusive"}}
	case f.ProviderID != "":
		return []route{{index: "sekali_provider", few: true}}
	case f.Subject != "":
		return []route{{index: "sekali_subject"}}
	case f.Flagged, f.Review != "":
		return []route{{index: "sekali_flagged"}}
	case f.Due != 0:
		return []route{{index: "sekali_" + strings.TrimSuffix(DueColumn(f.Due), "_at")}}
	case f.OwesHook:
		return []route{{index: "sekali_hook"}}
	case Dated(f) && !q.CommonAge:
		return []route{{index: byAge, few: f.Key != ""}}
	case len(f.Statuses) > 0 && !slices.Contains(f.Statuses, operation.StatusCommitted):
		return q.statusRoutes(storedStatuses(f))
	case f.Key != "", f.Newest && f.Scope == "":
		return []route{{few: true}}
	}
	return []route{{index: primaryKey}}
}

// statusRoutes has a route for each status, since only within one is the index in
// ID order. A record that has an owner is always due for a check, so it needs no
// entry there, which every call would pay for.
func (q *Query) statusRoutes(statuses []operation.Status) (routes []route) {
	for _, status := range slices.Compact(slices.Sorted(slices.Values(statuses))) {
		is := q.equals("status", string(status))
		if status == operation.StatusInFlight || status == operation.StatusPreparing {
			routes = append(routes, route{"sekali_check", "check_at IS NOT NULL AND " + is, true})
		} else {
			routes = append(routes, route{"sekali_status", uncommon + " AND " + is, false})
		}
	}
	return routes
}

func (q *Query) textRoutes(f engine.Filter) []route {
	if !storable(f.Text) {
		return []route{{term: q.among(nil)}}
	}
	if f.Match != engine.MatchIndexed {
		return []route{{term: q.anywhere(f), few: f.Match == engine.MatchWhole}}
	}
	text := q.arg(f.Text)
	routes := []route{
		{"sekali_subject", "subject <> '' AND subject = " + text, false},
		{"sekali_provider", "provider_id <> '' AND provider_id = " + text + " AND subject <> " + text, true},
	}
	scopes := f.KeyScopes
	if f.Scope != "" {
		scopes = []string{f.Scope}
	}
	rest := " AND subject <> " + text + " AND provider_id <> " + text
	if _, err := operation.ParseReference(f.Text); err == nil {
		referenced := q.referenced(f.Text)
		routes = append(routes, route{primaryKey, referenced + rest, true})
		rest += " AND NOT (" + referenced + ")"
	}
	if ids := q.keyIDs(f.Text, scopes...); len(ids) > 0 {
		routes = append(routes, route{primaryKey, q.among(ids) + rest, true})
	}
	return routes
}

// Dated reports whether the filter selects by the time of creation.
func Dated(f engine.Filter) bool {
	return f.MinAge > 0 || f.MaxAge > 0 || !f.Since.IsZero() || !f.Until.IsZero()
}

// Crowd is the most records that are sorted for one page that is newest first.
const Crowd = 5000

// MayCrowd reports whether a store should count the filter's records before it sorts
// them. If they are a [Crowd], it goes by the time of their creation instead.
func MayCrowd(f engine.Filter) bool { return f.Newest && f.Limit > 0 && f.Text == "" && !Narrow(f) }

// ByAge reports whether CommonAge would change the way to the filter's records.
func (q Query) ByAge(f engine.Filter) bool { return q.routes(f)[0].index == byAge }

// Narrow reports whether an index leads straight to the filter's few records. Calls and
// webhooks wait for such a query, so a store does not queue it behind searches.
func Narrow(f engine.Filter) bool {
	return f.Text == "" && (f.Reference != "" || keyed(f) || f.ProviderID != "" || f.Subject != "" && f.HoldsSubject && f.Scope != "")
}
