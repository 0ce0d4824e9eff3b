//go:build linux

package crashtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/judge"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

const (
	// tries is how often a client asks while the faults last. It asks again after them.
	tries = 6
	// clientTimeout is shorter than a pause, so a retry can overtake a stopped worker.
	clientTimeout = plan.Timeout * 3 / 2
)

// verb is what a client or an operator asks for.
type verb int

const (
	pay verb = iota
	cancel
	retry
)

// pursue makes a payment while the faults last, always under the same key.
func (r *run) pursue(ctx context.Context, c *judge.Case) {
	insist := func(v verb, delay time.Duration) {
		for try := 0; try < tries && sleep(ctx, delay); try++ {
			if r.ask(ctx, c, v, clientTimeout).Ends() {
				return
			}
			delay = 100 * time.Millisecond << min(try, 3)
		}
	}
	switch c.Script {
	case plan.WindowEnds:
		r.ask(ctx, c, pay, clientTimeout)
		return
	case plan.CancelBetween:
		for _, v := range []verb{pay, cancel, pay, pay} {
			r.ask(ctx, c, v, clientTimeout)
			sleep(ctx, 100*time.Millisecond)
		}
		return
	default:
	}
	var beside sync.WaitGroup
	if c.Twice {
		beside.Go(func() { r.ask(ctx, c, pay, clientTimeout) })
	}
	if c.Cancel {
		beside.Go(func() { insist(cancel, -c.CancelLead) })
	}
	insist(pay, c.CancelLead)
	beside.Wait()
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// ask sends one request to the next worker that is not stopped, and notes the answer.
func (r *run) ask(ctx context.Context, c *judge.Case, v verb, timeout time.Duration) plan.Outcome {
	var worker *process
	for range r.workers {
		if worker = r.workers[r.turn.Add(1)%int64(len(r.workers))]; !worker.paused.Load() {
			break
		}
	}
	ctx, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	request := newRequest(ctx, worker.url, c, v)
	worker.open.Store(request, c)
	defer worker.open.Delete(request)

	told := judge.Told{AskedAt: time.Now()}
	if v == retry { // It may take effect though no answer comes.
		r.mu.Lock()
		c.Retries = append(c.Retries, told.AskedAt)
		r.mu.Unlock()
	}
	response, err := r.http.Do(request)
	if err != nil {
		return plan.Open
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || v == retry {
		return plan.Open
	}
	told.AnsweredAt = time.Now()
	told.Outcome, told.Response = outcomeOf(response.StatusCode, body), fmt.Sprintf("%d %s", response.StatusCode, body)
	if c.Kind == plan.Page && told.Outcome == plan.Open {
		r.visit(ctx, c, body)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	answers := &c.Answers
	if v == cancel {
		answers = &c.Cancels
	} else {
		c.LastAsked = told.AskedAt
	}
	if n := len(*answers); n == 0 || told.Outcome != plan.Open && told.Outcome != plan.CancelStored || (*answers)[n-1].Response != told.Response {
		*answers = append(*answers, told)
	}
	return told.Outcome
}

// visit sends the customer to the page that an answer names, if it names one.
func (r *run) visit(ctx context.Context, c *judge.Case, body []byte) {
	var answer struct{ Result plan.Visit }
	if json.Unmarshal(body, &answer) == nil && answer.Result.Token != "" {
		answer.Result.Amount = c.Amount
		_ = r.tellProvider(ctx, http.MethodPost, "/visit", answer.Result, nil) // If it fails, the next answer names the page again.
	}
}

func newRequest(ctx context.Context, base string, c *judge.Case, v verb) *http.Request {
	p := c.Payment
	path := "/" + string(p.Way)
	body, _ := json.Marshal(p) // It holds only what JSON can.
	switch {
	case v == cancel:
		path = "/cancel"
	case v == retry:
		path = "/retry?id=" + c.Record.ID.String()
	case p.Way == plan.Gateway, p.Way == plan.GatewayAsync:
		path, body = "/v1/"+string(p.Kind), p.Request()
		if p.Subject != "" {
			path += "?exclusive=true&subject=" + url.QueryEscape(p.Subject)
		}
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, base+path, bytes.NewReader(body)) // The URL is well formed.
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+plan.Token)
	request.Header.Set("Idempotency-Key", p.Name())
	if p.Way == plan.GatewayAsync {
		request.Header.Set("Prefer", "respond-async")
	}
	return request
}

// outcomeOf reads a worker's own answer, a problem, or the gateway's operation.
func outcomeOf(status int, body []byte) plan.Outcome {
	var answer struct {
		Outcome     plan.Outcome
		Code, State string
		Retry       bool
	}
	switch {
	case json.Unmarshal(body, &answer) != nil:
	case answer.Outcome != "":
		return answer.Outcome
	case answer.Code == "subject-taken":
		return plan.Taken
	case answer.Retry:
		return plan.Open
	case answer.State != "":
		if outcome, ok := gatewayOutcomes[status]; ok {
			return outcome
		}
	}
	return plan.Refused
}

var gatewayOutcomes = map[int]plan.Outcome{
	http.StatusOK: plan.Committed, http.StatusPaymentRequired: plan.Declined, http.StatusGone: plan.Cancelled,
	http.StatusAccepted: plan.Open, http.StatusServiceUnavailable: plan.NoEffect,
}
