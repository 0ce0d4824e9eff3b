package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/operation"
)

// The key stops one event from counting twice. The constraint stops two different
// events from granting one promotion. Plain cashback has a NULL promotion, and so
// no identity but its key.
const schema = `CREATE TABLE IF NOT EXISTS rewards (
	account   TEXT NOT NULL,
	amount    INTEGER NOT NULL,
	promotion TEXT,
	UNIQUE (account, promotion)
)`

// event says that an account has earned a reward. It comes at least once, by queue or by webhook.
type event struct {
	ID        string `json:"id"`
	Account   string `json:"account"`
	Amount    int64  `json:"amount"`
	Promotion string `json:"promotion,omitempty"`
}

type consumer struct {
	store  *sqlite.Store
	reward *engine.Local[event, struct{}]
	payout *engine.Handle[bank.Payment, bank.Receipt]
	secret []byte
}

// newConsumer registers the kinds. They retain for ever, since an event that came
// again after its retention would be paid again. Run Engine.Dispatch and a reconciler beside it.
func newConsumer(ctx context.Context, store *sqlite.Store, eng *engine.Engine, provider bank.Provider, secret []byte) (*consumer, error) {
	reward, err1 := engine.RegisterLocal(eng, engine.LocalKind[event, struct{}]{Name: "reward", Retention: operation.Forever})
	payout, err2 := engine.Register(eng, engine.Kind[bank.Payment, bank.Receipt]{Name: "payout", Provider: provider, Retention: operation.Forever})
	_, err3 := store.DB().ExecContext(ctx, schema)
	return &consumer{store: store, reward: reward, payout: payout, secret: secret}, errors.Join(err1, err2, err3)
}

// handle stores the event's key, its reward and its payout in one transaction.
// For an event that was handled before, it does nothing and returns nil.
func (c *consumer) handle(ctx context.Context, body []byte) error {
	var e event
	if json.Unmarshal(body, &e) != nil || e.Account == "" || e.Amount <= 0 {
		return fmt.Errorf("%w: an event is a JSON object with an account and a positive amount", operation.ErrInvalid)
	}
	// The scope is the sender, and the key its ID for the event, never for one delivery.
	key := operation.Key{Scope: "loyalty-service", Name: e.ID}

	return c.store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := c.reward.Do(ctx, sqlite.Tx(tx), key, e, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, c.grant(ctx, tx, key, e)
		})
		if errors.Is(err, operation.ErrCommitted) { // It was handled, and then redacted.
			return nil
		}
		return err
	})
}

func (c *consumer) grant(ctx context.Context, tx *sql.Tx, key operation.Key, e event) error {
	insert, err := tx.ExecContext(ctx, "INSERT INTO rewards VALUES (?, ?, nullif(?, '')) ON CONFLICT DO NOTHING", e.Account, e.Amount, e.Promotion)
	if err != nil {
		return err
	}
	if rows, err := insert.RowsAffected(); err != nil || rows == 0 {
		return err // With no new row, the account has had this promotion.
	}
	_, err = c.payout.SubmitTx(ctx, sqlite.Tx(tx), key.Child("payout"), bank.Payment{Account: e.Account, Amount: e.Amount, Currency: "usd"})
	return err
}

// delivery is a message as a queue hands it over. One that gets no answer comes again.
type delivery interface {
	Body() []byte
	Ack() error
	Requeue(cause error) error
	DeadLetter(cause error) error
}

// receive acknowledges a message only after the commit.
func (c *consumer) receive(ctx context.Context, d delivery) error {
	switch err := c.handle(ctx, d.Body()); {
	case err == nil:
		return d.Ack()
	case operation.Retryable(err):
		return d.Requeue(err)
	default:
		return d.DeadLetter(err)
	}
}

// ServeHTTP takes the same events as webhooks.
func (c *consumer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
	if err != nil {
		http.Error(w, "the body is cut off, or over 64 KiB", http.StatusBadRequest)
		return
	}
	// Verify first, or a stranger could use up an event's key.
	if !hmac.Equal([]byte(r.Header.Get("Signature")), []byte(sign(c.secret, body))) {
		http.Error(w, "wrong signature", http.StatusUnauthorized)
		return
	}
	switch err := c.handle(r.Context(), body); {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case operation.Retryable(err):
		slog.WarnContext(r.Context(), "webhook not handled", "cause", err)
		http.Error(w, "send it again later", http.StatusServiceUnavailable)
	default:
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	}
}

func sign(secret, body []byte) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}
