package engine

import (
	"context"
	"time"

	"github.com/sekali-go/sekali/operation"
)

// Revoke tells every process that shares the database, for the period, that a credential
// no longer holds. The dashboard uses it for a session that has signed out. name is
// stored as it is, so give a digest.
func (e *Engine) Revoke(ctx context.Context, name string, period time.Duration) error {
	key := revocationKey(name)
	if err := key.Validate(); err != nil {
		return err
	}
	// It has no kind, so no list or count has it, and it is purged like any record.
	_, _, err := e.store.Write(ctx, []Write{{New: &operation.Record{
		ID: e.ID(key), Key: key, Status: operation.StatusCancelled, Version: 1,
		CreatedAt: operation.Origin(), ExpiresAt: operation.Origin().Add(period),
	}}})
	return err
}

// Revoked reports whether [Engine.Revoke] was called for name. After its period, it may
// report either.
func (e *Engine) Revoked(ctx context.Context, name string) (bool, error) {
	records, _, err := e.store.Get(ctx, []operation.ID{e.ID(revocationKey(name))})
	return err == nil && records[0] != nil, err
}

func revocationKey(name string) operation.Key {
	return operation.Key{Scope: "sekali", Name: name, Path: "revoked"}
}
