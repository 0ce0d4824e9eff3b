package postgres

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/operation"
)

// plain is the [dialect] for a table on one server.
type plain struct{}

func (plain) writePool(p *pools) *pgxpool.Pool { return p.writes }

// openings holds the statement that starts each round trip: on a session that a pooler
// may share, and on one that keepSettings has set up. There, reads and writes return
// the clock and the stamp themselves.
var openings = [...]struct{ shared, own string }{
	toWrite:        {opening(set(true, writeSettings...)), ""},
	toGet:          {opening(set(true, probeSettings...)), ""},
	toLeaseOrPurge: {opening(durable, set(true, probeSettings...)), opening(durable)},
	toFind:         {searchOpening, searchOpening},
	toSearch:       {searchOpening, searchOpening},
}

var searchOpening = opening(set(true, searchSettings...))

func (plain) frame(why purpose, ownSession bool, readOpening func(table.Scanner) error, statements []statement) []statement {
	switch o := openings[why]; {
	case !ownSession:
		return slices.Insert(statements, 0, statement{sql: setIsolation}, statement{sql: o.shared, row: readOpening})
	case o.own != "":
		return slices.Insert(statements, 0, statement{sql: o.own, row: readOpening})
	}
	return statements
}

func (plain) frameInTx(_ purpose, statements []statement) []statement { return statements }

func (plain) writes(rows []*table.Row) iter.Seq[part] {
	return func(yield func(part) bool) { yield(part{shape: shapeOf(rows), rows: rows}) }
}

var (
	getOne = "SELECT " + table.Names("") + ", statement_timestamp(), " + tableStamp +
		" FROM sekali_operations WHERE bucket = $1 AND id = $2"
	getMany = "SELECT " + table.Names("o.") + ", statement_timestamp(), " + tableStamp +
		" FROM unnest($1::smallint[], $2::uuid[]) AS t (bucket, id) JOIN sekali_operations o ON o.bucket = t.bucket AND o.id = t.id"
)

func (plain) gets(ids []operation.ID, read func(table.Scanner) error) []statement {
	if len(ids) == 1 {
		return []statement{{sql: getOne, args: []any{int64(ids[0].Bucket()), driverID(ids[0])}, row: read}}
	}
	return []statement{{sql: getMany, args: keyArrays(ids), row: read}}
}

func (plain) searchClock(_ context.Context, r rows) (string, time.Duration, error) {
	return "statement_timestamp()", r.clockOffset(), nil
}

// plainDue takes the store's offset as its clock.
var plainDue = dueTerms{
	clock:     after("now()", "$2::bigint"),
	dueBy:     "coalesce(" + after(epoch, "$4::bigint") + ", " + after("now()", "$2::bigint") + ")",
	inBuckets: func(string) string { return "" },
}

func (plain) leaseOrPurge(ctx context.Context, r rows, q dueQuery) (time.Time, error) {
	return r.run(ctx, toLeaseOrPurge, q.statement(plainDue, q.limit, r.clockOffset().Microseconds()))
}
