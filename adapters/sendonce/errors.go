package sendonce

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
)

var (
	// ErrNotSent means that no byte of the request left, and that none will.
	// After any other error, the request may have arrived.
	ErrNotSent = errors.New("the request was not sent")
	// ErrTooLarge means that an answer is over the limit given to [ReadBody].
	ErrTooLarge = errors.New("the answer is too large")
)

// maybeSent keeps another request's ErrNotSent from passing for this one's.
// net/http returns the cause of a cancelled context, and in an errgroup that
// cause is a sibling's error.
func maybeSent(err error) error {
	if errors.Is(err, ErrNotSent) {
		return context.Canceled
	}
	return err
}

// Scrub returns an error that matches all that err matches, and whose text is
// safe to store and log. The text of a client's error holds the URL, and can hold
// bytes of the answer. Scrub(nil) is nil.
func Scrub(err error) error {
	if err == nil {
		return nil
	}
	return scrubbed{err}
}

type scrubbed struct{ err error }

func (s scrubbed) Unwrap() error { return s.err }

func (s scrubbed) Error() string {
	if errors.Is(s.err, ErrNotSent) {
		return ErrNotSent.Error() + ": " + describe(s.err)
	}
	return describe(s.err)
}

func describe(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host name did not resolve"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the server's certificate is not trusted for this host"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the server does not speak TLS"
	}
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), timedOut(err):
		return "timed out"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the connection was refused"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "the connection was closed"
	case op != nil && op.Op == "remote error":
		return "the server refused the TLS connection"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "the HTTP exchange failed"
}

// timedOut looks at every layer, because a url.Error asks only the one below it.
func timedOut(err error) bool {
	if t, ok := err.(interface{ Timeout() bool }); ok && t.Timeout() {
		return true
	}
	err = errors.Unwrap(err)
	return err != nil && timedOut(err)
}

// notSent wraps the reason why a request never left.
type notSent struct{ err error }

func (n notSent) Error() string        { return ErrNotSent.Error() + ": " + n.err.Error() }
func (n notSent) Is(target error) bool { return target == ErrNotSent }
func (n notSent) Unwrap() error        { return n.err }
