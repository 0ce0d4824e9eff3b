package rest

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

var credentialHeader = regexp.MustCompile(`(?i)auth|key|token|secret|password|cookie`)

// minCredential keeps a short value from masking text that only happens to hold it.
const minCredential = 8

// credentials returns the secrets in the configured headers, as JSON may spell them.
func credentials(headers ...map[string]string) (spellings [][]byte) {
	for _, set := range headers {
		for name, value := range set {
			secret := value[strings.LastIndexByte(value, ' ')+1:] // Less a scheme such as Bearer.
			if len(secret) >= minCredential && credentialHeader.MatchString(name) {
				spellings = append(spellings, []byte(secret), []byte(strings.ReplaceAll(secret, "/", `\/`)))
			}
		}
	}
	return spellings
}

// masked keeps a credential that the provider echoes out of the stored result.
func (p *Provider) masked(out outcome) outcome {
	for _, secret := range p.credentials {
		if !bytes.Contains(out.Value, secret) {
			continue
		}
		// Digits that are part of a number are no echo.
		if value := bytes.ReplaceAll(out.Value, secret, []byte("[masked]")); json.Valid(value) {
			out.Value = value
		}
	}
	return out
}
