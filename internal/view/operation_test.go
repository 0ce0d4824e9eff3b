package view_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

func TestEveryMemberIsThereAndAbsentOnesAreNull(t *testing.T) {
	at := time.Date(2030, 1, 2, 10, 0, 0, 0, time.FixedZone("", 7*60*60))
	base := operation.Record{Key: operation.Key{Scope: "shop", Name: "k"}, Kind: "charge", CreatedAt: at, Attempt: 1, Request: []byte(`"secret"`)}
	head := `{"id":"00000000-0000-0000-0000-000000000000","reference":"` + base.Reference() + `","scope":"shop","key":"k",`

	committed, unknown := base, base
	committed.Status, committed.Subject, committed.ProviderID = operation.StatusCommitted, "order:1", "ch_1"
	committed.Review, committed.Result, committed.SettledAt = operation.Conflict, []byte(`{"n":1.50}`), at
	unknown.Status, unknown.Result = operation.StatusUnknown, []byte(`{"status":"a decline that does not stand yet"}`)

	for record, want := range map[*operation.Record]string{
		&committed: `"subject":"order:1","kind":"charge","state":"committed","detail":null,"attempt":1,"provider_id":"ch_1",` +
			`"review":"conflict","result":{"n":1.50},"created_at":"2030-01-02T03:00:00Z","settled_at":"2030-01-02T03:00:00Z","reversed_at":null,"reversal_reason":null,"repeats":0}`,
		&unknown: `"subject":null,"kind":"charge","state":"calling-external","detail":"unknown","attempt":1,"provider_id":null,` +
			`"review":null,"result":null,"created_at":"2030-01-02T03:00:00Z","settled_at":null,"reversed_at":null,"reversal_reason":null,"repeats":0}`,
	} {
		if got, err := json.Marshal(view.Of(record)); err != nil || string(got) != head+want {
			t.Errorf("got %s, %v\nwant %s", got, err, head+want)
		}
	}
}
