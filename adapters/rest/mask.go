package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

var credentialHeader = regexp.MustCompile(`(?i)auth|key|token|secret|password|cookie`)

// minCredential keeps a short value from masking text that only happens to hold it.
const minCredential = 8

// secrets returns the config's credentials, as JSON may spell them.
func (c Config) secrets() (all [][]byte) {
	// An API key is often the user, with no password. Otherwise the user is a name.
	for _, secret := range []string{cmp.Or(c.Auth.Basic.Password, c.Auth.Basic.User), c.Auth.OAuth2.ClientSecret, c.Webhook.Secret} {
		all = append(all, spellings(secret)...)
	}
	for _, headers := range []map[string]string{c.Headers, c.Call.Headers, c.Lookup.Headers, c.Follow.Headers} {
		for name, value := range headers {
			if credentialHeader.MatchString(name) {
				all = append(all, spellings(value)...)
			}
		}
	}
	return all
}

func spellings(credential string) [][]byte {
	secret := credential[strings.LastIndexByte(credential, ' ')+1:] // Less a scheme such as Bearer.
	if len(secret) < minCredential {
		return nil
	}
	return [][]byte{[]byte(secret), []byte(strings.ReplaceAll(secret, "/", `\/`))}
}

// mask keeps a credential that the provider echoes out of the stored result.
func mask(result []byte, secrets [][]byte) []byte {
	for _, secret := range secrets {
		if !bytes.Contains(result, secret) {
			continue
		}
		// Digits that are part of a number are no echo.
		if masked := bytes.ReplaceAll(result, secret, []byte("[masked]")); json.Valid(masked) {
			result = masked
		}
	}
	return result
}
