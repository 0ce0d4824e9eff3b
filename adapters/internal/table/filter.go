package table

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// typedPaths are the paths of the keys that a client gave, and that are not derived.
var typedPaths = []string{"", operation.PathHTTP}

// where returns the filter's condition, less its Text, which routes has. It repeats
// the condition of each partial index, so that the index is used.
func (q *Query) where(f engine.Filter) string {
	now := q.ago(0)
	terms := []string{"(expires_at IS NULL OR expires_at > " + now + ")", "kind <> ''"}
	add := func(wanted bool, term func() string) {
		if wanted {
			terms = append(terms, term())
		}
	}
	add(f.Kind != "", func() string {
		if len(f.Aliases) > 0 {
			return in(q, "kind", append([]string{f.Kind}, f.Aliases...))
		}
		return q.equals("kind", f.Kind)
	})
	add(f.Scope != "", func() string {
		bucket := q.Installation.ID(operation.Key{Scope: f.Scope}).Bucket()
		return "bucket = " + q.arg(int64(bucket)) + " AND " + q.equals("scope", f.Scope)
	})
	add(f.Subject != "", func() string { return q.holds("subject", f.Subject) })
	add(f.ProviderID != "", func() string { return q.holds("provider_id", f.ProviderID) })
	add(f.Reference != "", func() string { return q.referenced(f.Reference) })
	add(f.Key != "", func() string { return q.equals("key", f.Key) })
	add(f.Key != "" && !f.Derived, func() string { return in(q, "key_path", typedPaths) })
	add(keyed(f), func() string { return q.among(q.keyIDs(f.Key, f.Scope)) })
	add(len(f.Statuses) > 0, func() string { return in(q, "status", storedStatuses(f)) })
	for _, past := range []bool{false, true} {
		add(len(f.Statuses) > 0 && f.Standing && !slices.Contains(f.Statuses, operation.StatusInFlight.Standing(past)), func() string {
			return "NOT (status = 'in-flight' AND " + pastDeadline(now) + " = " + strconv.FormatBool(past) + ")"
		})
	}
	add(f.Review != "", func() string { return q.holds("review", string(f.Review)) })
	add(f.Flagged, func() string { return "review <> ''" })
	add(f.Unflagged, func() string { return "review = ''" })
	add(f.HoldsSubject, func() string { return "holds_subject" })
	add(f.Reversed, func() string { return "reversed_at IS NOT NULL" })
	add(f.OwesHook, func() string { return "hook_at IS NOT NULL" })
	add(f.Due != 0, func() string { return DueColumn(f.Due) + " <= " + now })
	add(f.MinAge > 0, func() string { return "created_at <= " + q.ago(f.MinAge) })
	add(f.MaxAge > 0, func() string { return "created_at >= " + q.ago(f.MaxAge) })
	add(!f.Since.IsZero(), func() string { return "created_at >= " + q.arg(q.Time(f.Since)) })
	add(!f.Until.IsZero(), func() string { return "created_at < " + q.arg(q.Time(f.Until)) })
	add(f.After != operation.ID{}, func() string {
		if f.Newest {
			created := q.arg(q.Time(f.AfterCreated))
			return "created_at <= " + created + " AND (created_at < " + created + " OR id < " + q.arg(q.ID(f.After)) + ")"
		}
		if f.Scope != "" {
			// An ID starts with its bucket, and only this form seeks within one.
			return "id > " + q.arg(q.ID(f.After))
		}
		return "(bucket, id) > (" + q.arg(int64(f.After.Bucket())) + ", " + q.arg(q.ID(f.After)) + ")"
	})
	return strings.Join(terms, " AND ")
}

func pastDeadline(now string) string { return "coalesce(deadline <= " + now + ", false)" }

// storedStatuses returns those that the filter's records may be stored with.
func storedStatuses(f engine.Filter) []operation.Status {
	if f.Standing && slices.Contains(f.Statuses, operation.StatusInFlight.Standing(true)) {
		return append(slices.Clone(f.Statuses), operation.StatusInFlight)
	}
	return f.Statuses
}

var likeEscapes = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// anywhere is the condition of a text that no index is asked for.
func (q *Query) anywhere(f engine.Filter) string {
	is := " = " + q.arg(f.Text)
	terms := []string{"subject" + is, "provider_id" + is, "key" + is + " AND " + in(q, "key_path", typedPaths), q.referenced(f.Text)}
	if f.Match == engine.MatchPart {
		like := " " + q.Like + " " + q.arg("%"+likeEscapes.Replace(f.Text)+"%") + " ESCAPE '!'"
		terms = append(terms, "subject"+like, "provider_id"+like, "key"+like)
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

// keyed reports whether the filter's key gives the IDs of all that it can select.
func keyed(f engine.Filter) bool { return f.Key != "" && f.Scope != "" && !f.Derived }

func (q *Query) keyIDs(name string, scopes ...string) (ids []operation.ID) {
	for _, scope := range scopes {
		for _, path := range typedPaths {
			ids = append(ids, q.Installation.ID(operation.Key{Scope: scope, Name: name, Path: path}))
		}
	}
	return ids
}

// referenced selects by a range of the primary key, since some forms of reference hold
// only the start of an ID.
func (q *Query) referenced(text string) string {
	prefix, err := operation.ParseReference(text)
	if err != nil {
		return q.among(nil)
	}
	if id, whole := prefix.Whole(text); whole {
		return q.among([]operation.ID{id})
	}
	var first operation.ID
	copy(first[:], prefix[:])
	last := first
	for i := len(prefix); i < len(last); i++ {
		last[i] = 0xff
	}
	return "bucket = " + q.arg(int64(first.Bucket())) + " AND id BETWEEN " + q.arg(q.ID(first)) + " AND " + q.arg(q.ID(last))
}

// among selects by primary key.
func (q *Query) among(ids []operation.ID) string {
	if len(ids) == 0 {
		return "bucket = NULL"
	}
	var buckets []int64
	values := make([]any, len(ids))
	for i, id := range ids {
		if values[i] = q.ID(id); !slices.Contains(buckets, int64(id.Bucket())) {
			buckets = append(buckets, int64(id.Bucket()))
		}
	}
	return in(q, "bucket", buckets) + " AND " + in(q, "id", values)
}

func in[T any](q *Query, column string, values []T) string {
	params := make([]string, len(values))
	for i, value := range values {
		params[i] = q.arg(value)
	}
	return column + " IN (" + strings.Join(params, ", ") + ")"
}

// holds is equals for a column whose index leaves out the empty text.
func (q *Query) holds(column, text string) string {
	return column + " <> '' AND " + q.equals(column, text)
}

func (q *Query) equals(column, text string) string {
	if !storable(text) {
		return column + " = NULL"
	}
	return column + " = " + q.arg(text)
}

// storable reports whether a record can hold the text. PostgreSQL would refuse any
// other as an argument.
func storable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

func (q *Query) arg(value any) string {
	q.args = append(q.args, value)
	return q.Param(len(q.args))
}

func (q *Query) ago(d time.Duration) string {
	return q.Ago(q.arg(d.Microseconds() - q.Offset.Microseconds()))
}
