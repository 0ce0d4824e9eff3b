package batch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/sekali-go/sekali/operation"
)

// rowsPerRead is how many rows of an earlier run are held against the database at once.
const rowsPerRead = 256

// OpenResults reads what earlier runs have left, and changes nothing. If the database
// cannot account for one, its lines would be sent again, and the error is a [*BadFileError].
func OpenResults(ctx context.Context, file *File, config ResultsConfig) (*Results, error) {
	r := &Results{config: config, file: file}
	if config.Store != nil {
		if err := file.checkKeys(ctx, config.Store, config.Now()); err != nil {
			return nil, err
		}
	}
	if config.Path == "" {
		return r, nil
	}
	for _, path := range []string{config.Path + earlierSuffix, config.Path} {
		if err := r.checkEarlierRun(ctx, path); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

func (r *Results) checkEarlierRun(ctx context.Context, path string) error {
	unreadable := func(err error) error {
		return &BadFileError{fmt.Errorf("%s cannot be read as the results of an earlier run: %w\n"+
			"If it is no such file, or to send the lines anew on purpose, name another with --results", path, err)}
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENAMETOOLONG):
		return nil
	case err == nil && !info.Mode().IsRegular():
		return unreadable(errors.New("it is not a regular file"))
	}
	file, err := os.Open(path) //nolint:gosec // The user chooses the file.
	if err != nil {
		return unreadable(withoutPath(err))
	}
	if r.old = append(r.old, file); r.expiries == nil {
		r.expiries = make([]int64, r.file.lines+1)
	}

	var rows []row
	for old, err := range readRows(file) {
		if err != nil {
			return unreadable(err)
		}
		if old.status == notSent.String() {
			continue
		}
		// A spreadsheet may have changed the keys, so all rows count, in the input or not.
		if cause := r.otherRun(old); cause != "" && r.isResults(file) {
			return unaccounted(path, cause)
		}
		if r.file.numberOf(old.id) > 0 {
			rows = append(rows, old)
		}
		if len(rows) == rowsPerRead {
			if err := r.checkRecords(ctx, path, rows); err != nil {
				return err
			}
			rows = rows[:0]
		}
	}
	return r.checkRecords(ctx, path, rows)
}

func (r *Results) isResults(file *os.File) bool { return file.Name() == r.config.Path }

func unaccounted(path, cause string) error {
	return &BadFileError{fmt.Errorf("%s shows an earlier run that this database cannot account for: %s\n"+
		"To send the lines anew on purpose, delete that file or name another with --results", path, cause)}
}

// otherRun says how a row's run differs from this one, or nothing if it does not.
func (r *Results) otherRun(old row) string {
	switch inInput := r.file.numberOf(old.id) > 0; { // An ID stands for the installation and the scope.
	case !inInput && old.installation != r.config.Installation:
		return fmt.Sprintf("it used another database, the installation %.64s\n"+
			`To resume it, use that database. If that is lost, pin it with "installation:" in the config and run "sekali recover"`, old.installation)
	case !inInput && old.scope != r.file.scope:
		return fmt.Sprintf("its scope was %.255q, and under %q the same keys are new\nTo resume it, give the same --scope", old.scope, r.file.scope)
	case !r.config.IsKind(old.kind):
		return fmt.Sprintf("its kind was %.255q, and not %q\nTo resume it, give the same kind", old.kind, r.config.KindName)
	}
	return ""
}

// checkRecords refuses the rows whose keys would look new, though they may have been sent.
func (r *Results) checkRecords(ctx context.Context, path string, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	ids := make([]operation.ID, len(rows))
	for i, old := range rows {
		ids[i] = old.id
	}
	records, _, err := r.config.Store.Get(ctx, ids)
	if err != nil {
		return err
	}
	now := r.config.Now()
	for i, old := range rows {
		record, number := records[i], r.file.numberOf(old.id)
		switch {
		case record != nil && record.Expired(now), record == nil && !old.keptUntil.IsZero() && !now.Before(old.keptUntil):
			return unaccounted(path, fmt.Sprintf("the key %.255q on line %d has expired, since the kind's retention has passed", old.key, number))
		case old.lostFrom(record) && (!r.config.LooksFirst || !r.config.Recovering):
			way := `To resume it, run "sekali recover": each key is then looked up before it is sent`
			if !r.config.LooksFirst {
				way = "The kind has no lookup by reference to find it again. To go on, take the lines that were sent out of the input"
			}
			return unaccounted(path, fmt.Sprintf("the key %.255q on line %d was %.20s, and the database has lost that, as after a restore\n%s",
				old.key, number, old.status, way))
		case record != nil && !record.ExpiresAt.IsZero():
			r.expiries[number] = record.ExpiresAt.Unix()
		}
	}
	return nil
}

// lostFrom reports whether the database has forgotten what the row saw. record may be nil.
func (r row) lostFrom(record *operation.Record) bool {
	if record == nil {
		return r.reference != ""
	}
	paid := r.status == string(operation.StatusCommitted) || r.status == reversed.String()
	return paid && record.Status == operation.StatusNoEffect && !record.Notes.ByOperator
}

var errExpired = errors.New("its key expired during this run, so it was not sent again")

// expired reports whether a key that an earlier run stored has expired since it was checked.
func (r *Results) expired(number int32) bool {
	return r.expiries != nil && r.expiries[number] != 0 && r.config.Now().Unix() >= r.expiries[number]
}
