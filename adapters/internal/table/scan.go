package table

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	storednotes "github.com/sekali-go/sekali/internal/notes"
	"github.com/sekali-go/sekali/operation"
)

// Names lists the columns that Scan reads, each after prefix.
func Names(prefix string) string {
	return Join(Stored, func(c *Column) string { return prefix + c.Name })
}

// Scanner is a row, of pgx or of database/sql.
type Scanner interface {
	Scan(dest ...any) error
}

// Scan reads a record from the columns that Names lists.
func Scan(row Scanner) (*operation.Record, error) {
	var (
		r                  operation.Record
		bucket             int16
		fingerprint, notes []byte
	)
	err := row.Scan(&bucket, (*uuid.UUID)(&r.ID), &r.Key.Scope, &r.Key.Name, &r.Key.Path, &r.Kind, &r.Subject,
		(*int64)(&r.Retention), (*Moment)(&r.CreatedAt), &fingerprint,
		&r.Version, (*int64)(&r.Owner), (*string)(&r.Status), &r.Attempt, (*string)(&r.ReferenceForm), &r.ProviderID,
		(*string)(&r.Review), &r.HoldsSubject, (*Moment)(&r.Deadline), (*Moment)(&r.SettledAt), (*Moment)(&r.ReversedAt), (*Moment)(&r.ExpiresAt),
		(*Moment)(&r.CheckAt), (*Moment)(&r.DispatchAt), (*Moment)(&r.HookAt), &notes, &r.Request, &r.Result, &r.Metadata)
	if err != nil {
		return nil, err
	}
	copy(r.Fingerprint[:], fingerprint)
	for _, payload := range [...]*[]byte{&r.Request, &r.Result, &r.Metadata} {
		if len(*payload) == 0 {
			*payload = nil
		}
	}
	if len(notes) > 0 {
		if r.Notes, err = storednotes.Decode(notes); err != nil {
			// An error would fail the records that are read with this one.
			err = fmt.Errorf("%w: its stored notes are damaged", operation.ErrUnreadable)
			r.Sealed = &operation.Sealed{Err: err, NotesDamaged: true}
			r.Request, r.Result, r.Metadata, r.Fingerprint = nil, nil, nil, operation.Fingerprint{}
		}
	}
	return &r, nil
}

// Records gathers rows.
type Records []*operation.Record

// Scan adds one row.
func (rs *Records) Scan(row Scanner) error {
	record, err := Scan(row)
	if err == nil {
		*rs = append(*rs, record)
	}
	return err
}

// Moment scans a time from either database.
type Moment time.Time

// Scan implements [database/sql.Scanner].
func (m *Moment) Scan(value any) error {
	switch v := value.(type) {
	case nil:
	case time.Time:
		*m = Moment(v.UTC())
	case int64:
		*m = Moment(time.UnixMicro(v).UTC())
	default:
		return fmt.Errorf("a time is stored as a %T", value)
	}
	return nil
}
