package operation

import (
	"fmt"

	"github.com/google/uuid"
)

// ParseInstallation reads what [Installation.String] writes.
func ParseInstallation(text string) (Installation, error) {
	value, err := uuid.Parse(text)
	if err != nil || value == uuid.Nil {
		return Installation{}, fmt.Errorf("%w: an installation is the UUID that `sekali migrate --json` prints", ErrInvalid)
	}
	return Installation(value), nil
}

// String writes the installation as a UUID.
func (in Installation) String() string { return uuid.UUID(in).String() }
