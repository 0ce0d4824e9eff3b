// Package seal encrypts the payloads of records, and decrypts them.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/sekali-go/sekali/operation"
)

const secretBytes = 32

// keyID is too short to take a secret that was put in its place.
var keyID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,24}$`)

// Key is a secret, and the ID that is stored with all that it encrypts.
type Key struct {
	ID     string
	Secret []byte
}

// Keyring encrypts under its first key, and decrypts under any.
type Keyring []Key

// NewKeyring checks and copies the keys. With none it returns nil, which encrypts nothing.
func NewKeyring(keys []Key) (ring Keyring, _ error) {
	for _, key := range keys {
		switch {
		case !keyID.MatchString(key.ID):
			return nil, errors.New("an encryption key's id is 1 to 24 letters, digits, dots, dashes and underscores")
		case len(key.Secret) != secretBytes:
			return nil, fmt.Errorf("encryption key %q is %d bytes long, and has to be %d random bytes", key.ID, len(key.Secret), secretBytes)
		case bytes.Count(key.Secret, key.Secret[:1]) == secretBytes:
			return nil, fmt.Errorf("encryption key %q is one byte repeated, and has to be random", key.ID)
		case ring.find(key.ID) != nil:
			return nil, fmt.Errorf("two encryption keys have the id %q", key.ID)
		}
		ring = append(ring, Key{key.ID, bytes.Clone(key.Secret)})
	}
	return ring, nil
}

func (ring Keyring) find(id string) *Key {
	if i := slices.IndexFunc(ring, func(k Key) bool { return k.ID == id }); i >= 0 {
		return &ring[i]
	}
	return nil
}

// A sealed payload is sealMark, the length of the key's ID, that ID, and then
// AES-256-GCM's nonce, ciphertext and tag. No JSON starts with the mark.
const sealMark = 0xff

func isSealed(payload []byte) bool { return len(payload) > 0 && payload[0] == sealMark }

// sealedWith returns the ID of the key that sealed a payload, or "" if it names none.
func sealedWith(payload []byte) (id string, rest []byte) {
	if !isSealed(payload) || len(payload) < 2 || len(payload) < 2+int(payload[1]) {
		return "", nil
	}
	end := 2 + int(payload[1])
	return string(payload[2:end]), payload[end:]
}

// cipher returns the key's cipher for one record. Each record has a subkey of its
// own, which binds its payloads to it, and keeps any number of records far from
// GCM's limit of 2³² random nonces under one key.
func (k *Key) cipher(id operation.ID) (cipher.AEAD, error) {
	subkey, err := hkdf.Expand(sha256.New, k.Secret, "sekali payload 1 "+string(id[:]), secretBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(subkey)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// seal encrypts a record's "request", "result" or "metadata", which it can then only be read as.
func (ring Keyring) seal(id operation.ID, which string, payload []byte) ([]byte, error) {
	key := &ring[0]
	aead, err := key.cipher(id)
	if err != nil {
		return nil, fmt.Errorf("encrypting the %s: %w", which, err)
	}
	header := make([]byte, 0, 2+len(key.ID)+aead.Overhead()+len(payload))
	header = append(append(header, sealMark, byte(len(key.ID))), key.ID...) //nolint:gosec // An ID is short.
	return aead.Seal(header, nil, payload, []byte(which)), nil              //nolint:gosec // This cipher draws its own nonce.
}

// open undoes seal. Its errors match [operation.ErrUnreadable].
func (ring Keyring) open(id operation.ID, which string, payload []byte) ([]byte, error) {
	name, rest := sealedWith(payload)
	key := ring.find(name)
	switch {
	case key == nil && keyID.MatchString(name):
		return nil, fmt.Errorf("%w: its %s is encrypted with key %q, which this process does not have", operation.ErrUnreadable, which, name)
	case key == nil:
		return nil, damaged(which)
	}
	aead, err := key.cipher(id)
	if err == nil {
		payload, err = aead.Open(nil, nil, rest, []byte(which))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: key %q does not decrypt its %s: the secret is wrong, or the stored bytes were changed",
			operation.ErrUnreadable, name, which)
	}
	return payload, nil
}

func damaged(which string) error {
	return fmt.Errorf("%w: its stored %s is damaged", operation.ErrUnreadable, which)
}
