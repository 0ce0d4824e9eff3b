//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/operation"
	"github.com/sekali-go/sekali/reconciler"
)

// shop is the application under test. A worker serves it, and a reconciler only reconciles.
type shop struct {
	database
	config plan.Node
	engine *engine.Engine
	kinds  map[plan.Kind]*engine.Handle[json.RawMessage, json.RawMessage]
	bank   signed
}

func runShop(config plan.Node) (err error) {
	ctx := context.Background()
	s := &shop{config: config, database: openDatabase(ctx, config.Database), kinds: map[plan.Kind]*engine.Handle[json.RawMessage, json.RawMessage]{}}
	if s.engine, err = engine.New(s.store, engine.Config{ReviewAfter: config.ReviewAfter}); err != nil {
		return err
	}
	if err := s.registerKinds(); err != nil {
		return err
	}
	routes, err := s.routes() // It registers the middleware's kinds, which a reconciler needs too.
	if err != nil {
		return err
	}
	if config.Dispatch {
		go s.engine.Dispatch(ctx)
	}
	if config.Role != plan.Reconciler {
		return serve(routes)
	}
	rec, err := reconciler.New(s.engine, reconciler.Config{Schedule: "@every 200ms"})
	if err != nil {
		return err
	}
	fmt.Println(plan.Ready)
	rec.Run(ctx)
	return errors.New("the reconciler stopped")
}

func (s *shop) routes() (http.Handler, error) {
	mux := http.NewServeMux()
	mux.Handle("POST /do", answering(s.do))
	mux.Handle("POST /submit", answering(s.submit))
	mux.Handle("POST /cancel", answering(s.cancel))
	mux.Handle("POST /retry", answering(s.retry))
	for _, route := range []struct {
		way     plan.Way
		mode    middleware.Mode
		handler answering
	}{
		{plan.InTx, s.inTx, s.orderInTx},
		{plan.Resumable, middleware.Resumable(), s.payInSteps},
		{plan.Once, middleware.Once(), s.payUnguarded},
	} {
		idempotent, err := middleware.New(s.engine, middleware.Config{
			Mode: route.mode, Scope: func(*http.Request) string { return plan.Scope }, Timeout: plan.Timeout,
		})
		if err != nil {
			return nil, err
		}
		mux.Handle("POST /"+string(route.way), idempotent(route.handler))
	}
	client := gateway.Client{Scope: plan.Scope, Token: plan.Token}
	for kind := range s.kinds {
		client.Kinds = append(client.Kinds, string(kind))
	}
	api, err := gateway.New(s.engine, gateway.Config{Clients: []gateway.Client{client}})
	if err != nil {
		return nil, err
	}
	mux.Handle("/v1/", api)
	return mux, nil
}

// answering is a handler that takes a payment.
type answering func(*http.Request, plan.Payment) plan.Answer

func (f answering) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var p plan.Payment
	if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
		panic(http.ErrAbortHandler) // The client has left.
	}
	answer := f(r, p)
	w.Header().Set("Content-Type", "application/json")
	// A Resumable handler's 202 leaves it to the middleware to see that a step is open.
	switch {
	case answer.Outcome.Ends():
	case r.URL.Path == "/"+string(plan.InTx):
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func answerOf(res engine.Result[json.RawMessage], err error) plan.Answer {
	switch {
	case err == nil:
		return plan.Answer{Outcome: plan.Committed, Result: res.Value}
	case errors.Is(err, operation.ErrDeclined):
		return plan.Answer{Outcome: plan.Declined, Result: res.Value}
	case errors.Is(err, operation.ErrCancelled):
		return plan.Answer{Outcome: plan.Cancelled}
	case errors.Is(err, operation.ErrSubjectTaken):
		return plan.Answer{Outcome: plan.Taken}
	case errors.Is(err, operation.ErrNoEffect):
		return plan.Answer{Outcome: plan.NoEffect, Note: err.Error()}
	}
	answer := failure(err)
	answer.Result = res.Value // It has a pending payment's page.
	return answer
}

func failure(err error) plan.Answer {
	if operation.Retryable(err) {
		return plan.Answer{Outcome: plan.Open, Note: err.Error()}
	}
	return plan.Answer{Outcome: plan.Refused, Note: err.Error()}
}

func options(p plan.Payment) []engine.Option {
	if p.Subject == "" {
		return nil
	}
	return []engine.Option{engine.Exclusive(p.Subject)}
}

func (s *shop) do(r *http.Request, p plan.Payment) plan.Answer {
	return answerOf(s.kinds[p.Kind].Do(r.Context(), p.Key(), p.Request(), options(p)...))
}

func (s *shop) submit(r *http.Request, p plan.Payment) plan.Answer {
	var res engine.Result[json.RawMessage]
	_, err := s.kinds[p.Kind].Submit(r.Context(), p.Key(), p.Request(), options(p)...)
	if err == nil {
		res, err = s.kinds[p.Kind].Get(r.Context(), p.Key())
	}
	if errors.Is(err, operation.ErrNoEffect) { // No dispatcher tries again after a presumption or a 500.
		return s.do(r, p)
	}
	return answerOf(res, err)
}

func (s *shop) cancel(r *http.Request, p plan.Payment) plan.Answer {
	res, err := s.kinds[p.Kind].Cancel(r.Context(), p.Key())
	switch {
	case err == nil:
		return plan.Answer{Outcome: plan.NothingMoved}
	case errors.Is(err, operation.ErrCommitted):
		return plan.Answer{Outcome: plan.TooLate}
	case errors.Is(err, operation.ErrUnresolved) && res.Record != nil && res.Record.Notes.CancelAsked:
		return plan.Answer{Outcome: plan.CancelStored}
	}
	return failure(err)
}

// retry is an operator's word that the operation may be tried again or repeated.
func (s *shop) retry(r *http.Request, _ plan.Payment) plan.Answer {
	id, err := operation.ParseID(r.URL.Query().Get("id"))
	if err == nil {
		_, err = s.engine.Retry(r.Context(), id, operation.Retry{Reason: "it is flagged"})
	}
	if err != nil {
		return failure(err)
	}
	return plan.Answer{Outcome: plan.Open}
}

func (s *shop) orderInTx(r *http.Request, p plan.Payment) plan.Answer {
	tx, err := s.order(r, p.Name())
	if err == nil {
		_, err = s.kinds[p.Kind].SubmitTx(r.Context(), tx, middleware.Key(r).Child("charge"), p.Request())
	}
	if err != nil {
		return failure(err)
	}
	return plan.Answer{Outcome: plan.Ordered, Note: rand.Text()}
}

func (s *shop) payInSteps(r *http.Request, p plan.Payment) plan.Answer {
	answer := answerOf(s.kinds[p.Kind].Do(r.Context(), middleware.Key(r).Child("charge"), p.Request()))
	answer.Note += rand.Text()
	return answer
}

// payUnguarded calls the provider with no kind, so only the middleware keeps it to once.
func (s *shop) payUnguarded(r *http.Request, p plan.Payment) plan.Answer {
	outcome, _ := s.bank.Call(r.Context(), engine.Attempt[json.RawMessage]{Reference: p.Name(), Request: p.Request()})
	answer := plan.Answer{Outcome: plan.Unclear, Note: rand.Text()}
	switch outcome.Verdict {
	case operation.Succeeded:
		answer.Outcome = plan.Committed
	case operation.Declined:
		answer.Outcome = plan.Declined
	case operation.NoEffect:
		answer.Outcome = plan.NoEffect
		middleware.Release(r)
	default:
	}
	return answer
}
