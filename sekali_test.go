package sekali_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali"
	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

// process is an engine whose log a test can wait on.
type process struct {
	*enginetest.Env
	provider *enginetest.Provider[Payment, Receipt]
	charge   *engine.Handle[Payment, Receipt]
	log      logLines
	settled  chan string
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "sekali.Run") {
		l <- string(line)
	}
	return len(line), nil
}

func newProcess(t *testing.T, config enginetest.Config) *process {
	t.Helper()
	p := &process{provider: new(enginetest.Provider[Payment, Receipt]), log: make(logLines, 16), settled: make(chan string, 16)}
	config.Engine.Logger = slog.New(slog.NewTextHandler(p.log, nil))
	return p.on(t, enginetest.New(t, config))
}

func (p process) on(t *testing.T, env *enginetest.Env) *process {
	t.Helper()
	var err error
	p.Env = env
	p.charge, err = engine.Register(env.Engine, engine.Kind[Payment, Receipt]{
		Name: "charge", Provider: p.provider, Retention: operation.Forever, Backoff: engine.Backoff{Min: time.Millisecond},
		OnSettled: engine.AtLeastOnce(func(_ context.Context, s engine.Settled[Payment, Receipt]) error {
			p.settled <- s.Record.Key.Name
			return nil
		}),
	})
	if err != nil {
		t.Fatal(err)
	}
	return &p
}

func (p *process) submit(t *testing.T, name string) {
	t.Helper()
	if _, err := p.charge.Submit(t.Context(), operation.Key{Scope: "shop", Name: name}, Payment{}); err != nil {
		t.Fatal(err)
	}
}

func (p *process) wantLogged(t *testing.T, text string) {
	t.Helper()
	if line := <-p.log; !strings.Contains(line, text) {
		t.Errorf("logged %s, want %q in it", line, text)
	}
}

func (p *process) wantNoMoreLogged(t *testing.T) {
	t.Helper()
	if err := p.Engine.Close(t.Context()); err != nil || len(p.log) > 0 {
		t.Errorf("Close gave %v, and %d more lines were logged", err, len(p.log))
	}
}

func TestRunSendsLooksUpAndDrains(t *testing.T) {
	t.Parallel()
	p := newProcess(t, enginetest.Config{})
	arrived, release := make(chan struct{}), make(chan struct{})
	p.provider.OnCall = func(_ context.Context, call engine.Attempt[Payment]) {
		if arrived <- struct{}{}; call.Request.Amount > 0 {
			<-release
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() { sekali.Run(ctx, p.Engine); close(ended) }()

	p.provider.Script(enginetest.Pend)
	p.submit(t, "transfer")
	<-arrived
	transfer := operation.Key{Scope: "shop", Name: "transfer"}
	for _, err := p.charge.Get(ctx, transfer); !errors.Is(err, operation.ErrPending); _, err = p.charge.Get(ctx, transfer) {
		time.Sleep(time.Millisecond)
	}
	p.provider.Finish(transfer, operation.Succeeded)
	<-p.settled

	// This call's caller leaves, so only Run can wait for it.
	card := operation.Key{Scope: "shop", Name: "card"}
	go func() { <-arrived; stop() }()
	if _, err := p.charge.Do(ctx, card, Payment{Amount: 1}); !errors.Is(err, operation.ErrUnresolved) {
		t.Fatal(err)
	}
	select {
	case <-ended:
		t.Error("Run returned with a call in flight")
	case <-p.Engine.Reconciliation().Closed():
	}
	close(release)
	<-ended
	records, _, err := p.Store.Get(t.Context(), []operation.ID{p.Engine.ID(card)})
	if err != nil || records[0].Status != operation.StatusCommitted || p.provider.Effects() != 2 {
		t.Errorf("after %d effects: %+v, %v", p.provider.Effects(), records[0], err)
	}
	p.wantNoMoreLogged(t)
}

func TestRunEndsWhenTheEngineIsClosed(t *testing.T) {
	t.Parallel()
	p := newProcess(t, enginetest.Config{})
	go func() { <-p.settled; _ = p.Engine.Close(context.Background()) }()
	p.submit(t, "card")
	sekali.Run(context.Background(), p.Engine)
	if p.provider.Effects() != 1 {
		t.Errorf("%d effects", p.provider.Effects())
	}
}

func TestSubmittingWhileNobodyDispatchesOrReconcilesIsLoggedOnce(t *testing.T) {
	t.Parallel()
	p := newProcess(t, enginetest.Config{})
	p.submit(t, "left")
	p.submit(t, "transfer")
	p.provider.Script(enginetest.Pend)
	if _, err := p.charge.Do(t.Context(), operation.Key{Scope: "shop", Name: "transfer"}, Payment{}); !errors.Is(err, operation.ErrPending) {
		t.Fatal(err)
	}
	logged := <-p.log + <-p.log
	if !strings.Contains(logged, `WARN msg="no dispatcher`) || !strings.Contains(logged, `WARN msg="no reconciler`) {
		t.Errorf("logged %s", logged)
	}
	p.submit(t, "later")
	p.wantNoMoreLogged(t)
}

func TestAProcessThatSubmitsAndEndsIsQuietOnlyIfAnotherDispatched(t *testing.T) {
	t.Parallel()
	worker := newProcess(t, enginetest.Config{PostgresURL: testdb.Server(t)})
	served := worker.on(t, worker.Another())
	served.submit(t, "served")
	worker.Drain()
	served.wantNoMoreLogged(t)

	left := worker.on(t, worker.Another())
	left.submit(t, "left")
	if err := left.Engine.Close(t.Context()); err != nil || len(left.log) == 0 {
		t.Fatalf("Close gave %v, or nothing was logged", err)
	}
	left.wantLogged(t, "waits for a dispatcher")
}
