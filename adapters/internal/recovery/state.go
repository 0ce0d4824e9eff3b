package recovery

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sekali-go/sekali/operation"
)

// state is the column recovery of sekali_schema.
type state struct {
	// Revision rises with each change, so that the loss of one shows.
	Revision int64    `json:"revision"`
	Identity Identity `json:"identity"`
	Latest   period   `json:"latest,omitzero"`
	// Adopted asks the next check to start a recovery.
	Adopted bool `json:"adopted,omitzero"`
}

func decode(text string) (s state, err error) {
	if text != "" && json.Unmarshal([]byte(text), &s) != nil {
		return s, errors.New("the column recovery of sekali_schema is damaged; set it to '' and run `sekali recover`")
	}
	return s, nil
}

// save stores next in place of the text that was read.
func save(ctx context.Context, db Database, old string, next state) error {
	next.Revision++
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	saved, err := db.Save(ctx, old, string(text))
	if err == nil && !saved {
		return errRaced
	}
	return err
}

// Adopted is the column's text in an empty database that takes the place of a lost one.
const Adopted = `{"adopted":true}`

// Identity tells a database from its copies. A part is empty if it cannot be read.
type Identity struct {
	// System, Table and Timeline are PostgreSQL's.
	System   string `json:"system,omitzero"`
	Table    string `json:"table,omitzero"`
	Timeline string `json:"timeline,omitzero"`
	// Marker is the random value in the file beside a SQLite database.
	Marker string `json:"marker,omitzero"`
	// MarkerBorn is when that file was created, which shows a backup that took it along.
	MarkerBorn string `json:"marker_born,omitzero"`
}

// update takes the parts that were found, and returns a cause if one has changed.
func (id *Identity) update(found Identity) (cause operation.RecoveryCause) {
	take := func(part *string, value string, means operation.RecoveryCause) {
		if value == "" {
			return
		}
		if *part != "" && *part != value {
			cause = means
		}
		*part = value
	}
	take(&id.Timeline, found.Timeline, operation.RecoveryFailover)
	take(&id.System, found.System, operation.RecoveryRestored)
	take(&id.Table, found.Table, operation.RecoveryRestored)
	take(&id.Marker, found.Marker, operation.RecoveryRestored)
	take(&id.MarkerBorn, found.MarkerBorn, operation.RecoveryRestored)
	return cause
}

// period is one recovery. The fields are those of [operation.Recovery].
type period struct {
	Cause    operation.RecoveryCause `json:"cause"`
	Since    time.Time               `json:"since"`
	Until    time.Time               `json:"until,omitzero"`
	Survived time.Time               `json:"survived,omitzero"`
}

func newPeriod(cause operation.RecoveryCause, now time.Time, length time.Duration) period {
	p := period{Cause: cause, Since: now}
	if length != operation.Forever {
		p.Until = now.Add(length)
	}
	return p
}

func (p period) active(now time.Time) bool {
	return p.Cause != "" && (p.Until.IsZero() || now.Before(p.Until))
}

// lastingAs returns p, extended to the end of other if that is later.
func (p period) lastingAs(other period) period {
	if !p.Until.IsZero() && (other.Until.IsZero() || other.Until.After(p.Until)) {
		p.Until = other.Until
	}
	return p
}

// covering returns p, widened to cover an earlier recovery that is still under way.
func (p period) covering(earlier period, now time.Time) period {
	if !earlier.active(now) {
		return p
	}
	if earlier.Survived.Before(p.Survived) {
		p.Survived = earlier.Survived
	}
	return p.lastingAs(earlier)
}
