package rules

import op "github.com/sekali-go/sekali/operation"

// What the HTTP status of an answer says, whatever the provider.

// turnedAway reports a bad credential or too many requests.
func turnedAway(status int) bool { return status == 401 || status == 429 }

// refusedUnread reports a status that is given before a request is read, and so
// cannot mean "duplicate reference".
func refusedUnread(status int) bool { return turnedAway(status) || status == 503 }

// KeepsReference reports a status under which a provider may refuse any number of
// attempts in a row, and so does not use up a reference each time.
func KeepsReference(status int) bool { return refusedUnread(status) || status == 403 }

// failedInside reports the provider's own failure, as against that of a gateway
// before it, which is only a lost answer.
func failedInside(status int) bool { return status >= 500 && (status < 502 || status > 504) }

// aboutRequest reports a status that blames the request, with the provider well.
func aboutRequest(status int) bool {
	return status >= 400 && status < 500 && status != 403 && !turnedAway(status)
}

// Health is what a call says of its provider.
type Health uint8

// The sorts of health. Only Unhealthy opens a breaker, and only Healthy closes one.
const (
	Healthy Health = iota
	BadRequest
	TooFast // The provider asks for fewer calls.
	Unhealthy
)

// Health returns what a call's finding says of the provider. One client's bad
// requests must not open the breaker for all.
func (f Finding) Health() Health {
	switch v := admit(f.Source, f.Verdict); {
	case v == op.Rejected, (v == op.Unknown || v == op.NoEffect) && aboutRequest(f.HTTPStatus):
		return BadRequest
	case (v == op.Unknown || v == op.NoEffect) && f.HTTPStatus == 429:
		return TooFast
	case v == op.Unknown, v == op.NoEffect:
		return Unhealthy
	}
	return Healthy
}

// Unanswered reports whether a lookup failed, as against being answered in a way
// that says nothing.
func (f Finding) Unanswered() bool {
	if f.HTTPStatus == 0 {
		return f.Failed
	}
	return f.Verdict == op.Unknown && f.HTTPStatus >= 400 && !aboutRequest(f.HTTPStatus)
}
