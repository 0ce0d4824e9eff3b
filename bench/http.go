package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// A client's token is this and its scope.
const tokenPrefix = "bench-token-of-the-client-"

func scopeOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "+tokenPrefix)
}

// handler is an application's endpoint, which takes and gives JSON.
type handler func(*http.Request, payment) (result, error)

func (pay handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := payment{scope: scopeOf(r), key: r.Header.Get("Idempotency-Key")}
	if json.NewDecoder(r.Body).Decode(&p.request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	switch res, err := pay(r, p); {
	case errors.Is(err, errFailed):
		w.WriteHeader(http.StatusPaymentRequired)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(res) // The client has left.
	}
}

// server serves until its context ends.
type server func(context.Context, net.Listener) error

func plainServer(handler http.Handler) server {
	return func(ctx context.Context, listener net.Listener) error {
		s := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
		context.AfterFunc(ctx, func() { _ = s.Close() })
		return s.Serve(listener)
	}
}

// listen starts a server on loopback, until the database is closed.
func (d *database) listen(ctx context.Context, serve server) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	d.background(ctx, func(ctx context.Context) { _ = serve(ctx, listener) }) // Its clients report a failure.
	return listener.Addr().String(), nil
}

// connect starts a server and opens a connection for each caller.
func (t *trial) connect(ctx context.Context, paid string, serve server) (target, error) {
	address, err := t.listen(ctx, serve)
	if err != nil {
		return target{}, err
	}
	idle := make(chan *bufio.ReadWriter, t.Callers)
	for range t.Callers {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return target{}, err
		}
		t.onClose(conn.Close)
		idle <- bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))
	}
	return target{paid: paid, do: func(_ context.Context, p payment) error {
		conn := <-idle
		defer func() { idle <- conn }()
		return post(conn, p)
	}}, nil
}

// post is a bare client. An http.Client would take much of the CPU from the server
// that is being measured.
func post(conn *bufio.ReadWriter, p payment) error {
	body, _ := json.Marshal(p.request) // Strings and integers always encode.
	fmt.Fprintf(conn, "POST /v1/charge HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s%s\r\nIdempotency-Key: %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", tokenPrefix, p.scope, p.key, len(body), body)
	if err := conn.Flush(); err != nil {
		return err
	}
	response, err := http.ReadResponse(conn.Reader, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return &statusError{response.StatusCode, string(reason)}
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

type statusError struct {
	status int
	reason string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the server answered %d: %s", e.status, e.reason)
}
