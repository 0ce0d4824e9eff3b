package config_test

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

func TestRefundWaitSaysWhetherARefundWaitsForTheBank(t *testing.T) {
	fake := midtransfake.New(midtransfake.Config{RefundLag: time.Hour})
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	e, err := load(t, fmt.Sprintf(`database: unused.db
kinds:
  pay: &pay {adapter: midtrans-snap, retention: forever, secret: %s, base_url: %q}
  waits: {<<: *pay, adapter: midtrans-refund}
  accepts: {<<: *pay, adapter: midtrans-refund, refund_wait: none}
`, midtransfake.ServerKey, server.URL)).NewEngine(testdb.SQLite(t).Open(t), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	f := &till{T: t, engine: e}
	equal(t, fake.Pay(f.pay("pay", "paid", `{"transaction_details":{"gross_amount":5000}}`, operation.ErrPending).Reference()), nil)
	f.pay("waits", "first", `{"payment":"paid","amount":1000}`, operation.ErrPending)
	f.pay("accepts", "second", `{"payment":"paid","amount":1000}`, nil)
}
