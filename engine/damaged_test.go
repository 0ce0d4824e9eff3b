package engine_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func TestDamagedNotesFailNoOtherRecordAndAreNeverReplaced(t *testing.T) {
	eachStore(t, func(t *testing.T, plain *fixture) {
		db, err := sql.Open(map[bool]string{true: "pgx", false: "sqlite"}[plain.postgres], plain.Database)
		wantErr(t, err, nil)
		defer db.Close()
		for name, f := range map[string]*fixture{"plain": plain, "encrypted": plain.withKeys(oldKey)} {
			ctx, charge, bad := t.Context(), f.register(chargeKind{Name: name}), name+" damaged"
			for _, key := range []string{name + " before", bad, name + " after"} {
				f.leaveUnknown(charge, key, enginetest.LoseAnswer)
			}
			const damage = `{"reason":`
			_, err := db.ExecContext(ctx, "UPDATE sekali_operations SET notes = $1 WHERE key = $2", []byte(damage), bad)
			wantErr(t, err, nil)

			f.provider.FailLookups(nil)
			f.Advance(2 * time.Hour)
			f.Reconcile()
			f.wantStatus(key(name+" before"), operation.StatusCommitted)
			f.wantStatus(key(name+" after"), operation.StatusCommitted)
			wantUnreadable(t, f.wantStatus(key(bad), operation.StatusUnknown).Unreadable(), "notes")
			wantSame(t, "records in a page", len(f.find(engine.Filter{Kind: name}).Records), 3)

			_, err = charge.Do(ctx, key(bad), payment{Amount: 500})
			wantUnreadable(t, err, "notes")
			_, err = charge.Cancel(ctx, key(bad))
			wantUnreadable(t, err, "notes")
			wantUnreadable(t, f.Engine.Hint(ctx, f.Engine.ID(key(bad))), "notes")
			var notes []byte
			wantErr(t, db.QueryRowContext(ctx, "SELECT notes FROM sekali_operations WHERE key = $1", bad).Scan(&notes), nil)
			wantSame(t, "the stored notes", string(notes), damage)
		}
		plain.wantLedger(6, 6)
	})
}
