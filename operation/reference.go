package operation

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// ReferenceForm is how a reference is spelled for a provider. The zero value is
// 39 characters: the ID in hex, a dash and six digits.
type ReferenceForm string

// The forms for providers that refuse the usual one.
const (
	// ReferenceUUID looks like a version 4 UUID.
	ReferenceUUID ReferenceForm = "uuid"
	// ReferenceShort is 26 capital letters and digits.
	ReferenceShort ReferenceForm = "short"
)

const referenceLength = 32 + 1 + 6

var shortEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

// Reference is what the provider sees of the latest attempt, in the call and
// in every lookup. It changes after a proved no-effect, and when an expired key
// is used again.
func (r *Record) Reference() string {
	return r.ReferenceAt(r.Generation(r.CreatedAt)-r.Notes.GenerationsBack, r.Notes.Retired)
}

// ReferenceAt returns the key's reference in a generation, once retired earlier
// ones have been given up.
func (r *Record) ReferenceAt(generation int64, retired int) string {
	retention := strconv.AppendInt(make([]byte, 0, 48), int64(r.Retention), 10)
	sum := sha256.Sum256(strconv.AppendInt(append(retention, ' '), generation, 10))
	// The count is added after hashing, so two attempts can never collide.
	binary.BigEndian.PutUint32(sum[:], binary.BigEndian.Uint32(sum[:])+uint32(retired)) //nolint:gosec // Wrapping is intended.
	digits := sum[1:4]

	packed := uuid.UUID(r.ID)
	copy(packed[len(IDPrefix{}):], digits)
	switch r.ReferenceForm {
	case ReferenceUUID:
		packed[6] = packed[6]&0x0f | 0x40
		return packed.String()
	case ReferenceShort:
		return shortEncoding.EncodeToString(packed[:])
	}
	text := hex.AppendEncode(make([]byte, 0, referenceLength), r.ID[:])
	return string(hex.AppendEncode(append(text, '-'), digits))
}

// Generation numbers the period of half a retention that holds t. A key expires no
// sooner than one retention after its insert, so its next use has a later generation.
func (r *Record) Generation(t time.Time) int64 {
	if r.Retention == Forever {
		return 0
	}
	return t.UnixMicro() / max(r.Retention.Microseconds()/2, 1)
}

// IDPrefix is the start of an ID, which every form of reference holds.
type IDPrefix [13]byte

// ParseReference takes the start of an operation's ID from any form of its
// reference, or from the ID itself.
func ParseReference(text string) (IDPrefix, error) {
	id, err := ParseID(text)
	if packed, bad := shortEncoding.DecodeString(strings.ToUpper(text)); bad == nil && len(packed) == len(id) {
		id, err = ID(packed), nil
	}
	if version := id[6] >> 4; err != nil || version != 4 && version != 8 {
		return IDPrefix{}, fmt.Errorf("%w: not an operation's ID or reference", ErrInvalid)
	}
	id[6] = id[6]&0x0f | 0x80
	return IDPrefix(id[:]), nil
}

// Whole returns the whole ID, if the text that p was parsed from holds it.
func (p IDPrefix) Whole(text string) (ID, bool) {
	id, err := ParseID(text)
	return id, err == nil && IDPrefix(id[:]) == p
}
