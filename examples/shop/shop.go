package main

import (
	"context"
	"database/sql"
	"errors"
	"net/http"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const schema = `CREATE TABLE IF NOT EXISTS orders (
	id             TEXT PRIMARY KEY,
	rupiah         INTEGER NOT NULL,
	state          TEXT NOT NULL DEFAULT 'unpaid',
	transaction_id TEXT -- Midtrans's id for the payment.
)`

type (
	settledPayment = engine.Settled[midtrans.SnapRequest, midtrans.Charge]
	settledRefund  = engine.Settled[midtrans.RefundRequest, midtrans.Refund]
)

// shop sells orders. An order's id is the subject of its payment and of its refund.
type shop struct {
	db      *sql.DB
	pay     *engine.Handle[midtrans.SnapRequest, midtrans.Charge]
	refund  *engine.Handle[midtrans.RefundRequest, midtrans.Refund]
	webhook http.Handler
}

func newShop(ctx context.Context, store *sqlite.Store, eng *engine.Engine, client *midtrans.Client) (*shop, error) {
	if _, err := store.DB().ExecContext(ctx, schema); err != nil {
		return nil, err
	}
	pay, err := engine.Register(eng, engine.Kind[midtrans.SnapRequest, midtrans.Charge]{
		Name: "pay", Provider: midtrans.Snap(client), Retention: operation.Forever,
		OnSettled: sqlite.Hook(markPayment), OnReversed: sqlite.Hook(markPayment),
	})
	if err != nil {
		return nil, err
	}
	refund, err := engine.Register(eng, engine.Kind[midtrans.RefundRequest, midtrans.Refund]{
		Name: "refund", Provider: midtrans.Refunds(client), Retention: operation.Forever, OnSettled: sqlite.Hook(markRefund),
	})
	return &shop{db: store.DB(), pay: pay, refund: refund, webhook: midtrans.Webhook(eng, client)}, err
}

// routes has no sign-in. A real shop checks whose order it is, and lets only its staff refund.
func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/{id}/pay", s.checkout)
	mux.HandleFunc("POST /orders/{id}/refund", s.refundOrder)
	mux.Handle("POST /webhooks/midtrans", s.webhook)
	return mux
}

// checkout sends the customer to the order's page. Every click gets the same one.
func (s *shop) checkout(w http.ResponseWriter, r *http.Request) {
	order := r.PathValue("id")
	var request midtrans.SnapRequest
	if err := s.db.QueryRowContext(r.Context(), "SELECT rupiah FROM orders WHERE id = ?", order).Scan(&request.TransactionDetails.GrossAmount); err != nil {
		answer(w, err)
		return
	}
	res, err := s.pay.Do(r.Context(), operation.Key{Scope: "shop", Name: "pay-" + order}, request, engine.Subject(order))
	if errors.Is(err, operation.ErrPending) && res.Value.RedirectURL != "" {
		http.Redirect(w, r, res.Value.RedirectURL, http.StatusSeeOther)
		return
	}
	answer(w, err)
}

// refundOrder returns all of an order's money, however often it is asked to.
func (s *shop) refundOrder(w http.ResponseWriter, r *http.Request) {
	order := r.PathValue("id")
	var request midtrans.RefundRequest
	const query = "SELECT transaction_id FROM orders WHERE id = ? AND transaction_id IS NOT NULL"
	err := s.db.QueryRowContext(r.Context(), query, order).Scan(&request.TransactionID)
	if err == nil {
		_, err = s.refund.Do(r.Context(), operation.Key{Scope: "shop", Name: "refund-" + order}, request, engine.Subject(order))
	}
	answer(w, err)
}

func answer(w http.ResponseWriter, err error) {
	switch {
	case err == nil:
		w.WriteHeader(http.StatusOK)
	case errors.Is(err, sql.ErrNoRows):
		http.Error(w, "There is no such order, or it is not paid.", http.StatusNotFound)
	case errors.Is(err, operation.ErrUnresolved):
		w.WriteHeader(http.StatusAccepted) // The reconciler settles it, and a hook then marks the order.
	case errors.Is(err, operation.ErrDeclined), errors.Is(err, operation.ErrCancelled):
		http.Error(w, "It did not go through.", http.StatusPaymentRequired)
	default:
		http.Error(w, "Please try again.", http.StatusServiceUnavailable)
	}
}

// markPayment takes effect once for each settlement or reversal, in whichever process learns of it.
func markPayment(ctx context.Context, tx *sql.Tx, s settledPayment) error {
	state, paidBy := "paid", &s.Value.TransactionID
	if s.Record.Status != operation.StatusCommitted {
		state, paidBy = "abandoned", nil
	} else if !s.Record.ReversedAt.IsZero() {
		state = "charged back"
	}
	_, err := tx.ExecContext(ctx, "UPDATE orders SET state = ?, transaction_id = ? WHERE id = ?", state, paidBy, s.Record.Subject)
	return err
}

func markRefund(ctx context.Context, tx *sql.Tx, s settledRefund) error {
	if s.Record.Status != operation.StatusCommitted {
		return nil
	}
	_, err := tx.ExecContext(ctx, "UPDATE orders SET state = 'refunded' WHERE id = ?", s.Record.Subject)
	return err
}
