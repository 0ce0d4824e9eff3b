package stripe

import (
	"context"
	"maps"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// searchLag is twice what Stripe's search takes to show an object, unless it has an outage.
	searchLag = 2 * time.Minute
	// noSearchPeriod is how far back a list is read for an account that has no search.
	noSearchPeriod = time.Hour
	// unusedAfter is when a listed object that no lookup has passed is dropped.
	unusedAfter = 5 * time.Minute
)

// dated is an object in a list that is newest first.
type dated interface {
	object
	// createdAt is in Unix seconds.
	createdAt() int64
}

// recentObject is what a lookup needs of an object in such a list.
type recentObject struct {
	created            int64
	reference, capture string
	// older is the id of the next object, if that is known. last says that there is none.
	older string
	last  bool
	used  time.Time
}

func (o recentObject) has(key, reference string) bool {
	return key == ReferenceKey && o.reference == reference || key == CaptureKey && o.capture == reference
}

// recentObjects keeps the latest pages of lists, so that each lookup of a recovery need not
// read them all again. Ids are unique, so the lists of different accounts never meet.
type recentObjects struct {
	reading singleflight.Group

	mu     sync.Mutex
	byID   map[string]recentObject
	pruned time.Time
}

// recentIDs returns the ids of the objects that have the reference under a metadata key,
// among those of a list that the search may lack. The first page is always read anew.
func recentIDs[T dated](ctx context.Context, a api, path, key, reference string) ([]string, error) {
	newest, more, err := page[T](ctx, a, path, url.Values{})
	ids := idsWith(key, reference, newest)
	if err != nil || !more {
		return ids, err
	}
	// The newest object stands in for Stripe's clock, which can only make the period longer.
	since := newest[0].createdAt() - int64(a.listPeriod().Seconds())
	keepPage(a.recent, "", newest, more)
	for from := newest[len(newest)-1].identity().id; ; {
		found, gap := a.recent.walk(from, since, key, reference)
		if ids = append(ids, found...); gap == "" {
			return ids, nil
		}
		// What has been read stays, so a lookup that runs out of time helps the next.
		_, err, _ := a.recent.reading.Do(gap, func() (any, error) {
			older, more, err := page[T](ctx, a, path, url.Values{"starting_after": {gap}})
			if err == nil {
				keepPage(a.recent, gap, older, more)
			}
			return nil, err
		})
		if from = gap; err != nil {
			return nil, err
		}
	}
}

func (c *Client) listPeriod() time.Duration {
	if c.noSearch {
		return noSearchPeriod
	}
	return searchLag
}

// keepPage keeps the page that follows an object, or that is the first if after is empty.
func keepPage[T dated](r *recentObjects, after string, objects []T, more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(r.pruned) > unusedAfter {
		r.pruned = now
		maps.DeleteFunc(r.byID, func(_ string, kept recentObject) bool { return now.Sub(kept.used) > unusedAfter })
	}
	link := func(id, older string, last bool) {
		if kept, known := r.byID[id]; known {
			kept.older, kept.last = older, last
			r.byID[id] = kept
		}
	}
	for _, o := range objects {
		it := o.identity()
		kept := r.byID[it.id]
		kept.created, kept.reference, kept.capture, kept.used = o.createdAt(), it.metadata[ReferenceKey], it.metadata[CaptureKey], now
		r.byID[it.id] = kept
		link(after, it.id, false)
		after = it.id
	}
	if !more {
		link(after, "", true)
	}
}

// walk returns the ids that have the reference, from an object back to the time since. If it
// stops short of that, gap is the object after which the list has to be read.
func (r *recentObjects) walk(from string, since int64, key, reference string) (ids []string, gap string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for range len(r.byID) { // A list that goes in a circle must not hold the lock for ever.
		kept, known := r.byID[from]
		if !known {
			break
		}
		if kept.has(key, reference) {
			ids = append(ids, from)
		}
		kept.used = now
		if r.byID[from] = kept; kept.last || kept.created < since {
			return ids, ""
		}
		if _, known = r.byID[kept.older]; !known {
			break
		}
		from = kept.older
	}
	return ids, from
}
