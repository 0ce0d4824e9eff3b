package middleware

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/sekali-go/sekali/internal/fingerprint"
	"github.com/sekali-go/sekali/operation"
)

// request is what is stored of a request. A query and a body can hold secrets,
// so they are only hashed.
type request struct {
	Method string `json:"method"`
	// Path is for an operator to read.
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

func describe(r *http.Request, body []byte, ignore []string) request {
	// RequestURI is the target before any prefix was stripped from it.
	target := cmp.Or(r.RequestURI, r.URL.RequestURI())
	path, _, _ := strings.Cut(target, "?")

	contentType := r.Header.Get("Content-Type")
	mediaType, params, err := mime.ParseMediaType(contentType)
	content, form := []byte(nil), "bytes"
	switch {
	case err != nil:
	case mediaType == "application/json" || strings.HasSuffix(mediaType, "+json"):
		if fingerprint, err := fingerprint.New("", body, ignore); err == nil {
			content, form = fingerprint[:], "json"
		}
		contentType = mime.FormatMediaType(mediaType, params)
	case strings.HasPrefix(mediaType, "multipart/"):
		if parts, err := digestParts(body, params["boundary"]); err == nil {
			content, form = parts, "parts"
			delete(params, "boundary")
		}
		fallthrough
	default:
		contentType = mime.FormatMediaType(mediaType, params)
	}
	// A body that cannot be read in one certain way counts byte for byte, and the
	// handler says what is wrong with it.
	if content == nil {
		content = body
	}

	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %s\n", target, contentType, r.Header.Values("Content-Encoding"), form)
	hash.Write(content)
	return request{Method: r.Method, Path: operation.Printable(path), Digest: hex.EncodeToString(hash.Sum(nil))}
}

// digestParts hashes each part's headers and bytes, whatever the boundary.
func digestParts(body []byte, boundary string) ([]byte, error) {
	all, one := sha256.New(), sha256.New()
	buffer := make([]byte, 4096)
	for parts := multipart.NewReader(bytes.NewReader(body), boundary); ; {
		part, err := parts.NextRawPart()
		if err == io.EOF { // A wrapped EOF is a body that was cut off.
			return all.Sum(nil), nil
		} else if err != nil {
			return nil, err
		}
		one.Reset()
		if _, err := io.CopyBuffer(one, part, buffer); err != nil {
			return nil, err
		}
		fmt.Fprintf(all, "%q %x\n", part.Header, one.Sum(nil)) // A map prints in the order of its keys.
	}
}
