package postgres

import "github.com/sekali-go/sekali/adapters/internal/table"

var (
	getOne  = "SELECT " + table.Names("") + " FROM sekali_operations WHERE bucket = $1 AND id = $2"
	getMany = "SELECT " + table.Names("o.") + ` FROM unnest($1::smallint[], $2::uuid[]) AS t (bucket, id)
		JOIN sekali_operations o ON o.bucket = t.bucket AND o.id = t.id`
)

// after spells a time that is some microseconds after another. An interval of
// microseconds holds no days, so no time zone can stretch it.
func after(base, micros string) string {
	return "(" + base + " + " + micros + " * interval '1 microsecond')"
}

const epoch = "timestamptz 'epoch'"

// leaseStatement takes the kind, the limit, the clock's offset, the time to be
// due by, and the length of the lease. Like purgeStatement, it repeats its
// condition outside, so as not to take a row that has changed meanwhile.
func leaseStatement(column string) string {
	dueBy := "coalesce(" + after(epoch, "$4::bigint") + ", " + after("now()", "$3::bigint") + ")"
	return `WITH due AS MATERIALIZED (
			SELECT bucket, id FROM sekali_operations WHERE kind = $1 AND ` + column + ` <= ` + dueBy + `
			ORDER BY ` + column + ` LIMIT $2 FOR UPDATE SKIP LOCKED)
		UPDATE sekali_operations o SET ` + column + ` = ` + after("now()", "($3::bigint + $5::bigint)") + ` FROM due
		WHERE o.bucket = due.bucket AND o.id = due.id AND (o.` + column + ` <= ` + dueBy + `) IS TRUE
		RETURNING ` + table.Names("o.")
}

// purgeStatement takes the limit and the clock's offset. IS TRUE keeps the
// planner from finding the outer rows by expiry instead of by key.
var purgeStatement = `WITH expired AS MATERIALIZED (
		SELECT bucket, id FROM sekali_operations WHERE expires_at <= ` + after("now()", "$2::bigint") + `
		ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED)
	DELETE FROM sekali_operations o USING expired
	WHERE o.bucket = expired.bucket AND o.id = expired.id AND (o.expires_at <= ` + after("now()", "$2::bigint") + `) IS TRUE
	RETURNING true`
