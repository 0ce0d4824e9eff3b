package operation

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// MaxDepth limits how deeply the objects and arrays of a request nest.
const MaxDepth = 100

// Fingerprint tells one request from another.
type Fingerprint [sha256.Size]byte

// NewFingerprint hashes a kind's name and its request in canonical JSON. Member
// order, white space and escapes do not count, and numbers count as written. The
// members at the dotted paths in ignore are left out; a path passes through
// arrays to each of their elements.
//
// It refuses, as [ErrInvalid], JSON that is broken or too deep, or that two
// decoders could read differently.
func NewFingerprint(kind string, request []byte, ignore []string) (Fingerprint, error) {
	c := canonicalizers.Get().(*canonicalizer) //nolint:forcetypeassert // The pool holds nothing else.
	defer canonicalizers.Put(c)
	c.out = appendPrefixed(c.out[:0], kind)
	if err := c.document(request, ignore); err != nil {
		return Fingerprint{}, err
	}
	return sha256.Sum256(c.out), nil
}

// ValidateIgnore reports a path for [NewFingerprint] that can name no member.
func ValidateIgnore(paths []string) error {
	for _, path := range paths {
		if slices.Contains(strings.Split(path, "."), "") {
			return fmt.Errorf("the Ignore path %q has an empty part", path)
		}
	}
	return nil
}
