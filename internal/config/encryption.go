package config

import (
	"encoding/base64"
	"strings"

	"github.com/sekali-go/sekali/engine"
)

// readEncryptionKeys adds each key that probe accepts.
func (c *Config) readEncryptionKeys(v value, probe func() error) {
	keys := &c.Engine.EncryptionKeys
	items := list(v, func(v value) value { return v })
	for _, item := range items {
		var key engine.EncryptionKey
		item.section(func(s *section) { key.ID, key.Secret = s.need("id").text(), s.need("secret").secretBytes() })
		if key.ID != "" && key.Secret != nil {
			set(keys, item, func(value) []engine.EncryptionKey { return append(*keys, key) }, probe)
		}
	}
	// An empty list would quietly store payloads in the clear.
	if v.present() && len(items) == 0 {
		v.fail("needs at least one key; leave it out for no encryption")
	}
}

func (v value) secretBytes() []byte {
	return scalar(v, `32 random bytes in base64, as from "openssl rand -base64 32"`, func(text string) ([]byte, bool) {
		secret, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
		return secret, err == nil && len(secret) == 32
	})
}

// EncryptionKeyIDs returns the keys' ids. The first is the one that encrypts.
func (c *Config) EncryptionKeyIDs() []string {
	ids := make([]string, len(c.Engine.EncryptionKeys))
	for i, key := range c.Engine.EncryptionKeys {
		ids[i] = key.ID
	}
	return ids
}
