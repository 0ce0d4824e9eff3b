// Package engine makes calls that must happen once.
//
// Open a store, make an [Engine] on it, [Register] each kind of call, and use
// the handle's Do. Keep [github.com/sekali-go/sekali.Run] running beside it, which
// sends what is submitted, and settles the calls that ended without a clear answer.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sekali-go/sekali/engine/internal/seal"
	"github.com/sekali-go/sekali/internal/fair"
	"github.com/sekali-go/sekali/operation"
)

// DefaultMaxPayloadBytes is the default of [Config.MaxPayloadBytes].
const DefaultMaxPayloadBytes = 1 << 20

// maxPayloadBytes keeps a record well inside what both databases can store.
const maxPayloadBytes = 128 << 20

// ErrClosed means that the engine has been closed, and did not start the work.
var ErrClosed = errors.New("the engine is closed")

// Config is an engine's settings. The zero value is safe.
type Config struct {
	// Logger gets what goes wrong, with no key, payload or secret. The default
	// is slog.Default().
	Logger *slog.Logger
	// MaxPayloadBytes limits a request's JSON, and a result's. A larger request
	// is refused, and a larger result is unknown. The default is 1 MiB.
	MaxPayloadBytes int
	// ReviewAfter is how long work may be late before it is flagged as overdue.
	// The default is 1 hour.
	ReviewAfter time.Duration
	// ReviewPendingAfter is the same for a pending operation. The default is 7 days.
	ReviewPendingAfter time.Duration
	// WriteRetry is how long the write before or after a call is retried while
	// the database fails. The default is 30 seconds.
	WriteRetry time.Duration
	// Notifier is optional.
	Notifier Notifier
	// EncryptionKeys, if there are any, encrypt stored requests, results and metadata.
	// The first encrypts, and all decrypt. An operation whose key is missing answers
	// [operation.ErrUnreadable]. See [Engine.Reencrypt] for retiring one.
	EncryptionKeys []EncryptionKey
}

// Engine runs the operations of its kinds. It keeps no state that matters, so
// any number of engines can share a store. It is safe for concurrent use.
type Engine struct {
	store   sealedStore
	config  Config
	log     *slog.Logger
	records *groupIO

	observers                observers
	dispatching, reconciling attendance
	// loggedRecovery is the start of the active recovery that was logged, in Unix
	// microseconds, or zero.
	loggedRecovery atomic.Int64

	// leasedBytes bounds the payloads that background work holds, and answerBytes the
	// providers' answers that are being recorded.
	leasedBytes, answerBytes *fair.Pool

	// hookSlots has a slot for each of the store's hookConnections.
	hookConnections int64
	hookSlots       *semaphore.Weighted
	// hookSearches holds, by a kind's stored name, when all its due hooks may next be read.
	hookSearches sync.Map

	mu      sync.RWMutex
	kinds   map[string]*kind // By name and by alias.
	closing context.Context
	close   context.CancelFunc
	running sync.WaitGroup
	workers workers
}

// New returns an engine on store. It starts nothing in the background.
func New(store Store, config Config) (*Engine, error) {
	if store == nil {
		return nil, errors.New("engine: the store is nil")
	}
	keys, err := config.complete()
	if err != nil {
		return nil, err
	}
	sealed := sealedStore{Store: store, rows: store, keys: keys, log: cmp.Or(config.Logger, slog.Default()), failedBytes: new(atomic.Int64)}
	e := &Engine{
		store:  sealed,
		config: config,
		log:    sealed.log,
		kinds:  map[string]*kind{},

		leasedBytes: newBytePool(maxLeasedBytes), answerBytes: newBytePool(maxAnswerBytes),
	}
	e.records = newGroupIO(e)
	e.hookConnections = hookConnections(store)
	e.hookSlots = semaphore.NewWeighted(e.hookConnections)
	e.closing, e.close = context.WithCancel(context.Background())
	return e, nil
}

// Validate reports what [New] would refuse about the settings.
func (c Config) Validate() error {
	_, err := c.complete()
	return err
}

// complete checks the settings, fills in their defaults, and returns the keys.
func (c *Config) complete() (seal.Keyring, error) {
	keys, err := newKeyring(c.EncryptionKeys)
	err = errors.Join(err,
		setDefault("MaxPayloadBytes", &c.MaxPayloadBytes, DefaultMaxPayloadBytes),
		setDefault("ReviewAfter", &c.ReviewAfter, time.Hour),
		setDefault("ReviewPendingAfter", &c.ReviewPendingAfter, 7*24*time.Hour),
		setDefault("WriteRetry", &c.WriteRetry, 30*time.Second),
	)
	if err == nil && c.MaxPayloadBytes > maxPayloadBytes {
		err = fmt.Errorf("MaxPayloadBytes is over %d", maxPayloadBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("engine: %w", err)
	}
	return keys, nil
}

// setDefault gives a zero setting its default, and refuses a negative one.
func setDefault[T int | float64 | time.Duration](name string, setting *T, fallback T) error {
	if *setting == 0 {
		*setting = fallback
	}
	if *setting >= 0 { // False for NaN too.
		return nil
	}
	return fmt.Errorf("%s is negative", name)
}

// Close refuses new work, ends waits, and returns once every call in flight has
// been recorded. If ctx ends first it returns ctx's error, and the calls go on.
// It can be called again. Close the store after it.
func (e *Engine) Close(ctx context.Context) error {
	e.mu.Lock()
	e.close()
	e.mu.Unlock()

	drained := make(chan struct{})
	go func() {
		e.running.Wait()
		e.workers.dismiss()
		close(drained)
	}()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("calls are still in flight: %w", ctx.Err())
	}
}

// enter counts work that Close has to wait for. End it with e.running.Done.
func (e *Engine) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	if e.closing.Err() != nil {
		return ErrClosed
	}
	e.running.Add(1)
	return nil
}

// untilClosed returns a context that also ends when the engine closes.
func (e *Engine) untilClosed(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(e.closing, func() { cancel(ErrClosed) })
	return ctx, func() { stop(); cancel(nil) }
}

// answer is what a piece of work tells its caller.
type answer struct {
	snapshot
	// madeHere says that this caller made the attempt, or stored the record.
	madeHere bool
	// value is the record's Result decoded, if that is at hand.
	value any
	err   error
}

// unresolved marks an error that says nothing about the outcome.
func unresolved(err error) error {
	if errors.Is(err, operation.ErrUnresolved) {
		return err
	}
	return fmt.Errorf("%w: %w", operation.ErrUnresolved, err)
}

// ID returns the ID of the operation that key identifies, stored or not.
func (e *Engine) ID(key operation.Key) operation.ID { return e.store.Installation().ID(key) }

// Logger returns the logger that the engine writes to.
func (e *Engine) Logger() *slog.Logger { return e.log }

// MaxPayloadBytes returns the limit on a request's JSON, and on a result's.
func (e *Engine) MaxPayloadBytes() int { return e.config.MaxPayloadBytes }
