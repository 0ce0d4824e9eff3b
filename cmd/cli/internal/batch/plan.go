package batch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"sync/atomic"
	"unique"

	"golang.org/x/sync/errgroup"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

const planConcurrency = 32

// Part is some of a file's lines.
type Part struct {
	Lines  int
	Totals view.Totals
}

// Plan is what a run would find. Set Store, and call Make once.
type Plan struct {
	// Store is nil if there is no database yet, and so no operation.
	Store engine.Rows
	// Progress counts the lines that have been looked at.
	Progress atomic.Int64

	// New lines would be sent, and Settled ones replayed. Unsettled ones would be looked
	// up, and sent if they had no effect. The other two would be refused.
	New, Settled, Unsettled, Mismatch, SubjectTaken Part

	file    *File
	refused []*entry
	// subjects has a cut hash of each subject that a new line would hold.
	subjects map[[12]byte]struct{}
}

// Make reads the record of each line. It stores and sends nothing.
func (p *Plan) Make(ctx context.Context, file *File) error {
	p.file, p.subjects = file, map[[12]byte]struct{}{}
	var batch []place
	for at, err := range file.places() {
		if batch = append(batch, at); err == nil && len(batch) == rowsPerRead {
			err, batch = p.add(ctx, batch), batch[:0]
		}
		if err != nil {
			return err
		}
	}
	return p.add(ctx, batch)
}

// add looks at lines together, so that the engine can read their records in few round
// trips, and then counts them in order.
func (p *Plan) add(ctx context.Context, batch []place) error {
	lines, parts := make([]line, len(batch)), make([]*Part, len(batch))
	var readers errgroup.Group
	for first := range planConcurrency {
		readers.Go(func() (err error) {
			for i := first; i < len(batch) && err == nil; i += planConcurrency {
				if lines[i], err = p.file.read(batch[i]); err == nil {
					parts[i], err = p.partOf(ctx, lines[i])
				}
			}
			return err
		})
	}
	if err := cmp.Or(readers.Wait(), ctx.Err()); err != nil {
		return err
	}
	for i, part := range parts {
		if part == &p.New && p.file.exclusive {
			sum := sha256.Sum256([]byte(lines[i].subject))
			if _, taken := p.subjects[[12]byte(sum[:])]; taken {
				part = &p.SubjectTaken
			}
			p.subjects[[12]byte(sum[:])] = struct{}{}
		}
		p.count(part, batch[i], p.file.money.Of(lines[i].request))
	}
	p.Progress.Add(int64(len(batch)))
	return nil
}

func (p *Plan) count(part *Part, at place, money view.Money) {
	part.Lines++
	part.Totals.Add(money)
	switch part {
	case &p.Mismatch:
		p.refused = append(p.refused, &entry{place: at, status: mismatch, reason: unique.Make(operation.ErrMismatch.Error())})
	case &p.SubjectTaken:
		p.refused = append(p.refused, &entry{place: at, status: subjectTaken, reason: unique.Make(operation.ErrSubjectTaken.Error())})
	}
}

func (p *Plan) partOf(ctx context.Context, l line) (*Part, error) {
	if p.Store == nil {
		return &p.New, nil
	}
	// With a context that cannot end, the read needs no goroutine of its own.
	res, err := p.file.ask(context.WithoutCancel(ctx), p.file.kind.Peek, l)
	switch {
	case errors.Is(err, operation.ErrMismatch):
		return &p.Mismatch, nil
	case res.Record != nil && res.Record.Status.Settled():
		return &p.Settled, nil
	case res.Record != nil:
		return &p.Unsettled, nil
	case !errors.Is(err, operation.ErrNotFound):
		return nil, err
	case !p.file.exclusive:
		return &p.New, nil
	}
	holders, _, err := p.Store.List(ctx, engine.Filter{Scope: p.file.scope, Subject: l.subject, HoldsSubject: true, Limit: 1})
	if len(holders) > 0 {
		return &p.SubjectTaken, err
	}
	return &p.New, err
}

// RefusedLines returns the lines of Mismatch and SubjectTaken.
func (p *Plan) RefusedLines() List { return List{p.file, p.refused} }
