package gateway

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sekali-go/sekali/internal/httpapi"
)

// parseQuery refuses a parameter that is unknown, repeated or empty: a misspelt
// "exclusive" must not leave a subject unguarded.
func parseQuery(r *http.Request, known ...string) (url.Values, *httpapi.Problem) {
	if r.URL.RawQuery == "" {
		return nil, nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, httpapi.InvalidRequest.With("The query is malformed. Percent-encode its values.")
	}
	for name, values := range query {
		if !slices.Contains(known, name) {
			return nil, httpapi.InvalidRequest.With(fmt.Sprintf("There is no query parameter %.40q here, only %q.", name, known))
		}
		if len(values) > 1 || values[0] == "" {
			return nil, httpapi.InvalidRequest.With(fmt.Sprintf("The query parameter %q needs exactly one value.", name))
		}
	}
	return query, nil
}

func checkMediaType(header http.Header) *httpapi.Problem {
	mediaType, params, err := mime.ParseMediaType(header.Get("Content-Type"))
	if charset := params["charset"]; err != nil || mediaType != "application/json" || charset != "" && !strings.EqualFold(charset, "utf-8") {
		return httpapi.WrongMediaType.With("Send UTF-8 with Content-Type: application/json.")
	}
	if coding := header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return httpapi.WrongMediaType.With("Send the body with no Content-Encoding.")
	}
	return nil
}

// maxWait is what a longer wait is cut to.
const maxWait = 60 * time.Second

// preferences is the Prefer header of RFC 7240.
type preferences struct {
	async, waits bool
	wait         time.Duration
}

// listElement matches up to the next comma that is not in a quoted string.
var listElement = regexp.MustCompile(`(?:[^,"]|"(?:[^"\\]|\\.)*")+`)

// parsePreferences ignores what it cannot use, and all but the first wait, as the
// RFC requires.
func parsePreferences(header http.Header) (p preferences) {
	for _, element := range listElement.FindAllString(strings.Join(header.Values("Prefer"), ","), -1) {
		element, _, _ = strings.Cut(element, ";")
		name, value, _ := strings.Cut(element, "=")
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "respond-async":
			p.async = true
		case "wait":
			seconds, err := strconv.ParseUint(strings.Trim(value, " \t\""), 10, 16)
			if !p.waits && !errors.Is(err, strconv.ErrSyntax) { // One that is out of range is the largest.
				p.waits, p.wait = true, min(time.Duration(seconds)*time.Second, maxWait)
			}
		}
	}
	return p
}

// report says which preferences were applied to an answer.
func (p preferences) report(header http.Header, status int) {
	var applied []string
	if p.async && status == http.StatusAccepted {
		applied = append(applied, "respond-async")
	}
	if p.waits {
		applied = append(applied, fmt.Sprintf("wait=%d", p.wait/time.Second))
	}
	if applied != nil {
		header.Set("Preference-Applied", strings.Join(applied, ", "))
	}
}
