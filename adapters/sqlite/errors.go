package sqlite

import (
	"errors"
	"fmt"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func code(err error) int {
	if coded, ok := errors.AsType[*driver.Error](err); ok {
		return coded.Code()
	}
	return 0
}

// An extended result code has its primary one in the low byte.
func primaryCode(err error) int { return code(err) & 0xff }

func busy(err error) bool { return primaryCode(err) == codes.SQLITE_BUSY }

// classify says what the failure of a statement before the commit proves.
func classify(err error) error {
	proof := engine.ErrNotWritten
	switch {
	case code(err) == codes.SQLITE_CONSTRAINT_UNIQUE: // Inserts skip conflicts, so this is an update that retakes a subject.
		return operation.ErrSubjectTaken
	case primaryCode(err) == codes.SQLITE_CONSTRAINT, primaryCode(err) == codes.SQLITE_TOOBIG:
		proof = engine.ErrBadRow
	}
	return fmt.Errorf("sqlite: %w: %w", proof, err)
}
