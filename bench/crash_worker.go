package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
)

// workerCommand makes this program the process that gets killed.
const workerCommand = "crash-worker"

type workerConfig struct {
	System, Source, Schema, Provider string
	Deduplicates, HasLookup          bool
	Workers                          int
}

type workerReady struct{ Address, Paid string }

// worker serves payments through one system, until its input ends with its parent.
func worker(ctx context.Context, in io.Reader, out io.Writer) error {
	var config workerConfig
	if err := json.NewDecoder(in).Decode(&config); err != nil {
		return err
	}
	d := &database{source: config.Source, schema: config.Schema}
	if err := d.connectPostgres(); err != nil {
		return err
	}
	to, err := config.open(ctx, d)
	if err != nil {
		return err
	}
	address, err := d.listen(ctx, plainServer(handler(func(r *http.Request, p payment) (result, error) {
		return result{}, to.do(r.Context(), p)
	})))
	if err != nil {
		return err
	}
	if err := json.NewEncoder(out).Encode(workerReady{address, to.paid}); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, in)
	return err
}

func (c workerConfig) open(ctx context.Context, d *database) (target, error) {
	system, variant, _ := strings.Cut(c.System, "-")
	bank := newBank(c.Provider, c.Deduplicates)
	call := bank.charge
	if variant == "asking" {
		call = bank.askThenCharge
	}
	switch system {
	case "handwritten":
		return c.handwritten(ctx, d, call)
	case "dbos":
		// A step is not retried by default, and should be where that is thought safe.
		if variant == "asking" || c.Deduplicates {
			return openDBOS(ctx, d, call, 5)
		}
		return openDBOS(ctx, d, call, 0)
	case "river":
		return c.river(ctx, d, call)
	}
	return c.sekali(ctx, d, variant)
}

// handwritten sends a failed or abandoned payment again if the provider makes that safe.
func (c workerConfig) handwritten(ctx context.Context, d *database, call provider) (target, error) {
	const retakeSQL = `UPDATE payments SET status = 'started', expires_at = $3
		WHERE scope = $1 AND key = $2 AND (status = 'failed' OR status = 'started' AND expires_at < $4)`
	h, err := openHandwritten(ctx, d, call)
	return h.target(func(ctx context.Context, p payment) (result, error) {
		res, err := h.pay(ctx, p)
		for err != nil && c.Deduplicates {
			expiry := time.Now().Add(retention)
			if n, _ := h.db.exec(ctx, retakeSQL, p.scope, p.key, expiry.UnixMicro(), expiry.Add(-callTimeout).UnixMicro()); n == 0 {
				return res, errInProgress
			}
			res, err = h.send(ctx, p)
		}
		return res, err
	}), err
}

func (c workerConfig) river(ctx context.Context, d *database, call provider) (target, error) {
	q, err := openRiver(ctx, d, call, river.Config{
		Queues:     map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: c.Workers}},
		JobTimeout: callTimeout, RescueStuckJobsAfter: callTimeout + time.Second,
	})
	return target{paid: riverPaid, do: func(ctx context.Context, p payment) error {
		state, err := q.insert(ctx, p)
		if err == nil && state != rivertype.JobStateCompleted {
			return errInProgress
		}
		return err
	}}, err
}

func (c workerConfig) sekali(ctx context.Context, d *database, variant string) (target, error) {
	config := rest.Config{
		Call:    rest.Call{URL: c.Provider + "/charges"},
		Status:  rest.Status{Field: "status", Succeeded: []string{"paid"}},
		IDField: "id", Match: []string{"amount", "currency"},
	}
	if c.HasLookup {
		config.Lookup = rest.Lookup{URL: c.Provider + "/charges/{reference}", Absent: rest.Absent{Field: "error", Values: []string{"not found"}}}
	}
	api, err := rest.New(config)
	if err != nil {
		return target{}, err
	}
	s, err := openEngine(ctx, d)
	if err != nil {
		return target{}, err
	}
	kind := engine.Kind[json.RawMessage, json.RawMessage]{Name: "charge", Provider: api, Retention: retention, Timeout: callTimeout}
	switch {
	case variant == "absent-after":
		kind.AbsentAfter = lookupLag + time.Second
	case variant == "resend-within":
		kind.ResendWithin = 24 * time.Hour
	case !c.HasLookup:
		kind.AtMostOnce = true
	}
	charge, err := engine.Register(s.engine, kind)
	d.background(ctx, s.reconciler.Run)
	return target{paid: sekaliPaid, do: func(ctx context.Context, p payment) error {
		body, _ := encode(p.request)
		_, err := charge.Do(ctx, keyOf(p), body)
		return err
	}}, err
}
