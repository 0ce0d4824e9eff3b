package postgres_test

import (
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// proxy stands on loopback between a store and the test server.
type proxy struct {
	url string
	// Connections that were made before the latest call of silence pass nothing.
	silences atomic.Int64
}

func (p *proxy) silence() { p.silences.Add(1) }

// newProxy sends each of the server's messages through pass, which may be nil. If
// that returns nil, the connection is cut.
func newProxy(t *testing.T, source string, pass func(kind byte, body []byte) []byte) *proxy {
	t.Helper()
	config, err := pgconn.ParseConfig(source)
	must(t, err)
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	u, err := url.Parse(source)
	must(t, err)
	query := u.Query()
	query.Del("host")
	query.Del("port")
	u.Host, u.RawQuery = listener.Addr().String(), query.Encode()
	p := &proxy{url: with(t, u.String(), "sslmode", "disable")}

	var group sync.WaitGroup
	t.Cleanup(func() { listener.Close(); group.Wait() })
	group.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() {
				defer client.Close()
				if server, err := net.Dial(network, address); err == nil {
					p.relay(client, server, pass)
				}
			})
		}
	})
	return p
}

func (p *proxy) relay(client, server net.Conn, pass func(byte, []byte) []byte) {
	born := p.silences.Load()
	silent := func() bool { return p.silences.Load() != born }
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer server.Close()
		for buf := make([]byte, 1<<16); ; {
			n, err := client.Read(buf)
			if err != nil {
				return
			}
			if !silent() {
				_, _ = server.Write(buf[:n])
			}
		}
	}()
	for head := make([]byte, 5); ; {
		if _, err := io.ReadFull(server, head); err != nil {
			break
		}
		body := make([]byte, binary.BigEndian.Uint32(head[1:])-4)
		if _, err := io.ReadFull(server, body); err != nil {
			break
		}
		if pass != nil {
			if body = pass(head[0], body); body == nil {
				break
			}
		}
		if !silent() {
			_, _ = client.Write(append(binary.BigEndian.AppendUint32(head[:1:1], uint32(len(body)+4)), body...))
		}
	}
	if !silent() {
		client.Close()
	}
	<-done
}
