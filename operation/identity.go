package operation

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"net/url"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
)

// MaxNameBytes limits a scope, a key, a subject, a kind's name and a provider id.
const MaxNameBytes = 255

// Key identifies an operation, whatever its kind.
type Key struct {
	// Scope is the tenant or user that the key belongs to.
	Scope string
	// Name is the idempotency key that the client chose.
	Name string
	// Path is empty in a key that a client typed, and tells a derived key from
	// it. Never fill it from a client's input. Paths that start with "/" are
	// for [Key.Child] to make.
	Path string
}

// Validate reports, as [ErrInvalid], why the key cannot be used.
func (k Key) Validate() error {
	if err := ValidateName("scope", k.Scope); err != nil {
		return err
	}
	if err := ValidateName("key", k.Name); err != nil {
		return err
	}
	if k.Path != "" {
		return ValidateText("derived key's path", k.Path, maxPathBytes)
	}
	return nil
}

const maxPathBytes = 4096

// PathHTTP is the [Key.Path] of a key that a client gave to the middleware.
const PathHTTP = "http"

// Child derives the key of a step that belongs to k, such as
// k.Child("refund", refundID). The same strings always give the same key, and
// any others give another. It never equals a key that a client typed.
//
// Its Path starts with "/". [Key.Validate] refuses one that, percent-encoded,
// has grown past 4096 bytes.
func (k Key) Child(step string, more ...string) Key {
	// PathEscape escapes each of the separators "/", "," and ";".
	if k.Path != "" && k.Path[0] != '/' {
		k.Path = "/;" + url.PathEscape(k.Path)
	}
	k.Path += "/" + url.PathEscape(step)
	for _, part := range more {
		k.Path += "," + url.PathEscape(part)
	}
	return k
}

// ValidateName reports, as [ErrInvalid], why name is not 1 to [MaxNameBytes]
// bytes of UTF-8 without control characters. The error calls it what.
func ValidateName(what, name string) error {
	return ValidateText(what, name, MaxNameBytes)
}

// ValidateText is [ValidateName] with another limit on the length.
func ValidateText(what, text string, limit int) error {
	switch {
	case text == "":
		return fmt.Errorf("%w: the %s is empty", ErrInvalid, what)
	case len(text) > limit:
		return fmt.Errorf("%w: the %s is %d bytes long, and the limit is %d", ErrInvalid, what, len(text), limit)
	case !utf8.ValidString(text):
		return fmt.Errorf("%w: the %s is not UTF-8", ErrInvalid, what)
	case strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Errorf("%w: the %s has a control character", ErrInvalid, what)
	}
	return nil
}

// Installation is the random value that a database gets in its first
// migration. It keeps two databases that share a provider account from using
// the same references.
type Installation [16]byte

// ID returns the ID of the operation that key identifies.
func (in Installation) ID(key Key) ID {
	h, _ := hashers.Get().(*hasher)
	if h == nil || h.key != in {
		h = &hasher{key: in}
		h.mac = hmac.New(sha256.New, h.key[:])
	}
	defer hashers.Put(h)
	mac, buf := h.mac, h.buf[:0]
	mac.Reset()
	mac.Write(appendPrefixed(buf, key.Scope))
	bucket := mac.Sum(buf)[0]
	mac.Write(appendPrefixed(buf, key.Name))
	if key.Path != "" {
		mac.Write(appendPrefixed(buf, key.Path))
	}
	id := ID(mac.Sum(buf))
	id[0] = bucket
	id[6] = id[6]&0x0f | 0x80 // Version 8.
	id[8] = id[8]&0x3f | 0x80 // The RFC 9562 variant.
	return id
}

// hasher is kept for reuse, because keying an HMAC costs more than using it.
type hasher struct {
	key Installation
	mac hash.Hash
	buf [2 * MaxNameBytes]byte
}

var hashers sync.Pool

func appendPrefixed(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}

// ID is an operation's version 8 UUID. It reveals neither scope nor key.
type ID uuid.UUID

// ParseID reads an ID, or takes it from a reference.
func ParseID(text string) (ID, error) {
	if len(text) == referenceLength && text[32] == '-' {
		text = text[:32]
	}
	id, err := uuid.Parse(text)
	if err != nil {
		return ID{}, fmt.Errorf("%w: not an operation's ID or reference", ErrInvalid)
	}
	return ID(id), nil
}

func (id ID) String() string { return uuid.UUID(id).String() }

// MarshalText writes the ID as String does.
func (id ID) MarshalText() ([]byte, error) { return uuid.UUID(id).MarshalText() }

// Bucket is the same for all operations of one scope.
func (id ID) Bucket() uint8 { return id[0] }
