package rest_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// documentedAPI is an API as its provider documents it, written without regard to its preset.
//
// A reply is a status, a space and a body. In a body, $id, $name and $status stand
// for those of a payment, and $payment for all of it. A place in a request is
// "header:", "path:", "query:", "form:" or "body:", and then a name.
type documentedAPI struct {
	preset string
	// given is what a user adds to the preset.
	given rest.Config
	// demands has the patterns that places in a request must fit.
	demands map[string]string
	// token is the route of the OAuth2 token, and tokenDemands is as demands.
	token        string
	tokenDemands map[string]string

	// call is the route of the call. In request, $n differs for each payment.
	call, request, payment string
	// key is the place by which calls are de-duplicated, for window if that is stated.
	key    string
	window time.Duration
	// name is the place of what a lookup finds a payment by.
	name string

	// The statuses of a payment. One with first set is always answered in that status.
	first, succeeded, declined, pending, reversed string
	// The replies to a call. A duplicate gets its first reply again, and a decline
	// gets accepted, unless they have their own.
	accepted, duplicate, decline, rejection string
	// refusals has further replies to a call, with what each proves.
	refusals map[string]operation.Verdict

	// lookup and follow are routes, and asked is the place of the name in a lookup.
	lookup, asked, found, absent string
	follow, followed             string
	// event is the body of a webhook about a payment.
	event string
}

const mockToken = "issued-token-4d1e"

// mockAPI serves a documentedAPI. Its ledger counts by the order in which the test
// made requests, so it does not depend on the adapter's reference.
type mockAPI struct {
	documentedAPI
	t *testing.T

	mu       sync.Mutex
	payments []*mockPayment
	now      time.Duration
	// loseNext drops the connection in place of the answer to the next payment.
	loseNext bool
	// serial numbers the test's latest request, and fate is the status that it leads to.
	serial int
	fate   string
}

type mockPayment struct {
	serial                      int
	id, key, name, status, fate string
	made                        time.Duration
	firstReply                  string
}

const fateRejected = "(rejected)"

func (m *mockAPI) handler() http.Handler {
	mux := http.NewServeMux()
	for route, answer := range map[string]func(*incoming) string{
		m.call: m.serveCall, m.lookup: m.serveLookup, m.follow: m.serveFollow, m.token: m.serveToken,
	} {
		if route == "" {
			continue
		}
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			m.mu.Lock()
			defer m.mu.Unlock()
			writeReply(w, answer(&incoming{r, body}))
		})
	}
	return mux
}

func writeReply(w http.ResponseWriter, reply string) {
	var code int
	status, body, _ := strings.Cut(reply, " ")
	_, _ = fmt.Sscan(status, &code)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, body)
}

type incoming struct {
	*http.Request
	body []byte
}

func (r *incoming) at(place string) string {
	switch where, name, _ := strings.Cut(place, ":"); where {
	case "header":
		return r.Header.Get(name)
	case "path":
		return r.PathValue(name)
	case "query":
		return r.URL.Query().Get(name)
	case "form":
		form, _ := url.ParseQuery(string(r.body))
		return form.Get(name)
	case "body":
		if name == "" {
			return string(r.body)
		}
		var value any
		_ = json.Unmarshal(r.body, &value)
		for member := range strings.SplitSeq(name, ".") {
			object, _ := value.(map[string]any)
			value = object[member]
		}
		switch value.(type) {
		case string, float64:
			return fmt.Sprint(value)
		}
	}
	return ""
}

// check holds a request to the demands. Those on a query are for the lookup alone,
// and the others but that on the credentials are not for a GET.
func (m *mockAPI) check(r *incoming, demands map[string]string) {
	for place, pattern := range demands {
		onQuery := strings.HasPrefix(place, "query:")
		if onQuery && r.Pattern != m.lookup || !onQuery && place != authorization && r.Method == http.MethodGet {
			continue
		}
		if got := r.at(place); !regexp.MustCompile("^(?:" + pattern + ")$").MatchString(got) {
			m.t.Errorf("%s has %q at %s, and the provider demands %s", r.Pattern, got, place, pattern)
		}
	}
}

func (m *mockAPI) fill(text string, p *mockPayment) string {
	return strings.NewReplacer("$id", p.id, "$name", p.name, "$status", p.status).Replace(strings.ReplaceAll(text, "$payment", m.payment))
}

func (m *mockAPI) latest(fits func(*mockPayment) bool) *mockPayment {
	for i := len(m.payments) - 1; i >= 0; i-- {
		if fits(m.payments[i]) {
			return m.payments[i]
		}
	}
	return nil
}

func (m *mockAPI) serveToken(r *incoming) string {
	m.check(r, m.tokenDemands)
	return `200 {"access_token":"` + mockToken + `","token_type":"access_token","expires_in":3600}`
}

func (m *mockAPI) serveCall(r *incoming) string {
	m.check(r, m.demands)
	key := r.at(m.key)
	if earlier := m.latest(func(p *mockPayment) bool { return key != "" && p.key == key }); earlier != nil &&
		(m.window == 0 || m.now-earlier.made < m.window) {
		return cmp.Or(m.fill(m.duplicate, earlier), earlier.firstReply)
	}
	if m.fate == fateRejected {
		return m.rejection
	}
	p := &mockPayment{
		serial: m.serial, id: fmt.Sprint(1000 + len(m.payments)), key: key, name: r.at(m.name),
		status: cmp.Or(m.first, m.fate), fate: m.fate, made: m.now,
	}
	m.payments = append(m.payments, p)
	p.firstReply = m.fill(m.accepted, p)
	if p.status == m.declined && m.decline != "" {
		p.firstReply = m.fill(m.decline, p)
	}
	if m.loseNext {
		m.loseNext = false
		panic(http.ErrAbortHandler)
	}
	return p.firstReply
}

func (m *mockAPI) serveLookup(r *incoming) string {
	m.check(r, m.demands)
	name := r.at(m.asked)
	if p := m.latest(func(p *mockPayment) bool { return name != "" && p.name == name }); p != nil {
		return m.fill(m.found, p)
	}
	return m.absent
}

func (m *mockAPI) serveFollow(r *incoming) string {
	m.check(r, m.demands)
	if p := m.latest(func(p *mockPayment) bool { return strings.TrimSuffix(r.PathValue("id"), ".json") == p.id }); p != nil {
		return m.fill(cmp.Or(m.followed, "200 $payment"), p)
	}
	return "404 {}"
}

type jsonAttempt = engine.Attempt[json.RawMessage]

// leadsTo returns a maker of requests with this fate, or nil if the API has no such status.
func (m *mockAPI) leadsTo(fate string) func() (json.RawMessage, error) {
	if fate == "" {
		return nil
	}
	return func() (json.RawMessage, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.serial, m.fate = m.serial+1, fate
		return json.RawMessage(strings.ReplaceAll(m.request, "$n", fmt.Sprint(m.serial))), nil
	}
}

// each runs on the payments that the latest request has made.
func (m *mockAPI) each(visit func(*mockPayment)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.payments {
		if p.serial == m.serial {
			visit(p)
		}
	}
}

func (m *mockAPI) movements(jsonAttempt) (n int, _ error) {
	m.each(func(p *mockPayment) {
		if p.status == m.succeeded {
			n++
		}
	})
	return n, nil
}

func (m *mockAPI) finish(jsonAttempt) error {
	m.each(func(p *mockPayment) { p.status = p.fate })
	return nil
}

func (m *mockAPI) reverse(jsonAttempt) error {
	m.each(func(p *mockPayment) { p.status = m.reversed })
	return nil
}

func (m *mockAPI) advance(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now += d
}
