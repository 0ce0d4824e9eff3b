package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/reconciler"
)

func (p *program) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the HTTP gateway, the dispatcher and the reconciler",
		Long: `Migrate the database, and serve the config's kinds to its clients over HTTP. It
also runs the queued operations and the reconciler. Any number can share one
PostgreSQL database. It logs JSON to standard error. With "admin" in the config,
it serves the dashboard and /metrics there.

On SIGTERM, SIGHUP or Ctrl-C it takes no new request, lets the calls in flight be
recorded and answered, and exits 0. A SIGTERM or Ctrl-C after that exits at once.`,
		Example: "  sekali serve --config /etc/sekali/sekali.yaml",
		Args:    takes(),
		RunE:    p.action(p.serve),
	}
}

func (p *program) serve(ctx context.Context, _ []string) error {
	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	if len(cfg.Clients) == 0 {
		return badInput(fmt.Errorf("%s has no clients, so nobody could call the gateway; add one with a scope, a token and kinds", p.configPath))
	}
	if err := p.checkTLS(cfg); err != nil {
		return err
	}
	p.limitMemory(cfg)
	p.json = true
	log := p.serviceLogger()
	cfg.Reconcile.Logger, cfg.Serve.Logger = log, log

	admin, err := p.listenForAdmin(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer admin.close()
	in, err := open(ctx, cfg, migrateSchema, log)
	if err != nil {
		return err
	}
	defer in.close()
	if err := admin.watch(in.engine); err != nil {
		return err
	}
	handler, err := cfg.NewGateway(in.engine, log)
	if err != nil {
		return err
	}
	r, err := reconciler.New(in.engine, cfg.Reconcile)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return err
	}
	log.Info("listening", "address", listener.Addr().String(), "tls", cfg.Serve.CertFile != "",
		"database", cfg.Database.String(), "migrated", in.migrated, "version", version())

	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return gateway.Serve(ctx, listener, handler, cfg.Serve) })
	running.Go(func() error { return admin.serve(ctx) })
	running.Go(func() error { in.engine.Dispatch(ctx); return nil })
	running.Go(func() error { r.Run(ctx); return nil })
	<-ctx.Done()
	log.Info("stopping once the calls in flight are recorded; signal again to exit now")
	err = running.Wait()
	log.Info("stopped")
	return err
}

// A request that is held open takes about 35 KiB, half of it stack.
const (
	minMemoryLimit   = 280 << 20
	memoryPerRequest = 40 << 10
	// largestPayloads is how many of them the limit has room for at least.
	largestPayloads = 16
)

// limitMemory makes the collector run sooner near the memory that the requests need.
// Left alone, it lets garbage grow as large as all their stacks and buffers. What a
// program's own code needs is not known, so such a program gets no limit.
func (p *program) limitMemory(cfg *config.Config) {
	if p.ownsProcess && p.Setup == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(minMemoryLimit, int64(cfg.MaxRequests)*memoryPerRequest, int64(cfg.Engine.MaxPayloadBytes)*largestPayloads))
	}
}

// checkTLS reads the certificate, which the commands that do not serve can lack.
func (p *program) checkTLS(cfg *config.Config) error {
	if err := cfg.Serve.Validate(); err != nil {
		return badInput(fmt.Errorf("%s: tls: %w", p.configPath, err))
	}
	return nil
}
