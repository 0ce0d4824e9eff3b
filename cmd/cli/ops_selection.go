package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// selection is a filter that is pinned to the time of a preview. Ages count from
// then, and what was created later is left out.
type selection struct {
	engine *engine.Engine
	clock  func() time.Time
	filter engine.Filter
	asOf   time.Time
}

// code confirms a verb on this selection and this database, and no other.
func (s selection) code(verb string) string {
	micros := strconv.FormatInt(s.asOf.UnixMicro(), 36)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %#v", verb, micros, s.engine.ID(operation.Key{}), s.filter))
	return fmt.Sprintf("%s-%x", micros, sum[:3])
}

// confirmed returns the selection of the preview that gave code.
func (s selection) confirmed(verb, code string) (selection, error) {
	text, _, _ := strings.Cut(code, "-")
	micros, err := strconv.ParseInt(text, 36, 64)
	if s.asOf = time.UnixMicro(micros); err != nil || s.code(verb) != code {
		return s, badInput(errors.New("that code is not from a preview of this command with these filters; run it without --confirm first"))
	}
	return s, nil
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
