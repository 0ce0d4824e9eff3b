package demo

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// callTimeout is short because the reconciler leaves a killed worker's call alone
// for that long.
const callTimeout = 3 * time.Second

var quiet = slog.New(slog.DiscardHandler)

// shop pays through sekali. The demo and its workers each open one, on one file.
type shop struct {
	store  *sqlite.Store
	engine *engine.Engine
	charge *engine.Handle[json.RawMessage, json.RawMessage]
}

// openShop takes an optional offset for the database's clock.
func openShop(ctx context.Context, database, providerURL string, offset func() time.Duration) (*shop, error) {
	provider, err := rest.New(rest.Config{
		Call: rest.Call{URL: providerURL + "/charges"},
		Lookup: rest.Lookup{
			URL:    providerURL + "/charges/{reference}",
			Absent: rest.Absent{Field: "error", Values: []string{"not found"}},
		},
		Status:  rest.Status{Field: "status", Succeeded: []string{"paid"}, Declined: []string{"declined"}, Pending: []string{"pending"}},
		IDField: "id",
		Match:   []string{"amount", "currency"},
	})
	if err != nil {
		return nil, err
	}
	s := &shop{}
	if s.store, err = sqlite.Open(ctx, database, sqlite.Config{ClockOffset: offset}); err != nil {
		return nil, err
	}
	if s.engine, err = engine.New(s.store, engine.Config{Logger: quiet, ReviewPendingAfter: time.Hour}); err != nil {
		return nil, errors.Join(err, s.store.Close())
	}
	s.charge, err = engine.Register(s.engine, engine.Kind[json.RawMessage, json.RawMessage]{
		Name: "charge", Provider: provider, Retention: operation.Forever, Timeout: callTimeout,
		// On a machine that stalls, a call can time out before it is written. The
		// fake's lookups do not lag, so such a call may safely be tried again.
		AbsentAfter: 2 * callTimeout,
	})
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *shop) close() error {
	return errors.Join(s.engine.Close(context.Background()), s.store.Close())
}

// pay retries as the naive loop does. The engine is what makes that safe.
func (s *shop) pay(ctx context.Context, o order) error {
	for {
		if _, err := s.charge.Do(ctx, o.key(), o.request()); !operation.Retryable(err) {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// submit stores every order, and sends none.
func (s *shop) submit(ctx context.Context) error {
	var all []engine.Submission[json.RawMessage]
	for _, o := range orders() {
		all = append(all, engine.Submission[json.RawMessage]{Key: o.key(), Request: o.request()})
	}
	_, err := s.charge.SubmitMany(ctx, all)
	return err
}

func (s *shop) records(ctx context.Context) ([]*operation.Record, error) {
	var records []*operation.Record
	for record, err := range s.engine.List(ctx, engine.Filter{}) {
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}
