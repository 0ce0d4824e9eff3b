package demo

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
)

// provider is the fake on loopback. Each side has its own, with the same seed, so
// the same orders lose their answers.
type provider struct {
	*restfake.Provider
	url    string
	server *http.Server
	// charged is closed once fatalOrder is charged. The answer waits for release.
	charged chan struct{}
	release func()
	// overrides has, by path, the handlers that answer in the fake's place.
	overrides sync.Map
}

func startProvider() (*provider, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	charged, released := make(chan struct{}), make(chan struct{})
	withhold := sync.OnceFunc(func() {
		close(charged)
		<-released
	})
	fake := restfake.New(restfake.Config{
		Seed:       1,
		CallFaults: map[restfake.Fault]float64{restfake.DropAnswer: 1.0 / loseOneIn},
		Latency:    2 * time.Millisecond,
		AfterCharge: func(entry restfake.Entry) {
			if bytes.Equal(entry.Body, fatalOrder.request()) {
				withhold()
			}
		},
	})
	p := &provider{
		Provider: fake,
		url:      "http://" + listener.Addr().String(),
		charged:  charged,
		release:  sync.OnceFunc(func() { close(released) }),
	}
	p.server = &http.Server{Handler: p, ReadHeaderTimeout: timeLimit}
	go p.server.Serve(listener) //nolint:errcheck // It ends at close; a worker reports any earlier end.
	return p, nil
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	override, _ := p.overrides.Load(r.URL.Path)
	if handler, ok := override.(http.HandlerFunc); ok {
		handler(w, r)
		return
	}
	p.Provider.ServeHTTP(w, r)
}

// answerLookups gives every lookup of a reference one answer, until undo is called.
func (p *provider) answerLookups(reference string, status int, body string) (undo func()) {
	path := "/charges/" + reference
	p.overrides.Store(path, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	return func() { p.overrides.Delete(path) }
}

func (p *provider) close() {
	p.release()
	_ = p.server.Close()
}
