package config

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/internal/notify"
)

// NewEngine returns an engine with every kind registered. It owes notifications to
// the clients that want them, whichever command it serves.
func (c *Config) NewEngine(store engine.Store, log *slog.Logger) (*engine.Engine, error) {
	settings := c.Engine
	settings.Logger = log
	// With no notifier, a process leaves the notifications that are owed to one that has it.
	if targets := c.notifyTargets(); targets != nil {
		var err error
		if settings.Notifier, err = notify.New(targets); err != nil {
			return nil, err
		}
	}
	e, err := engine.New(store, settings)
	if err != nil {
		return nil, err
	}
	if err := c.register(e); err != nil {
		return nil, err
	}
	return e, nil
}

func (c *Config) notifyTargets() (targets []notify.Target) {
	for _, client := range c.Clients {
		if client.Notify != nil {
			targets = append(targets, *client.Notify)
		}
	}
	return targets
}

// kindError is the engine's refusal of one of the file's kinds.
type kindError struct {
	error
	at value
}

// register adds the file's kinds first, so that the setup can use them.
func (c *Config) register(e *engine.Engine) error {
	for _, kind := range c.Kinds {
		if err := kind.register(e, kind.Settings, c.Kinds); err != nil {
			return kindError{err, kind.at}
		}
	}
	if c.setup == nil {
		return nil
	}
	if err := c.setup(e); err != nil {
		return fmt.Errorf("the program's setup: %w", err)
	}
	return nil
}

// OfflineEngine returns an engine with every kind and no database.
func (c *Config) OfflineEngine() (*engine.Engine, error) {
	// A hook asks for a store of its own type. The engine is closed, so it uses none.
	var store engine.Store = new(sqlite.Store)
	if c.Database.Postgres {
		store = new(postgres.Store)
	}
	e, err := engine.New(store, c.Engine)
	if err == nil {
		_ = e.Close(context.Background()) // Nothing is running.
		err = c.register(e)
	}
	return e, err
}

// dryRun returns an engine with every kind and no database, or nil if the file or
// the setup has a problem.
func (c *Config) dryRun(doc *document) *engine.Engine {
	incomplete := func(k Kind) bool { return k.register == nil } // What it lacks is reported last.
	if doc.err() != nil || c.Database.Source == "" || slices.ContainsFunc(c.Kinds, incomplete) {
		return nil
	}
	e, err := c.OfflineEngine()
	if refusal, ok := errors.AsType[kindError](err); ok {
		refusal.at.accept(spellKeys(errors.Unwrap(refusal.error))) // Its place names the kind.
		return nil
	}
	if doc.setupErr = err; err != nil {
		return nil
	}
	inFile := map[string]bool{}
	for _, kind := range c.Kinds {
		for _, name := range kind.names() {
			inFile[name] = true
		}
	}
	c.setupKinds = slices.DeleteFunc(e.Reconciliation().Kinds(), func(name string) bool { return inFile[name] })
	return e
}

// NewGateway returns the gateway of an engine that [Config.NewEngine] made.
func (c *Config) NewGateway(e *engine.Engine, log *slog.Logger) (http.Handler, error) {
	settings := gateway.Config{
		MaxRequests: c.MaxRequests, MaxCalls: c.MaxCalls, Logger: log,
		Webhooks: map[string]http.Handler{}, Instructions: map[string]gateway.Instructions{},
	}
	for _, client := range c.Clients {
		settings.Clients = append(settings.Clients, client.Client)
	}
	notifier, err := notify.New(c.notifyTargets())
	if err != nil {
		return nil, err
	}
	for _, kind := range c.Kinds {
		if kind.instructions != nil {
			settings.Instructions[kind.Name] = kind.instructions
		}
		if kind.webhook == nil {
			continue
		}
		handler, err := kind.webhook(e, notifier)
		if err != nil {
			return nil, fmt.Errorf("kind %q: %w", kind.Name, err)
		}
		for _, name := range kind.names() { // The provider may have the URL of an old name.
			settings.Webhooks[name] = handler
		}
	}
	return gateway.New(e, settings)
}
