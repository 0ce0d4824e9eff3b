package main

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/examples/internal/bank"
)

func TestEachEventAndEachPromotionIsPaidOnce(t *testing.T) {
	f := newFixture(t)
	var out strings.Builder
	must(t, story(t.Context(), f.database, f.bank, &out))

	const want = `Cashback comes by queue.             acknowledged     rewards: 100
The queue delivers it again.         acknowledged     rewards: 100
It also comes as a webhook.          204 No Content   rewards: 100
Its ID comes with another amount.    dead letter      rewards: 100
A new event has the same amount.     acknowledged     rewards: 200
A welcome bonus comes.               204 No Content   rewards: 700
It comes again under a new ID.       204 No Content   rewards: 700
The bank made 3 payouts.
`
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", out.String(), want)
	}
	f.wantPaid(700)
}

func TestDeliveriesAtOnceToTwoConsumersCountOnce(t *testing.T) {
	f := newFixture(t)
	other, err := startService(t.Context(), f.database, f.bank.URL)
	must(t, err)
	defer other.close()

	var deliveries sync.WaitGroup
	for range 4 {
		deliveries.Go(func() { f.wantAnswer(f.byQueue, cashback, "acknowledged") })
		deliveries.Go(func() { f.wantAnswer(other.byWebhook, cashback, "204") })
	}
	deliveries.Wait()
	f.wantPaid(100)
}

func TestAnEventThatFailsIsHandledWhenItComesAgain(t *testing.T) {
	f := newFixture(t)
	_, err := f.store.DB().Exec("CREATE TRIGGER broken AFTER INSERT ON rewards BEGIN SELECT RAISE(FAIL, 'broken'); END")
	must(t, err)
	f.wantAnswer(f.byQueue, cashback, "requeued")
	f.wantAnswer(f.byWebhook, cashback, "503")
	f.wantPaid(0)

	_, err = f.store.DB().Exec("DROP TRIGGER broken")
	must(t, err)
	f.wantAnswer(f.byQueue, cashback, "acknowledged")
	f.wantPaid(100)
}

func TestARedactedEventIsAcknowledgedAndNotPaidAgain(t *testing.T) {
	f := newFixture(t)
	f.wantAnswer(f.byQueue, cashback, "acknowledged")
	f.wantPaid(100)
	_, err := f.app.Engine.Redact(t.Context(), engine.Redaction{Scope: "loyalty-service", Key: "event-1"})
	must(t, err)
	f.wantAnswer(f.byQueue, cashback, "acknowledged")
	f.wantPaid(100)
}

func TestABadEventIsRefusedAndUsesUpNoKey(t *testing.T) {
	f := newFixture(t)
	for _, body := range []string{
		`not JSON`,
		`{"account": "7", "amount": 100}`,
		`{"id": "event-1", "amount": 100}`,
		`{"id": "event-1", "account": "7", "amount": -100}`,
	} {
		f.wantAnswer(f.byQueue, body, "dead letter")
		f.wantAnswer(f.byWebhook, body, "422")
	}
	f.wantAnswer(f.byWebhook, cashback+strings.Repeat(" ", 64<<10), "400")
	unsigned := func(ctx context.Context, body string) (string, error) { return f.post(ctx, body, "") }
	f.wantAnswer(unsigned, cashback, "401")
	f.wantPaid(0)

	f.wantAnswer(f.byWebhook, cashback, "204")
	f.wantPaid(100)
}

type fixture struct {
	*service
	t        *testing.T
	database string
	bank     *bank.Fake
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	fake := bank.Start(restfake.Config{})
	t.Cleanup(fake.Close)
	database := filepath.Join(t.TempDir(), "rewards.db")
	s, err := startService(t.Context(), database, fake.URL)
	must(t, err)
	t.Cleanup(func() { must(t, s.close()) })
	return &fixture{service: s, t: t, database: database, bank: fake}
}

func (f *fixture) wantAnswer(deliver func(context.Context, string) (string, error), body, want string) {
	f.t.Helper()
	if got, err := deliver(f.t.Context(), body); !strings.HasPrefix(got, want) {
		f.t.Errorf("%.60s: got %q (%v), want %q", body, got, err, want)
	}
}

// wantPaid dispatches the payouts, and compares both the table and the bank's ledger with a total.
func (f *fixture) wantPaid(want int) {
	f.t.Helper()
	_, err := f.app.Engine.DispatchOnce(f.t.Context())
	must(f.t, err)
	stored, err := f.total(f.t.Context())
	must(f.t, err)
	paid := 0
	for _, entry := range f.bank.Ledger() {
		var payout bank.Payment
		must(f.t, json.Unmarshal(entry.Body, &payout))
		paid += entry.Movements * int(payout.Amount)
	}
	if stored != want || paid != want {
		f.t.Errorf("%d is stored and %d is paid, want %d", stored, paid, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
