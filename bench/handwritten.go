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
	insertSQL = `INSERT INTO payments (scope, key, status, fingerprint, request, expires_at) VALUES ($1, $2, 'started', $3, $4, $5)`
	claimSQL  = insertSQL + ` ON CONFLICT DO NOTHING`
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
	// before and after, if they are set, share the transactions of the insert and the update.
	before, after func(request) statement
}

type statement struct {
	sql  string
	args []any
}

// driver runs prepared statements.
type driver interface {
	exec(ctx context.Context, query string, args ...any) (rows int64, err error)
	read(ctx context.Context, p payment, into ...any) error
	// transact runs statements in one transaction. It reports false, with none made, if
	// one would repeat a key.
	transact(ctx context.Context, statements ...statement) (bool, error)
	// claimWorkSettle runs claim and, if that inserts a row, work and then the
	// statement that it returns, in one transaction.
	claimWorkSettle(ctx context.Context, claim statement, work func(tx any) (statement, error)) (bool, error)
}

func openHandwritten(ctx context.Context, d *database, call provider, more ...string) (*handwritten, error) {
	h := &handwritten{call: call}
	var err error
	if d.postgres() {
		h.db, err = openPostgresDriver(ctx, d)
	} else {
		h.db, err = openSQLiteDriver(ctx, d, more)
	}
	return h, err
}

// openPeer returns the trial's hand-written system, with any statements prepared.
func (t *trial) openPeer(ctx context.Context, more ...string) (*handwritten, error) {
	h, err := openHandwritten(ctx, &t.database, t.charge, more...)
	if plain, ok := h.db.(postgresDriver); ok && t.System == "tuned" {
		h.db = pipelinedDriver{plain}
		// A server that lacks lz4 lacks it for sekali too.
		_ = t.exec(ctx, "ALTER TABLE payments ALTER request SET COMPRESSION lz4, ALTER result SET COMPRESSION lz4")
	}
	return h, err
}

func (h *handwritten) target(do func(context.Context, payment) (result, error)) target {
	return target{paid: handwrittenPaid, do: func(ctx context.Context, p payment) error {
		_, err := do(ctx, p)
		return err
	}}
}

func (h *handwritten) pay(ctx context.Context, p payment) (result, error) {
	claimed, err := h.claim(ctx, p)
	if err != nil {
		return result{}, err
	} else if !claimed {
		return h.replay(ctx, p)
	}
	return h.send(ctx, p)
}

func (h *handwritten) claim(ctx context.Context, p payment) (bool, error) {
	if h.before != nil {
		return h.db.transact(ctx, statement{insertSQL, claimArgs(p)}, h.before(p.request))
	}
	rows, err := h.db.exec(ctx, claimSQL, claimArgs(p)...)
	return rows == 1, err
}

func claimArgs(p payment) []any {
	body, fingerprint := encode(p.request)
	return []any{p.scope, p.key, fingerprint, body, time.Now().Add(retention).UnixMicro()}
}

func settle(p payment, res result) statement {
	body, _ := json.Marshal(res) // Strings and integers always encode.
	return statement{settleSQL, []any{p.scope, p.key, "paid", res.ID, body}}
}

// payLocally is for a payment whose only effect is in the database.
func (h *handwritten) payLocally(ctx context.Context, p payment) (res result, err error) {
	claimed, err := h.db.claimWorkSettle(ctx, statement{claimSQL, claimArgs(p)}, func(tx any) (_ statement, err error) {
		if err = execIn(ctx, tx, addToTotal(p.request)); err == nil {
			res, err = h.call(ctx, p.request)
		}
		return settle(p, res), err
	})
	if err == nil && !claimed {
		return h.replay(ctx, p)
	}
	return res, err
}

// send makes the call of a claimed key. It is recorded even if the caller leaves.
func (h *handwritten) send(ctx context.Context, p payment) (result, error) {
	ctx = context.WithoutCancel(ctx)
	res, err := h.call(ctx, p.request)
	if err != nil {
		_, err = h.db.exec(ctx, settleSQL, p.scope, p.key, "failed", nil, nil)
		return res, errors.Join(errFailed, err)
	}
	if paid := settle(p, res); h.after != nil {
		_, err = h.db.transact(ctx, paid, h.after(p.request))
	} else {
		_, err = h.db.exec(ctx, paid.sql, paid.args...)
	}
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
