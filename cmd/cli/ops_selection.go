package cli

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// selection is a filter that is pinned to the time of a preview. Ages count from
// then, and what was created later is left out.
type selection struct {
	engine *engine.Engine
	clock  func() time.Time
	// command is what is done to the operations, such as "cancel them".
	command string
	filter  engine.Filter
	asOf    time.Time
	// shown is what the preview selected.
	shown tally
}

// tally stands for a set of operations, in few enough bytes to go into a code.
type tally struct {
	count int
	sum   uint32
}

func (t *tally) add(r *operation.Record) {
	t.count++
	t.sum += binary.BigEndian.Uint32(r.ID[12:]) // These bytes are a hash's.
}

// code confirms the command on this selection and this database, and no other.
func (s selection) code() string {
	pins := fmt.Sprintf("%x-%d-%x", s.asOf.UnixMicro(), s.shown.count, s.shown.sum)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %#v", s.command, pins, s.engine.ID(operation.Key{}), s.filter))
	return fmt.Sprintf("%s-%x", pins, sum[:3])
}

// confirmed returns the selection of the preview that gave code.
func (s selection) confirmed(code string) (selection, error) {
	var micros int64
	_, err := fmt.Sscanf(code, "%x-%d-%x", &micros, &s.shown.count, &s.shown.sum)
	if s.asOf = time.UnixMicro(micros); err != nil || s.code() != code {
		return s, badInput(errors.New("that code is not from a preview of this command with these filters; run it without --confirm first"))
	}
	return s, nil
}

// previewed returns those of the selected operations that the preview had too. If
// the selection is no longer the same, it leaves out each that may have come to fit since.
func (s selection) previewed(ctx context.Context) (map[operation.ID]bool, error) {
	var now tally
	sure, doubtful := map[operation.ID]bool{}, map[operation.ID]bool{}
	err := s.each(ctx, func(r *operation.Record) {
		if now.add(r); s.mayHaveEntered(r) {
			doubtful[r.ID] = true
		} else {
			sure[r.ID] = true
		}
	})
	if now == s.shown {
		maps.Copy(sure, doubtful)
	}
	if err == nil && len(sure) > s.shown.count { // A transaction was still open during the preview.
		err = fmt.Errorf("%w: the filters select %d operations, and the preview had %d; run it without --confirm again",
			operation.ErrRefused, now.count, s.shown.count)
	}
	return sure, err
}

// mayHaveEntered reports whether r may not have fitted the filter at the preview.
func (s selection) mayHaveEntered(r *operation.Record) bool {
	f, history := s.filter, r.Notes.History
	if len(f.Statuses) == 0 && f.ProviderID == "" && f.Review == "" && !f.Flagged && !f.OwesHook && !f.Reversed {
		return false // The rest is fixed at insert.
	}
	// Every other change leaves a time in the record.
	return r.Status == operation.StatusPreparing || r.Status == operation.StatusInFlight ||
		r.SettledAt.After(s.asOf) || len(history) > 0 && history[len(history)-1].At.After(s.asOf)
}

func (s selection) page(ctx context.Context, cursor string) (engine.Page, error) {
	filter := s.filter
	filter.Cursor, filter.Limit = cursor, alignedRows
	if filter.MaxAge > 0 {
		// The store counts from its own time, which is a little later still.
		filter.MaxAge = max(filter.MaxAge, filter.MaxAge+s.clock().Sub(s.asOf)+time.Minute)
	}
	page, err := s.engine.Find(ctx, filter)
	page.Records = slices.DeleteFunc(page.Records, func(r *operation.Record) bool {
		age := s.asOf.Sub(r.CreatedAt)
		return age < s.filter.MinAge || s.filter.MaxAge > 0 && age > s.filter.MaxAge
	})
	return page, err
}

// maxTries bounds how often an act starts over because its record changed.
const maxTries = 8

// whileSelected acts on a record only at a version that the selection has.
func (s selection) whileSelected(ctx context.Context, r *operation.Record, act bulkAct) (*operation.Record, error) {
	one := s
	one.filter.Reference = r.ID.String()
	for try := 1; ; try++ {
		after, err := act(ctx, s, r)
		if !errors.Is(err, operation.ErrChanged) || try == maxTries {
			return after, err
		}
		page, err := one.page(ctx, "")
		if err != nil {
			return after, err
		}
		if len(page.Records) == 0 {
			return after, fmt.Errorf("%w and no longer fits the filter, so it was left alone", operation.ErrChanged)
		}
		r = page.Records[0]
	}
}

// each visits every selected operation once.
func (s selection) each(ctx context.Context, visit func(*operation.Record)) error {
	for cursor := ""; ; {
		page, err := s.page(ctx, cursor)
		if err != nil {
			return err
		}
		for _, r := range page.Records {
			if err := ctx.Err(); err != nil {
				return err
			}
			visit(r)
		}
		if cursor = page.Next; cursor == "" {
			return nil
		}
	}
}
