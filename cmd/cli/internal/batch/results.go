package batch

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// ResultsConfig says where a run's results go, and what the run is.
type ResultsConfig struct {
	// Path is empty for a run that keeps no results.
	Path string
	Mode fs.FileMode
	// KindName is the kind's name, and IsKind knows its aliases too.
	KindName string
	IsKind   func(name string) bool

	// Store may be nil if no row of an earlier run can be of this installation.
	Store        engine.Rows
	Installation string
	// LooksFirst says that a key which the database has lost is looked up at the
	// provider before it is sent, provided that the database is Recovering.
	LooksFirst, Recovering bool
	// Now is the database's clock.
	Now func() time.Time
}

// earlierSuffix names the file that keeps the rows of keys which have left the input.
const earlierSuffix = ".earlier"

// Results is a run's results file, which is also its memory outside the database.
//
// [Results.Start] gives every line a row before anything is sent. Answers are appended
// as they come, so a killed run leaves several rows for a key, and the last one holds.
// [Results.Finish] leaves one row a line, in order.
type Results struct {
	config ResultsConfig
	file   *File
	// old are the files that earlier runs left, the results last.
	old []*os.File
	// expiries has, by line number, the Unix time at which a stored key expires, or zero.
	expiries []int64

	mu  sync.Mutex
	out *draft // Nil unless it was started.
	// latest has, by line number, where the line's last row is in out.
	latest []span
	// Between these offsets are the rows of the lines that no run had begun.
	newFrom, newTo int64
	failure        error
}

// Start replaces the results file, durably. Rows of earlier runs are kept.
func (r *Results) Start() error {
	out, err := newDraft(r.config.Path, r.config.Mode)
	if err != nil {
		return err
	}
	r.latest = make([]span, r.file.lines+1)
	if err = r.carryOver(out); err == nil {
		err = r.addNewLines(out)
	}
	r.closeOld()
	if err == nil {
		err = out.publish()
	}
	if err != nil {
		out.close()
		return err
	}
	r.out = out
	return nil
}

// carryOver copies the old rows of the input's keys to out. The rows of other keys go
// to a file of their own, so that a key is still known if it comes back.
func (r *Results) carryOver(out *draft) error {
	if len(r.old) == 0 {
		return nil
	}
	earlier, err := newDraft(r.config.Path+earlierSuffix, r.config.Mode)
	if err != nil {
		return err
	}
	defer earlier.close()
	var dropped bool
	for _, file := range r.old {
		for old, err := range readRows(file) {
			switch number := r.file.numberOf(old.id); {
			case err != nil:
				return err
			case old.status == notSent.String():
			case number == 0:
				old.line, dropped = "", dropped || r.isResults(file)
				earlier.add(old.encode())
			default:
				old.line = strconv.Itoa(int(number))
				r.latest[number] = out.add(old.encode())
				if !r.isResults(file) { // It stays there too, in case out is never published.
					earlier.add(old.encode())
				}
			}
		}
	}
	if r.closeOld(); !dropped {
		return nil
	}
	return earlier.publish()
}

func (r *Results) addNewLines(out *draft) error {
	r.newFrom = out.size
	until := keptUntil(r.config.Now(), r.file.kind.Retention())
	for at, err := range r.file.places() {
		if err != nil {
			return err
		}
		if r.latest[at.number].size > 0 {
			continue
		}
		l, err := r.file.read(at)
		if err != nil {
			return err
		}
		started := r.newRow(at, l)
		started.status, started.keptUntil = statusStarted, until
		r.latest[at.number] = out.add(started.encode())
	}
	r.newTo = out.size
	return nil
}

func (r *Results) newRow(at place, l line) row {
	return row{
		line: strconv.Itoa(int(at.number)), key: l.key, money: r.file.money.Of(l.request),
		id: r.file.id(r.file.key(l)), kind: r.config.KindName, scope: r.file.scope, installation: r.config.Installation,
	}
}

// isNew reports whether a row is still the one that Start gave a new line.
func (r *Results) isNew(s span) bool { return r.newFrom <= s.offset && s.offset < r.newTo }

// add appends what the run has learned of a line. record may be nil.
func (r *Results) add(e *entry, l line, record *operation.Record) {
	if r.out == nil || e.status == notSent {
		return
	}
	next := r.newRow(e.place, l)
	next.status, next.reason = e.status.String(), e.reason.Value()
	if record != nil {
		next.describe(record)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.latest[e.number]; record == nil {
		if !r.isNew(last) && e.status != mismatch {
			return // An error says less than the row does.
		}
		old, err := r.out.row(last)
		r.failure = cmp.Or(r.failure, err)
		next.providerID, next.reference, next.keptUntil = old.providerID, old.reference, old.keptUntil
	}
	if r.failure == nil {
		r.latest[e.number] = r.out.add(next.encode())
		r.failure = r.out.buffer.Flush()
	}
}

// Finish puts the rows in order. After an error the file stays as a killed run leaves it.
func (r *Results) Finish() error {
	if r.out == nil {
		return nil
	}
	if err := r.sort(); err != nil {
		return fmt.Errorf("the results in %s are incomplete: %w", r.config.Path, err)
	}
	return nil
}

func (r *Results) sort() error {
	if r.failure != nil {
		return r.failure
	}
	sorted, err := newDraft(r.config.Path, r.config.Mode)
	if err != nil {
		return err
	}
	defer sorted.close()
	for _, last := range r.latest {
		text, err := r.out.bytes(last)
		if err == nil && last.size > 0 && r.isNew(last) {
			var unreached row
			unreached, err = r.out.row(last)
			unreached.status, unreached.reason, unreached.keptUntil = notSent.String(), stoppedFirst, time.Time{}
			text = unreached.encode()
		}
		if err != nil {
			return err
		}
		sorted.add(text)
	}
	return sorted.publish()
}

// Close releases the files.
func (r *Results) Close() {
	if r.closeOld(); r.out != nil {
		r.out.close()
	}
}

func (r *Results) closeOld() {
	for _, file := range r.old {
		_ = file.Close()
	}
	r.old = nil
}
