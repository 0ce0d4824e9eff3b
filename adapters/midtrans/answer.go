package midtrans

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const maxAnswerBytes = 1 << 20

// anyText keeps a name in Latin-1, or half an emoji, from voiding the JSON around it.
var anyText = jsontext.AllowInvalidUTF8(true)

// answer is what came of one request. If it has no flaw, it is Midtrans's own
// JSON, and not a server error.
type answer struct {
	// httpStatus is zero if nothing came back.
	httpStatus int
	// code is the body's status_code, which need not be the HTTP status.
	code int
	// status is the body's transaction_status, in lower case.
	status     string
	body       []byte
	retryAfter time.Duration
	// date is the time on Midtrans's clock.
	date time.Time
	flaw error
}

func notSent(why error) answer { return answer{flaw: fmt.Errorf("%w: %w", sendonce.ErrNotSent, why)} }

// fromCore reads the answer as one of the Core API, whose result is in the body.
func (a answer) fromCore() answer {
	if a.flaw != nil {
		return a
	}
	var envelope struct {
		StatusCode int    `json:"status_code,string"`
		Status     string `json:"transaction_status"`
	}
	if json.Unmarshal(a.body, &envelope, anyText) != nil || envelope.StatusCode < 100 || envelope.StatusCode > 999 {
		a.flaw = errors.New("the answer is not JSON with a status_code")
		return a
	}
	a.code, a.status = envelope.StatusCode, strings.ToLower(envelope.Status)
	if a.code == http.StatusTooManyRequests {
		a.retryAfter = max(a.retryAfter, time.Second)
	}
	for _, class := range []int{a.httpStatus / 100, a.code / 100} {
		if class != 2 && class != 4 {
			a.flaw = errors.New("a server error or a redirect")
		}
	}
	return a
}

// decode fills v, or gives the answer a flaw.
func (a *answer) decode(v any) {
	if a.flaw == nil && json.Unmarshal(a.body, v, anyText) != nil {
		a.flaw = errors.New("the answer is not the JSON that was expected")
	}
}

// mentions reports whether one of the answer's messages has one of the phrases. It
// is for the few refusals that Midtrans tells apart by their wording alone.
func (a answer) mentions(phrases ...string) bool {
	var messages struct {
		Status     string   `json:"status_message"`
		Validation []string `json:"validation_messages"`
		Snap       []string `json:"error_messages"`
	}
	a.decode(&messages)
	text := strings.ToLower(fmt.Sprint(messages))
	return a.flaw == nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// refuses reports whether Midtrans answered with one of the error codes, and no
// transaction. Such a code comes under its own HTTP status or a general one; any
// other casts doubt on it.
func (a answer) refuses(codes ...int) bool {
	return a.flaw == nil && a.status == "" && slices.Contains(codes, a.code) &&
		slices.Contains([]int{a.code, http.StatusOK, http.StatusBadRequest}, a.httpStatus)
}

// says returns an outcome whose reason has only codes and our own words, because
// Midtrans's messages can quote the request.
func says[Res any](a answer, verdict operation.Verdict, why string) engine.Outcome[Res] {
	if a.flaw != nil {
		why = a.flaw.Error()
	}
	reason := "no answer"
	if a.httpStatus != 0 {
		reason = "HTTP " + strconv.Itoa(a.httpStatus)
	}
	if a.code != 0 {
		reason += ", status_code " + strconv.Itoa(a.code)
	}
	if a.neverLeft() {
		reason = why
	} else if why != "" {
		reason += ": " + why
	}
	return engine.Outcome[Res]{
		Verdict: verdict, Reason: reason, RetryAfter: a.retryAfter, HTTPStatus: a.effectiveStatus(),
		KeepReference: verdict == operation.NoEffect && a.neverLeft(),
	}
}

// refusal is [says] for a call that was refused with a code alone. Midtrans may have
// refused it because of an earlier one under the reference, so a lookup decides first.
func refusal[Res any](a answer, verdict operation.Verdict, why string) engine.Outcome[Res] {
	out := says[Res](a, verdict, why)
	out.StatusOnly = true
	if verdict == operation.Rejected {
		a.decode(&out.Value)
	}
	return out
}

// effectiveStatus is the HTTP status that the answer stands for, since an error's
// code can come under a general one.
func (a answer) effectiveStatus() int {
	switch {
	case a.code >= 600:
		return http.StatusInternalServerError
	case a.code >= 500, a.code >= 400 && a.refuses(a.code):
		return a.code
	}
	return a.httpStatus
}

func (a answer) neverLeft() bool { return errors.Is(a.flaw, sendonce.ErrNotSent) }

var wholeRupiah = regexp.MustCompile(`^([0-9]+)(?:\.0+)?$`)

// rupiah reads an amount such as "10000.00". It is zero for all but whole rupiah.
func rupiah(amount string) int64 {
	parts := wholeRupiah.FindStringSubmatch(amount)
	if parts == nil {
		return 0
	}
	n, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil {
		return 0
	}
	return n
}

var jakarta = time.FixedZone("WIB", 7*60*60)

// timeOf reads one of Midtrans's times. It reports false for any other text.
func timeOf(text string) (time.Time, bool) {
	t, err := time.ParseInLocation(time.DateTime, text, jakarta)
	return t, err == nil
}
