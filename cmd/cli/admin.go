package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/sekali-go/sekali/adapters/dashboard"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/internal/gateway"
)

// admin is the listener for the dashboard and the metrics. That of a config which
// has none is nil, and does nothing.
type admin struct {
	listener net.Listener
	config   dashboard.Config
	server   gateway.ServeConfig
	handler  http.Handler
}

// checkAdmin reports why the config's admin listener could not start.
func (p *program) checkAdmin(cfg *config.Config) error {
	if cfg.Admin == nil {
		return nil
	}
	if err := dashboard.ValidateToken(cfg.Admin.Token); err != nil {
		return badInput(fmt.Errorf("%s: admin.token: %w", p.configPath, err))
	}
	return p.checkTLS(cfg)
}

// listenForAdmin takes the port, before the command has begun anything that it
// would have to stop. Close what it returns.
func (p *program) listenForAdmin(ctx context.Context, cfg *config.Config, log *slog.Logger) (*admin, error) {
	if err := p.checkAdmin(cfg); err != nil || cfg.Admin == nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Admin.Listen)
	if err != nil {
		return nil, fmt.Errorf("admin.listen: %w", err)
	}
	money := map[string]dashboard.MoneyFields{}
	for _, kind := range cfg.Kinds {
		for _, name := range append([]string{kind.Name}, kind.Aliases...) {
			money[name] = kind.Money
		}
	}
	a := &admin{listener: listener, config: dashboard.Config{Token: cfg.Admin.Token, Scopes: keyScopes(cfg), Money: money, Logger: log}, server: cfg.Serve}
	a.server.Logger = log
	return a, nil
}

// watch points the dashboard and the metrics at an engine, before its work begins.
func (a *admin) watch(eng *engine.Engine) (err error) {
	if a == nil {
		return nil
	}
	if a.config.Metrics, err = metricsHandler(eng); err != nil {
		return err
	}
	a.handler, err = dashboard.New(eng, a.config)
	return err
}

// serve returns once ctx has ended and every request is answered.
func (a *admin) serve(ctx context.Context) error {
	if a == nil {
		return nil
	}
	a.config.Logger.Info("serving the dashboard and the metrics", "admin", a.listener.Addr().String(), "tls", a.server.CertFile != "")
	if err := gateway.Serve(ctx, a.listener, a.handler, a.server); err != nil {
		return fmt.Errorf("admin.listen: %w", err)
	}
	return nil
}

func (a *admin) close() {
	if a != nil {
		_ = a.listener.Close() // It has been closed already if it was served.
	}
}
