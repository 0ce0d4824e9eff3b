package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"
)

const retention = 72 * time.Hour

// The statements run on both databases. Expiry is in Unix microseconds, and is set
// by the insert, so that the update changes no indexed column.
const (
	claimSQL = `INSERT INTO payments (scope, key, status, fingerprint, request, expires_at)
		VALUES ($1, $2, 'started', $3, $4, $5) ON CONFLICT DO NOTHING`
	settleSQL = `UPDATE payments SET status = $3, provider_id = $4, result = $5 WHERE scope = $1 AND key = $2`
	readSQL   = `SELECT status, fingerprint, result FROM payments WHERE scope = $1 AND key = $2`
	purgeSQL  = `DELETE FROM payments WHERE (scope, key) IN
		(SELECT scope, key FROM payments WHERE expires_at < $1 AND status <> 'started' ORDER BY expires_at LIMIT 1000)`
	handwrittenPaid = "SELECT key FROM payments WHERE status = 'paid'"
)

var (
	errFailed     = errors.New("the payment is recorded as failed")
	errInProgress = errors.New("the payment is in progress")
	errMismatch   = errors.New("the key has another request")
)

// handwritten is the key table that people write for themselves: insert, call, update.
type handwritten struct {
	db   driver
	call provider
	// withOrder makes the update of the key update the order too.
	withOrder bool
}

// driver runs prepared statements.
type driver interface {
	exec(ctx context.Context, query string, args ...any) (rows int64, err error)
	read(ctx context.Context, p payment, into ...any) error
	// settleWithOrder runs settleSQL and payOrderSQL in one transaction.
	settleWithOrder(ctx context.Context, order int, args ...any) error
}

func openHandwritten(ctx context.Context, d *database, call provider) (*handwritten, error) {
	open := openSQLiteDriver
	if d.postgres() {
		open = openPostgresDriver
	}
	db, err := open(ctx, d)
	return &handwritten{db: db, call: call}, err
}

func (h *handwritten) target(do func(context.Context, payment) (result, error)) target {
	return target{paid: handwrittenPaid, do: func(ctx context.Context, p payment) error {
		_, err := do(ctx, p)
		return err
	}}
}

func (h *handwritten) pay(ctx context.Context, p payment) (result, error) {
	body, fingerprint := encode(p.request)
	claimed, err := h.db.exec(ctx, claimSQL, p.scope, p.key, fingerprint, body, time.Now().Add(retention).UnixMicro())
	if err != nil {
		return result{}, err
	} else if claimed == 0 {
		return h.replay(ctx, p)
	}
	return h.send(ctx, p)
}

// send makes the call of a claimed key. It is recorded even if the caller leaves.
func (h *handwritten) send(ctx context.Context, p payment) (result, error) {
	ctx = context.WithoutCancel(ctx)
	res, err := h.call(ctx, p.request)
	if err != nil {
		_, err = h.db.exec(ctx, settleSQL, p.scope, p.key, "failed", nil, nil)
		return res, errors.Join(errFailed, err)
	}
	body, _ := json.Marshal(res) // Strings and integers always encode.
	if h.withOrder {
		return res, h.db.settleWithOrder(ctx, orderOf(p.request), p.scope, p.key, "paid", res.ID, body)
	}
	_, err = h.db.exec(ctx, settleSQL, p.scope, p.key, "paid", res.ID, body)
	return res, err
}

func (h *handwritten) replay(ctx context.Context, p payment) (res result, err error) {
	var status string
	var stored, body []byte
	_, fingerprint := encode(p.request)
	switch err := h.db.read(ctx, p, &status, &stored, &body); {
	case err != nil:
		return res, err
	case !bytes.Equal(stored, fingerprint):
		return res, errMismatch
	case status == "started":
		return res, errInProgress
	case status == "failed":
		return res, errFailed
	}
	err = json.Unmarshal(body, &res)
	return res, err
}

// purge deletes what has expired, as often and in the same batches as a reconciler.
func (h *handwritten) purge(ctx context.Context) {
	for tick := time.Tick(time.Second); ; {
		if n, _ := h.db.exec(ctx, purgeSQL, time.Now().UnixMicro()); n == 1000 {
			continue
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

func encode(r request) (body, fingerprint []byte) {
	body, _ = json.Marshal(r) // Strings and integers always encode.
	sum := sha256.Sum256(body)
	return body, sum[:]
}
