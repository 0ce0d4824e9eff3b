// Package stage holds what the examples need to stage their faults: a scratch
// database, and worker processes to kill. An application needs none of it.
package stage

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
)

// Main runs a story with the path of a SQLite file, which it removes afterwards.
// It exits with 1 if the story fails.
func Main(story func(ctx context.Context, database string) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	dir, err := os.MkdirTemp("", "sekali-example-")
	if err == nil {
		err = errors.Join(story(ctx, filepath.Join(dir, "sekali.db")), os.RemoveAll(dir))
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// App is an engine on a SQLite file.
type App struct {
	Store  *sqlite.Store
	Engine *engine.Engine
}

// Open opens the file with its clock set ahead, so that no story has to wait
// for a deadline.
func Open(ctx context.Context, database string, ahead time.Duration) (*App, error) {
	store, err := sqlite.Open(ctx, database, sqlite.Config{ClockOffset: func() time.Duration { return ahead }})
	if err != nil {
		return nil, err
	}
	eng, err := engine.New(store, engine.Config{})
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return &App{Store: store, Engine: eng}, nil
}

// Close waits for the calls in flight, and closes the file.
func (a *App) Close() error {
	return errors.Join(a.Engine.Close(context.Background()), a.Store.Close())
}
