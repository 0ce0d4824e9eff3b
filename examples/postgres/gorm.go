package shop

import (
	"context"
	"database/sql"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/sekali-go/sekali/adapters/postgres"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/operation"
)

type order struct {
	ID     string
	PaidBy *string
}

func submitWithGORM(ctx context.Context, db *gorm.DB, charge *charges, key operation.Key, payment bank.Payment) error {
	return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if _, err := charge.SubmitTx(ctx, postgres.SQLTx(sqlTx(tx)), key, payment); err != nil {
			return err
		}
		return tx.Clauses(clause.OnConflict{DoNothing: true}).Create(&order{ID: payment.Order}).Error
	})
}

// sqlTx returns nil, which sekali refuses, if tx is not a transaction.
func sqlTx(tx *gorm.DB) *sql.Tx {
	conn := tx.Statement.ConnPool
	if prepared, ok := conn.(*gorm.PreparedStmtTX); ok {
		conn = prepared.Tx
	}
	inner, _ := conn.(*sql.Tx)
	return inner
}

func gormHook(db *gorm.DB) hook {
	return postgres.SQLHook(func(ctx context.Context, tx *sql.Tx, s settled) error {
		session := db.WithContext(ctx)
		session.Statement.ConnPool = tx
		row, id := session.Model(&order{ID: s.Request.Order}), s.Record.ID.String()
		if s.Record.Status != operation.StatusCommitted {
			return row.Where("paid_by = ?", id).Update("paid_by", nil).Error
		}
		return row.Update("paid_by", id).Error
	})
}
