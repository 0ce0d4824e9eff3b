// Package fingerprint tells one request from another.
package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/sekali-go/sekali/operation"
)

// MaxDepth limits how deeply the objects and arrays of a request nest.
const MaxDepth = 100

// New hashes a kind's name and its request in canonical JSON. Member
// order, white space and escapes do not count, and numbers count as written. The
// members at the dotted paths in ignore are left out; a path passes through
// arrays to each of their elements.
//
// It refuses, as [operation.ErrInvalid], JSON that is broken or too deep, or that two
// decoders could read differently.
func New(kind string, request []byte, ignore []string) (operation.Fingerprint, error) {
	c := canonicalizers.Get().(*canonicalizer) //nolint:forcetypeassert // The pool holds nothing else.
	defer canonicalizers.Put(c)
	c.out = append(binary.AppendUvarint(c.out[:0], uint64(len(kind))), kind...)
	if err := c.document(request, ignore); err != nil {
		return operation.Fingerprint{}, err
	}
	return sha256.Sum256(c.out), nil
}

// ValidateIgnore reports a path for [New] that can name no member.
func ValidateIgnore(paths []string) error {
	for _, path := range paths {
		if slices.Contains(strings.Split(path, "."), "") {
			return fmt.Errorf("the Ignore path %q has an empty part", path)
		}
	}
	return nil
}
