//go:build linux

package main

import (
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

// The faults of the wire, which meet any request.
const (
	lostRequest = "lost request"
	lateRequest = "late request"
	heldRequest = "request held back by a script"
	lostAnswer  = "lost answer"
	lateAnswer  = "late answer"
	cutAnswer   = "garbled answer: cut short"
	notJSON     = "garbled answer: not JSON"
)

// The faults of a provider, which meet only calls.
const (
	errorBefore = "500 before charging"
	errorAfter  = "500 after charging"
	rateLimit   = "429"
	// badToken meets only REST calls, whose kinds do not list it.
	badToken = "401"
)

// What is counted without being dealt.
const (
	laggingLookup = "lagging lookup"
	otherFault    = "lookup, prepare or cancel that met one of these"
)

// nativeFaults are those that the fakes make themselves.
var nativeFaults = map[string]struct {
	name   string
	status int
}{
	errorBefore: {"error-before", http.StatusInternalServerError},
	errorAfter:  {"error-after", http.StatusInternalServerError},
	rateLimit:   {"rate-limit", http.StatusTooManyRequests},
}

// deck deals faults in a shuffled order, so that each comes in every round.
type deck struct {
	random *rand.Rand
	cards  []string
	dealt  int
}

func newDeck(random *rand.Rand, faults map[string]int) *deck {
	d := &deck{random: random}
	for _, fault := range slices.Sorted(maps.Keys(faults)) {
		d.cards = append(d.cards, slices.Repeat([]string{fault}, faults[fault])...)
	}
	d.cards = append(d.cards, make([]string, 200-len(d.cards))...)
	return d
}

func (d *deck) deal() string {
	if d.dealt%len(d.cards) == 0 {
		d.random.Shuffle(len(d.cards), func(i, j int) { d.cards[i], d.cards[j] = d.cards[j], d.cards[i] })
	}
	d.dealt++
	return d.cards[(d.dealt-1)%len(d.cards)]
}

// faultFor follows the payment's script, if it has one, and otherwise deals from the deck.
func (t *tap) faultFor(c charge) string {
	t.arrived[c.amount]++
	switch script, n := t.payments[c.amount].Script, t.arrived[c.amount]; {
	case t.healed:
		return ""
	case script == "":
	case n == 1 && script == plan.WindowEnds:
		return lostAnswer
	case n == 1 && script == plan.CallLost:
		return lostRequest
	case n == 1:
		return heldRequest
	case n == 2 && script == plan.RepeatRefused:
		return badToken
	default:
		return ""
	}
	fault := t.calls.deal()
	if fault == "" && c.sender.Request != nil {
		fault = t.tokens.deal()
	}
	if fault != "" {
		t.faults[fault]++
	}
	return fault
}
