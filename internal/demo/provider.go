package demo

import (
	"bytes"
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
		server:   &http.Server{Handler: fake, ReadHeaderTimeout: patience},
		charged:  charged,
		release:  sync.OnceFunc(func() { close(released) }),
	}
	go p.server.Serve(listener) //nolint:errcheck // It ends at close; a worker reports any earlier end.
	return p, nil
}

func (p *provider) close() {
	p.release()
	_ = p.server.Close()
}
