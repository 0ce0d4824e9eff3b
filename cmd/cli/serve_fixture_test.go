//go:build unix

package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"
)

// server is the built binary, serving.
type server struct {
	*command
	process *os.Process
	url     string
	client  *http.Client
	token   string
}

func (f *fixture) startServer() *server {
	f.Helper()
	c, process := f.spawn("serve")
	f.Cleanup(func() { <-c.done })
	c.logs(`"listening"`)
	_, line, _ := strings.Cut(c.stderr.String(), `"address":"`)
	address, _, _ := strings.Cut(line, `"`)
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	f.Cleanup(transport.CloseIdleConnections)
	return &server{command: c, process: process, url: "http://" + address, client: &http.Client{Transport: transport}, token: "shop-token"}
}

// stop requires a clean exit, and a log of JSON with no secret in it.
func (s *server) stop() {
	s.f.Helper()
	s.client.CloseIdleConnections()
	s.f.signal(s.process, syscall.SIGTERM)
	s.exits(exitOK)
	for line := range strings.Lines(s.stderr.String()) {
		decode[struct{ Msg string }](s.f, line)
		for _, secret := range []string{"-token", "whsec_", "sk_test", "_secret_"} {
			if strings.Contains(line, secret) {
				s.f.Errorf("a secret is in the log: %s", line)
			}
		}
	}
}

func (s *server) as(token string) *server {
	other := *s
	other.token = token
	return &other
}

type answer struct {
	f      *fixture
	status int
	header http.Header
	body   string
}

// try sends a request. The headers are names and values in turn.
func (s *server) try(method, path, body string, headers ...string) (answer, error) {
	req, err := http.NewRequestWithContext(s.f.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("Authorization", "Bearer "+s.token)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := s.client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	return answer{s.f, res.StatusCode, res.Header, string(text)}, err
}

func (s *server) send(status int, method, path, body string, headers ...string) answer {
	s.f.Helper()
	a, err := s.try(method, path, body, headers...)
	if err != nil || a.status != status {
		s.f.Fatalf("%s %s: %d %s %v, want %d; the log:\n%s", method, path, a.status, a.body, err, status, s.command)
	}
	return a
}

func (s *server) post(status int, kind, key, body string, headers ...string) answer {
	s.f.Helper()
	return s.send(status, http.MethodPost, "/v1/"+kind, body, append(headers, "Idempotency-Key", key)...)
}

func (s *server) get(status int, path string) answer {
	s.f.Helper()
	return s.send(status, http.MethodGet, path, "")
}

// await asks for an operation until its document has text. A GET makes no lookup.
func (s *server) await(key, text string) {
	s.f.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if a := s.get(http.StatusOK, "/v1/operations?key="+key); strings.Contains(a.body, text) || time.Now().After(giveUp) {
			a.has(text)
			return
		}
	}
}

// webhook passes a fake's events on to the server.
func (s *server) webhook(kind string) http.Handler {
	return &httputil.ReverseProxy{Transport: s.client.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL, _ = url.Parse(s.url + "/webhooks/" + kind)
	}}
}

func (a answer) op() op { a.f.Helper(); return decode[op](a.f, a.body) }

func (a answer) has(text string) answer {
	a.f.Helper()
	if !strings.Contains(a.body, text) {
		a.f.Fatalf("the answer lacks %s: %s", text, a.body)
	}
	return a
}

// charge is the body of a request. simulate is "declined" or "pending".
func charge(amount int, simulate ...string) string {
	if simulate != nil {
		return fmt.Sprintf(`{"amount":%d,"simulate":%q}`, amount, simulate[0])
	}
	return fmt.Sprintf(`{"amount":%d,"card":%q}`, amount, cardNumber)
}
