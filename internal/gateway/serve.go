package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// ServeConfig is a server's settings. The zero value serves plain HTTP.
type ServeConfig struct {
	// CertFile and KeyFile are PEM files. They turn TLS on, and are read once.
	CertFile, KeyFile string
	// Logger gets the failures of connections. The default is slog.Default().
	Logger *slog.Logger

	timeouts timeouts
}

// timeouts are how long a client may take: to send the header, to send the whole
// request, to read the answer, and to start its next request.
type timeouts struct{ header, request, write, idle time.Duration }

// The idle timeout is longer than the minute after which load balancers commonly
// drop a connection, so that they never send on one that is being closed.
var defaultTimeouts = timeouts{header: 10 * time.Second, request: 30 * time.Second, write: 30 * time.Second, idle: 2 * time.Minute}

const maxHeaderBytes = 32 << 10

// Validate reports why the certificate cannot be used. It reads the files.
func (c ServeConfig) Validate() error {
	_, err := c.tlsConfig()
	return err
}

func (c ServeConfig) tlsConfig() (*tls.Config, error) {
	if c.CertFile == "" && c.KeyFile == "" {
		return nil, nil
	}
	if c.CertFile == "" || c.KeyFile == "" {
		return nil, errors.New("TLS needs both a certificate file and a key file")
	}
	certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("loading the TLS certificate: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}, nil
}

// serving is what a gateway's requests know of the server that they run on.
type serving struct {
	stopping     context.Context
	writeTimeout time.Duration
	// calls are those that go on after their request has been answered.
	calls sync.WaitGroup
}

type servingKey struct{}

func servingOf(ctx context.Context) *serving {
	if s, ok := ctx.Value(servingKey{}).(*serving); ok {
		return s
	}
	return &serving{stopping: context.Background()}
}

// Serve answers HTTP/1.1 on listener until ctx ends. Then it stops accepting, ends
// a gateway's waits with their current answers, and returns nil once every request
// has been answered and every call recorded. The kinds' timeouts bound how long
// that takes. Close the engine after it.
//
// It always closes listener. A handler other than a gateway has a minute from the
// request's header to write its answer.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, config ServeConfig) error {
	defer listener.Close()
	secure, err := config.tlsConfig()
	if err != nil {
		return err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	limits := cmp.Or(config.timeouts, defaultTimeouts)
	s := &serving{stopping: ctx, writeTimeout: limits.write}
	base := context.WithValue(context.WithoutCancel(ctx), servingKey{}, s)
	server := &http.Server{
		Handler:     handler,
		BaseContext: func(net.Listener) context.Context { return base },
		ErrorLog:    slog.NewLogLogger(cmp.Or(config.Logger, slog.Default()).Handler(), slog.LevelWarn),

		ReadHeaderTimeout: limits.header,
		ReadTimeout:       limits.request, // net/http lifts it once the body has been read.
		WriteTimeout:      limits.request + limits.write,
		IdleTimeout:       limits.idle,
		MaxHeaderBytes:    maxHeaderBytes,

		DisableGeneralOptionsHandler: true,
	}

	drained := make(chan struct{})
	context.AfterFunc(ctx, func() {
		defer close(drained)
		_ = server.Shutdown(base) // It fails only to close a listener that has failed already.
		s.calls.Wait()
	})
	err = server.Serve(listener)
	stop()
	<-drained
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("accepting connections: %w", err)
}
