//go:build linux

package crashtest

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/crashtest/judge"
	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

// gather fills the cases in. It reads the records first, then the application's
// rows and then the ledger, so that whatever a record claims is there to be found.
func (r *run) gather(ctx context.Context) error {
	byName := map[string]*judge.Case{}
	for _, c := range r.cases {
		c.Record, c.Request, c.Effects, c.Lines = nil, nil, nil, nil
		byName[c.Name()] = c
	}
	err := r.db.with(ctx, func(store engine.Store, db *sql.DB) error {
		if err := gatherRecords(ctx, store, byName); err != nil {
			return err
		}
		return gatherEffects(ctx, db, byName)
	})
	if err != nil {
		return err
	}
	r.ledger = plan.Ledger{} // Decoding would leave old values in the members that the JSON omits.
	if err := r.tellProvider(ctx, http.MethodGet, "/ledger", nil, &r.ledger); err != nil {
		return err
	}
	for _, line := range r.ledger.Lines {
		if c := byName[plan.Payment{Amount: line.Amount}.Name()]; c != nil {
			c.Lines = append(c.Lines, line)
		} else if line.Moved > 0 || len(line.Calls) > 0 {
			return fmt.Errorf("the ledger has %s, which is no payment's", line.Reference)
		}
	}
	return nil
}

func gatherRecords(ctx context.Context, store engine.Store, byName map[string]*judge.Case) error {
	records, _, err := store.List(ctx, engine.Filter{})
	for _, record := range records {
		c := byName[record.Key.Name]
		if c == nil {
			return fmt.Errorf("the record %s is no payment's", record.ID)
		}
		place := &c.Request
		if slices.Contains(plan.Kinds(), plan.Kind(record.Kind)) {
			place = &c.Record
		}
		if *place != nil {
			return fmt.Errorf("%s has two records", c.Name())
		}
		*place = record
	}
	return err
}

func gatherEffects(ctx context.Context, db *sql.DB, byName map[string]*judge.Case) error {
	rows, err := db.QueryContext(ctx, plan.SelectEffects)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		var what plan.Outcome
		if err := rows.Scan(&name, &what); err != nil {
			return err
		}
		if byName[name] == nil {
			return fmt.Errorf("the effect for %q is no payment's", name)
		}
		byName[name].Effects = append(byName[name].Effects, what)
	}
	return rows.Err()
}

func (r *run) tellProvider(ctx context.Context, method, path string, message, answer any) error {
	ctx, stop := context.WithTimeout(ctx, waitLimit)
	defer stop()
	body, _ := json.Marshal(message) // It holds only what JSON can.
	request, err := http.NewRequestWithContext(ctx, method, r.provider.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := r.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if answer == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
