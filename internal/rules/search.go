package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	op "github.com/sekali-go/sekali/operation"
)

// ErrNotSearched is the answer while a record has to wait for a [Search].
var ErrNotSearched = fmt.Errorf(
	"%w: the database may have forgotten this key, and the provider has not said yet whether it was paid; nothing was sent", op.ErrUnresolved)

// MustLookFirst reports whether a [Search] has to come before the record is sent,
// cancelled or looked up.
func MustLookFirst(r *op.Record, p *Policy) bool { return state{Record: r, p: p}.mustLookFirst() }

func (s state) mustLookFirst() bool {
	if !s.p.LooksFirst || s.Status.Settled() {
		return false
	}
	var lost time.Time
	recovery := &s.p.Recovery
	if s.inRecovery() {
		lost = recovery.Since
	}
	// Nobody can tell a restored database from one that was only out of reach, and
	// queued work would be sent with no client to notice.
	if recovery.Active || s.Notes.Submitted && !s.sent() && s.Version > 0 && s.CreatedAt.Before(recovery.TrustedSince) {
		lost = latest(lost, recovery.TrustedSince)
	}
	return s.Notes.SearchedSince.Before(lost)
}

// LookupFollowsSearch reports whether a record that has just been searched for has a
// call of its own that is still to be looked up.
func LookupFollowsSearch(r *op.Record, now time.Time, p *Policy) bool {
	s := state{r, now, p}
	return !s.mustLookFirst() && !s.InProgress(now) && (s.sent() || s.Notes.Presumed && !s.Status.Settled())
}

// inRecovery reports whether the record was stored before a recovery ended.
func (s state) inRecovery() bool {
	return s.p.Recovery.Active || s.Version > 0 && s.CreatedAt.Before(s.p.Recovery.Until)
}

// abandonedAt returns when a key counts as left by the caller who claimed it in
// order to look first.
func (s state) abandonedAt() time.Time {
	if s.Status != op.StatusQueued || s.Notes.Submitted || !s.open() {
		return time.Time{}
	}
	return s.since().Add(s.p.Timeout)
}

// Withdraw takes back an attempt that its owner has not sent, because writing it
// showed that the database has lost records.
type Withdraw struct {
	Owner op.Token
}

func (e Withdraw) apply(s state) error {
	switch {
	case s.Owner != e.Owner || !s.owned():
		return op.ErrRefused
	case s.Attempt > 1:
		s.neverSent(Finding{KeepReference: true})
	default:
		s.Status, s.Attempt, s.Deadline, s.DispatchAt = op.StatusQueued, 0, time.Time{}, s.now
	}
	return nil
}

// regainHandle takes the word of an attempt's owner that it was prepared and sent, when
// a restore has put the record back to before that.
func (s state) regainHandle(t Target) {
	if t.Handle == "" || s.Notes.Handle != "" || t.Owner != s.Owner || s.Status.Settled() {
		return
	}
	s.Notes.Handle, s.Notes.Proved = t.Handle, false
	if !s.sent() {
		s.Status = op.StatusUnknown
	}
}

// The bounds of a search.
const (
	// maxGenerations covers every use of a key that can have been unexpired.
	maxGenerations = 3
	// maxMisses is how many references in a row may have left no trace.
	maxMisses = 2
	// maxFinds ends a generation in which every reference seems to have a call.
	maxFinds = 100
)

// Search looks for calls that the database has forgotten, under the references that
// the key may have had. Ask for the [Search.Next] target and [Search.Add] what its
// lookup found, until there is none. Then apply the search, as an event.
type Search struct {
	record      state
	generations int64
	// The next reference, and how many before it had no call.
	back            int64
	retired, misses int
	finds           []find
	failure         *Finding
}

// find is a call that a search has found.
type find struct {
	Finding
	back    int64
	retired int
}

// NewSearch begins a search for r, which is stored.
func NewSearch(r *op.Record, now time.Time, p *Policy) *Search {
	s := advanced(r, now, p)
	search := &Search{record: s, back: s.Notes.GenerationsBack, retired: s.Notes.Retired}
	// Only a record that is newer than all that survived can stand in for a lost one.
	if survived := p.Recovery.Survived; s.inRecovery() && s.CreatedAt.After(survived) {
		search.generations = s.Generation(s.CreatedAt) - s.Generation(latest(survived, op.Origin()))
	}
	search.generations = max(min(search.generations+1, maxGenerations), search.back+1)
	return search
}

// Next returns the call to look up, or false if the search is over.
func (e *Search) Next() (Target, bool) {
	s := e.record
	reference := s.ReferenceAt(s.Generation(s.CreatedAt)-e.back, e.retired)
	closed := s.Notes.Proved && find{back: e.back, retired: e.retired}.isOwn(s)
	return Target{Reference: reference, Closed: closed, Forgotten: true}, e.failure == nil && e.back < e.generations
}

// Add takes the lookup of the target that Next returned.
func (e *Search) Add(f Finding) {
	said := admit(op.FromLookup, f.Verdict)
	// A kind that cannot say absent goes on, unless records were lost and nobody answered.
	if said == op.Unknown && f.Conflict == "" && (!e.record.p.NoAbsent || e.record.inRecovery() && f.Unanswered()) {
		e.failure = &f
		return
	}
	found := find{f, e.back, e.retired}
	// A lookup that goes by the request shows one payment under every reference.
	again := slices.ContainsFunc(e.finds, func(other find) bool {
		return cmp.Or(other.ProviderID, string(other.Result)) == cmp.Or(f.ProviderID, string(f.Result)) && other.Verdict == f.Verdict
	})
	switch {
	case f.Conflict != "" || said != op.Unknown && said != op.Absent:
		if e.misses++; !again {
			e.finds, e.misses = append(e.finds, found), 0
		}
	case f.ProviderID != "" && e.retired < maxFinds:
		e.misses = 0 // A call was prepared under it, and never made.
	case !found.isOwn(e.record):
		e.misses++
	}
	if e.retired++; e.misses >= e.allowedMisses() || len(e.finds) >= maxFinds {
		e.back, e.retired, e.misses = e.back+1, 0, 0
	}
}

// allowedMisses returns how many references in a row may have left no trace. Where each
// refusal retires one, a recovery covers all the attempts that an operation may make.
func (e *Search) allowedMisses() int {
	if s := e.record; s.p.RetiresUnseen && s.inRecovery() {
		return max(maxMisses, s.p.MaxAttempts)
	}
	return maxMisses
}

// isOwn reports whether the record knows of a call under the same reference.
func (f find) isOwn(s state) bool {
	return s.Attempt > 0 && f.back == s.Notes.GenerationsBack && f.retired == s.Notes.Retired
}

// rank orders calls by how much money they may have moved. A call of rank zero is dead.
func (f find) rank(s state) int {
	switch v := s.read(f.Finding); {
	case v == op.Succeeded, f.Conflict != "":
		return 3
	case v == op.Pending, f.Open:
		return 2
	case f.back == maxGenerations-1, f.isOwn(s) && s.Notes.Proved, s.p.Closes && f.Verdict == op.Declined && !f.Denied:
		return 0 // It has expired, or it may be our own closing of an attempt.
	}
	return 1
}

// found returns the call that the record has to account for and does not, if any.
func (e *Search) found(s state) *find {
	var best *find
	for i, f := range e.finds {
		if f.rank(s) == 0 || s.overruled(s.tidy(f.Finding)) {
			continue
		}
		// Among equals, the latest attempt of the newest generation counts.
		if best == nil || f.rank(s) > best.rank(s) || f.rank(s) == best.rank(s) && f.back == best.back {
			best = &e.finds[i]
		}
	}
	if best != nil && best.isOwn(s) && s.sent() && !s.Notes.VisibleAt.IsZero() {
		return nil // No later attempt keeps the reference of a call that the provider has shown.
	}
	// A later attempt can have kept the reference, and made its call under another handle.
	if best != nil && best.isOwn(s) && s.sent() && (best.Handle == "" || best.Handle == s.Notes.Handle) {
		return nil
	}
	return best
}

func (e *Search) apply(s state) error { //nolint:unparam // Event has this signature.
	n, began := &s.Notes, e.record
	switch {
	case s.Attempt != began.Attempt, s.Status.Settled(), s.owned():
		return nil // Another process has got further.
	case e.failure != nil:
		s.log(op.EventSearchFailed, e.failure.Reason)
		s.countLookup(Finding{StartedAt: e.failure.StartedAt, RetryAfter: e.failure.RetryAfter})
		return nil
	}
	n.SearchedSince = latest(n.SearchedSince, latest(began.p.Recovery.Since, began.p.Recovery.TrustedSince))
	switch best := e.found(s); {
	case best == nil:
		s.log(op.EventSearched, "")
		e.retireDead(s)
	case best.back == maxGenerations-1:
		s.conflict(s.tidy(best.Finding), op.CauseEarlierUse,
			"the provider has a call under "+best.Target.Reference+", which is either this one or an expired use of the key")
	default:
		s.adopt(*best)
	}
	live := slices.DeleteFunc(slices.Clone(e.finds), func(f find) bool { return f.rank(s) < 2 })
	if len(live) > 1 {
		s.conflict(s.tidy(live[1].Finding), op.CauseDuplicate, "the provider has calls under both "+live[0].Target.Reference+" and "+live[1].Target.Reference)
	}
	return nil
}

// retireDead makes the next attempt pass over the references that have a dead call.
func (e *Search) retireDead(s state) {
	n := &s.Notes
	for _, f := range e.finds {
		if f.back == n.GenerationsBack && f.retired >= n.Retired && !s.sent() && !n.Presumed {
			n.Retired, n.Proved = f.retired, true
		}
	}
}

// adopt makes a forgotten call the record's latest attempt, and applies what was found.
func (s state) adopt(f find) {
	n := &s.Notes
	if f.Target.Closed { // A lookup lags behind our own close, which the handle can make again.
		f.Handle = cmp.Or(f.Handle, n.Handle)
	}
	s.beginAttempt(op.StatusUnknown)
	s.Deadline, s.ProviderID = s.now, ""
	if f.back != n.GenerationsBack {
		n.Rechecks = nil // They name references of another generation.
	}
	n.GenerationsBack, n.Retired, n.Repeat = f.back, f.retired, op.Repeat{}
	n.Presumed, n.TurnedAway, n.VisibleAt = false, false, s.now
	if n.Handle = f.Handle; op.ValidateText("handle", f.Handle, maxHandleBytes) != nil {
		n.Handle = ""
	}
	s.log(op.EventAdopted, "")
	f.Target = TargetOf(s.Record)
	_ = f.apply(s) // A finding is never refused.
	if n.Tombstone && s.Status == op.StatusCommitted {
		s.flag(op.Conflict, op.CauseNoRequest, "it was paid before the database forgot it, and no request is left to compare or to give to a hook")
	}
}
