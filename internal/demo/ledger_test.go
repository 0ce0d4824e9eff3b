package demo

import (
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/operation"
)

type books struct {
	records []*operation.Record
	ledger  []restfake.Entry
}

func agreeingBooks() *books {
	b := &books{}
	for i, o := range orders() {
		r := &operation.Record{
			ID: operation.ID{byte(i)}, Key: o.key(), Retention: operation.Forever,
			Status: operation.StatusCommitted, Request: o.request(), ProviderID: "ch-" + o.ID,
		}
		b.records = append(b.records, r)
		b.ledger = append(b.ledger, restfake.Entry{
			Reference: r.Reference(), Body: o.request(), ID: r.ProviderID,
			Requests: 1, Movements: 1, Faults: []restfake.Fault{restfake.None},
		})
	}
	return b
}

func TestTheAuditFindsEverySortOfDisagreement(t *testing.T) {
	if b := agreeingBooks(); audit(b.records, b.ledger) != nil {
		t.Fatal(audit(b.records, b.ledger))
	}
	for want, spoil := range map[string]func(*books){
		"requests: 1, charges: 2":      func(b *books) { b.ledger[0].Movements = 2 },
		"requests: 2, charges: 1":      func(b *books) { b.ledger[0].Requests = 2 },
		"requests: 0, charges: 0":      func(b *books) { b.ledger = b.ledger[1:] },
		"order-1 is no-effect":         func(b *books) { b.records[0].Status = operation.StatusNoEffect },
		"order-1 is unknown":           func(b *books) { b.records[0].Status = operation.StatusUnknown },
		`recorded as charge "another"`: func(b *books) { b.records[0].ProviderID = "another" },
		"with another request":         func(b *books) { b.ledger[0].Body = b.ledger[1].Body },
		"no record has the charge":     func(b *books) { b.records = b.records[1:] },
		"have 99 records":              func(b *books) { b.records, b.ledger = b.records[1:], b.ledger[1:] },
	} {
		b := agreeingBooks()
		spoil(b)
		if err := audit(b.records, b.ledger); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestChargesAreCountedByOrder(t *testing.T) {
	ledger := agreeingBooks().ledger
	ledger[0].Movements = 3
	ledger[1].Body = ledger[2].Body // Two references paid one order, and none the other.
	got := count(ledger)
	if got.once != orderCount-3 || got.repeatedly != 2 || got.never != 1 || dollars(got.overcharged) != "$75.00" {
		t.Fatalf("got %+v", got)
	}
}
