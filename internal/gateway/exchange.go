package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/sekali-go/sekali/internal/fair"
	"github.com/sekali-go/sekali/internal/httpapi"
	"github.com/sekali-go/sekali/operation"
)

// exchange is one request while it is answered.
type exchange struct {
	w http.ResponseWriter
	r *http.Request
	// ctx never ends, so a client's leaving aborts nothing. It also keeps the
	// engine's work on this goroutine, which saves a stack for each request.
	ctx     context.Context
	serving *serving

	// What is known so far, for the log.
	client *client
	kind   string
	id     operation.ID

	// owner is whose share the request takes. Only a post has a kind in it.
	owner       fair.Owner
	reservation reservation
	reply       fair.Grant
	// calling is set if the call may outlast the answer, and is closed when it ends.
	calling chan struct{}
}

// reply is an answer that has yet to be written: a problem, or a status and a body.
type reply struct {
	problem   *httpapi.Problem
	status    int
	mediaType string
	body      []byte
	// written marks a webhook's answer, which its handler has sent.
	written bool
	// cause is for the log, never for the client.
	cause error
}

func refuse(problem *httpapi.Problem) reply { return reply{problem: problem} }

func unavailable(cause error) reply {
	return reply{problem: httpapi.Unavailable.With("Send the same request again, and never with a new key."), cause: cause}
}

func (g *gateway) handler(answer func(*exchange) reply) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{w: w, r: r, ctx: traced(context.WithoutCancel(r.Context()), r.Header), serving: servingOf(r.Context())}
		if r.ContentLength != 0 {
			// To keep the connection, net/http would wait for an unread body before
			// it answers. Reading the body takes this back.
			w.Header().Set("Connection", "close")
		}
		defer x.reply.Release()
		re := x.run(answer)
		if re.problem != nil {
			re.status = re.problem.Status
		}
		g.logFailure(x, &re)
		x.write(&re)
	})
}

// run gives the request's capacity back before the answer is written, so that a
// client who reads slowly holds only the answer's memory.
func (x *exchange) run(answer func(*exchange) reply) (re reply) {
	defer func() {
		if value := recover(); value != nil {
			re = unavailable(panicked(value))
		}
		if x.calling == nil {
			x.reservation.release()
			return
		}
		x.serving.calls.Go(func() {
			<-x.calling
			x.reservation.release()
		})
	}()
	return answer(x)
}

// waiting returns a context that ends when the time is up, the client leaves or
// the server stops.
func (x *exchange) waiting(until time.Time) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithDeadline(x.r.Context(), until)
	stop := context.AfterFunc(x.serving.stopping, cancel)
	return ctx, func() { stop(); cancel() }
}

// panicked leaves out the panic's value, which can hold a payload.
func panicked(value any) error { return fmt.Errorf("panic with a %T\n%s", value, debug.Stack()) }

func (x *exchange) write(re *reply) {
	if re.written {
		return
	}
	if timeout := x.serving.writeTimeout; timeout > 0 {
		x.setWriteDeadline(time.Now().Add(timeout))
	}
	if re.problem != nil {
		re.problem.Write(x.w)
		return
	}
	header := x.w.Header()
	header.Set("Content-Type", re.mediaType)
	header.Set("Content-Length", strconv.Itoa(len(re.body)))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	x.w.WriteHeader(re.status)
	_, _ = x.w.Write(re.body) // Only the client's leaving can fail it.
}

func (x *exchange) setWriteDeadline(deadline time.Time) {
	_ = http.NewResponseController(x.w).SetWriteDeadline(deadline) // If the connection is gone, so is the need.
}

// logFailure logs nothing that the sender chose: a path can hold a key.
func (g *gateway) logFailure(x *exchange, re *reply) {
	if re.status < http.StatusBadRequest || re.problem == nil && !re.written && re.cause == nil {
		return // A decline and a cancelled operation are answers.
	}
	level := slog.LevelWarn
	if re.status >= http.StatusInternalServerError {
		level = slog.LevelError
	}
	attrs := []slog.Attr{slog.String("route", x.r.Pattern), slog.Int("status", re.status), slog.String("remote", x.r.RemoteAddr)}
	if re.problem != nil {
		attrs = append(attrs, slog.String("code", re.problem.Code))
	}
	if x.client != nil {
		attrs = append(attrs, slog.String("scope", x.client.scope))
	}
	if x.kind != "" {
		attrs = append(attrs, slog.String("kind", x.kind))
	}
	if x.id != (operation.ID{}) {
		attrs = append(attrs, slog.String("id", x.id.String()))
	}
	if re.cause != nil {
		attrs = append(attrs, slog.String("error", re.cause.Error()))
	}
	g.log.LogAttrs(x.ctx, level, "request failed", attrs...)
}
