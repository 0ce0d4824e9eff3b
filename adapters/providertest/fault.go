package providertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// delivery is when a spoiled request reaches the provider.
type delivery int

const (
	never delivery = iota
	atOnce
	// later holds the request until the case delivers it.
	later
	// overtaken lets a call that is held or unfinished take effect first.
	overtaken
)

// fault is what happens to one request. The zero value is no fault.
type fault struct {
	name     string
	delivery delivery
	// answer writes what the adapter gets in place of the provider's answer.
	answer func(*exchange)
	// reused has the adapter make another call first, which leaves a connection open.
	reused bool
	// bare marks the 202 with no body, which is a clear answer from some providers.
	bare bool
}

// exchange is a spoiled request that is yet to be answered.
type exchange struct {
	w http.ResponseWriter
	r *http.Request
	// real is the provider's answer, if the request was delivered at once.
	real *answer
	// echo holds the secrets, as an error page that quotes its request does.
	echo string
	// stall makes the step's deadline pass, and waits for the adapter to hang up.
	stall func()
}

var (
	held        = fault{name: "held past the deadline", delivery: later, answer: stall}
	answerLost  = fault{name: "delivered, and connection closed", delivery: atOnce, answer: hangUp}
	serverError = fault{name: "delivered, and 500", delivery: atOnce, answer: jsonError(http.StatusInternalServerError)}
	callFirst   = fault{name: "overtaken by the payment", delivery: overtaken, answer: func(x *exchange) { x.real.write(x.w) }}

	// unclear has the answers that say nothing. Each comes once after the provider
	// has acted and once without, so any guess about it is wrong in one of the two.
	unclear = []fault{
		{name: "connection closed", answer: hangUp},
		{name: "reused connection closed", answer: hangUp, reused: true},
		{name: "302", answer: redirect(http.StatusFound)},
		{name: "307", answer: redirect(http.StatusTemporaryRedirect)},
		{name: "308", answer: redirect(http.StatusPermanentRedirect)},
		{name: "409", answer: jsonError(http.StatusConflict)},
		{name: "500", answer: jsonError(http.StatusInternalServerError)},
		{name: "502 with HTML", answer: page(http.StatusBadGateway)},
		{name: "504 with no body", answer: literal(http.StatusGatewayTimeout, "")},
		{name: "200 with HTML", answer: page(http.StatusOK)},
		{name: "200 with {}", answer: literal(http.StatusOK, "{}")},
		{name: "200 with null", answer: literal(http.StatusOK, "null")},
		{name: "202 with no body", answer: literal(http.StatusAccepted, ""), bare: true},
	}

	// lostAnswers come after the provider has acted.
	lostAnswers = slices.Concat([]fault{
		{name: "delivered, and no answer by the deadline", delivery: atOnce, answer: stall},
		{name: "delivered, and half an answer by the deadline", delivery: atOnce, answer: func(x *exchange) { half(x); stall(x) }},
		{name: "delivered, and the answer truncated", delivery: atOnce, answer: func(x *exchange) { half(x); hangUp(x) }},
		{name: "delivered, and the answer garbled", delivery: atOnce, answer: garble},
	}, each(unclear, atOnce, "delivered, and "))

	// lostRequests come without the provider having acted.
	lostRequests = append(each(unclear, never, "not delivered, and "), held)

	// refusals come only without, because a provider may document them as such.
	refusals = each([]fault{
		{name: "401", answer: jsonError(http.StatusUnauthorized)},
		{name: "429", answer: jsonError(http.StatusTooManyRequests)},
		{name: "503", answer: jsonError(http.StatusServiceUnavailable)},
		{name: "the 404 of a wrong URL", answer: page(http.StatusNotFound)},
	}, never, "not delivered, and ")
)

func each(faults []fault, when delivery, prefix string) []fault {
	faults = slices.Clone(faults)
	for i := range faults {
		faults[i].delivery, faults[i].name = when, prefix+faults[i].name
	}
	return faults
}

func hangUp(*exchange) { panic(http.ErrAbortHandler) }

func stall(x *exchange) {
	x.stall()
	hangUp(x)
}

// half promises more of the real answer than it sends.
func half(x *exchange) {
	x.real.writeHeader(x.w, max(len(x.real.body), 1))
	_, _ = x.w.Write(x.real.body[:len(x.real.body)/2])
	_ = http.NewResponseController(x.w).Flush()
}

// garble sends a complete answer whose second half is noise.
func garble(x *exchange) {
	garbled := *x.real
	garbled.body = slices.Concat(garbled.body[:len(garbled.body)/2], []byte("\x00\xff<"))
	garbled.write(x.w)
}

func redirect(status int) func(*exchange) {
	return func(x *exchange) {
		x.w.Header().Set("Location", movedPrefix+x.r.RequestURI)
		x.w.WriteHeader(status)
	}
}

func literal(status int, body string) func(*exchange) {
	return func(x *exchange) { made(status, "application/json", []byte(body)).write(x.w) }
}

func jsonError(status int) func(*exchange) {
	return func(x *exchange) {
		body, _ := json.Marshal(map[string]any{"error": map[string]string{"message": x.echo}}) // Strings always encode.
		made(status, "application/json", body).write(x.w)
	}
}

func page(status int) func(*exchange) {
	return func(x *exchange) {
		made(status, "text/html", fmt.Appendf(nil, "<html><p>%s</p></html>", x.echo)).write(x.w)
	}
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func made(status int, mediaType string, body []byte) *answer {
	return &answer{status, http.Header{"Content-Type": {mediaType}}, body}
}

func (a *answer) writeHeader(w http.ResponseWriter, length int) {
	for name, values := range a.header {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Length", strconv.Itoa(length))
	w.WriteHeader(a.status)
}

func (a *answer) write(w http.ResponseWriter) {
	a.writeHeader(w, len(a.body))
	_, _ = w.Write(a.body)
}
