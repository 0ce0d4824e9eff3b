package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/config"
)

func (p *program) loadConfig() (*config.Config, error) {
	cfg, err := config.Load(p.configPath, p.Setup)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no config file %q; name one with --config", p.configPath)
	}
	if err != nil {
		return nil, badInput(err)
	}
	return cfg, nil
}

// loadKind is loadConfig for a command that names a kind.
func (p *program) loadKind(name string) (*config.Config, error) {
	cfg, err := p.loadConfig()
	if err == nil && !slices.Contains(cfg.KindNames(), name) {
		err = badInput(fmt.Errorf("%s has no kind %q; its kinds are: %s", p.configPath, name, kindList(cfg.KindNames())))
	}
	return cfg, err
}

// schemaRule says what a command does about a database that is not set up for it.
type schemaRule uint8

const (
	refuseOldSchema schemaRule = iota
	migrateSchema
	// adoptInstallation lets an empty database take the place of the pinned one. With
	// no pin it creates no tables, since their references would find nothing.
	adoptInstallation
)

// instance is an engine on the config's database, with its kinds registered.
type instance struct {
	store  store
	engine *engine.Engine
	// migrated says that the database needed a migration, and got it.
	migrated   bool
	flushSpans func()
	config     *config.Config
}

type store interface {
	engine.Store
	Close() error
}

// notSetUpError is a store's [engine.ErrMigrationNeeded], in a user's words.
type notSetUpError struct {
	database config.Database
	cause    error
}

func (e notSetUpError) Error() string {
	return fmt.Sprintf(`the database (%s) is not set up for this version; if it is the right one, run "sekali migrate"`, e.database)
}
func (e notSetUpError) Unwrap() error { return e.cause }

// open is the only way from a command to the database. Close what it returns.
func open(ctx context.Context, cfg *config.Config, rule schemaRule, log *slog.Logger) (_ *instance, err error) {
	in := &instance{config: cfg}
	in.store, err = openStore(ctx, cfg.Database, refuseOldSchema)
	if errors.Is(err, engine.ErrWrongDatabase) && rule == adoptInstallation {
		in.store, err = openStore(ctx, cfg.Database, rule)
	} else if errors.Is(err, engine.ErrMigrationNeeded) {
		if rule != migrateSchema {
			return nil, notSetUpError{cfg.Database, err}
		}
		in.migrated = true
		in.store, err = openStore(ctx, cfg.Database, migrateSchema)
	}
	if errors.Is(err, engine.ErrWrongDatabase) {
		err = badInput(err)
	}
	if err != nil {
		return nil, err
	}
	if in.engine, err = cfg.NewEngine(in.store, log); err != nil {
		return nil, errors.Join(err, in.store.Close())
	}
	in.flushSpans = exportSpans(ctx, in.engine, log)
	return in, nil
}

func openStore(ctx context.Context, db config.Database, rule schemaRule) (store, error) {
	skip, adopt := rule == refuseOldSchema, rule == adoptInstallation
	if db.Postgres {
		return postgres.Open(ctx, db.Source, postgres.Config{SkipMigrations: skip, Schema: db.Schema, Installation: db.Installation, Adopt: adopt})
	}
	return sqlite.Open(ctx, db.Source, sqlite.Config{SkipMigrations: skip, Installation: db.Installation, Adopt: adopt})
}

// clock returns the database's clock, from one reading of it.
func (in *instance) clock(ctx context.Context) (func() time.Time, error) {
	_, now, err := in.store.Get(ctx, nil)
	read := time.Now()
	return func() time.Time { return now.Add(time.Since(read)) }, err
}

// isKind returns the test of whether a name is a kind's own, or one of its aliases.
func (in *instance) isKind(kindName string) func(name string) bool {
	kind, _ := in.engine.JSON(kindName) // The command has checked its name.
	return func(name string) bool {
		other, err := in.engine.JSON(name)
		return err == nil && kind != nil && *other == *kind
	}
}

// close waits for the work that has begun. Every write is durable by then, so a
// failure to close loses nothing.
func (in *instance) close() {
	_ = in.engine.Close(context.Background())
	_ = in.store.Close()
	in.flushSpans()
}

// withInstance runs use on a database that is set up already, with the scopes of the
// config's clients.
func (p *program) withInstance(ctx context.Context, use func(in *instance, scopes []string) error) error {
	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	in, err := open(ctx, cfg, refuseOldSchema, p.logger(p.stderr))
	if err != nil {
		return err
	}
	defer in.close()
	return use(in, keyScopes(cfg))
}

// keyScopes returns the scopes in which a search tries its text as a key.
func keyScopes(cfg *config.Config) (scopes []string) {
	for _, client := range cfg.Clients {
		if !slices.Contains(scopes, client.Scope) && len(scopes) < engine.MaxKeyScopes {
			scopes = append(scopes, client.Scope)
		}
	}
	return scopes
}

// withEngine is withInstance for what needs only the engine.
func (p *program) withEngine(ctx context.Context, use func(*engine.Engine) error) error {
	return p.withInstance(ctx, func(in *instance, _ []string) error { return use(in.engine) })
}
