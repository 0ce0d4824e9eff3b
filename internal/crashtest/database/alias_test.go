//go:build linux

package database_test

import (
	"io"
	"net"
	"sync/atomic"

	"github.com/sekali-go/sekali/internal/crashtest/cluster"
)

// alias is an address that can be moved to another server, as a DNS name is.
// Connections stay with the server that they were made to.
type alias struct {
	url    string
	server atomic.Pointer[cluster.Cluster]
}

func (f *fixture) alias(server *cluster.Cluster) *alias {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.Cleanup(func() { _ = listener.Close() })
	a := &alias{url: server.URLAt(listener.Addr().String())}
	a.server.Store(server)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, a.server.Load().Addr())
		}
	}()
	return a
}

func relay(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
