package postgres

import "github.com/sekali-go/sekali/adapters/internal/table"

var (
	getOne  = "SELECT " + table.Names("") + ", statement_timestamp() FROM sekali_operations WHERE bucket = $1 AND id = $2"
	getMany = "SELECT " + table.Names("o.") + `, statement_timestamp() FROM unnest($1::smallint[], $2::uuid[]) AS t (bucket, id)
		JOIN sekali_operations o ON o.bucket = t.bucket AND o.id = t.id`
	// No planner setting reaches a worker for a read, so the limit forces one probe for each ID.
	getBucket = "SELECT " + table.Names("o.") + `, NULL::timestamptz FROM unnest($1::smallint[], $2::uuid[]) AS t (bucket, id),
		LATERAL (SELECT * FROM sekali_operations o WHERE o.bucket = t.bucket AND o.id = t.id AND ` + pinned("$3") + " LIMIT 1) o"
)

// after spells a time that is some microseconds after another. An interval of
// microseconds holds no days, so no time zone can stretch it.
func after(base, micros string) string {
	return "(" + base + " + " + micros + " * interval '1 microsecond')"
}

const epoch = "timestamptz 'epoch'"

// choreClock spells the store's clock from a chore's second parameter. That is an
// offset or, on Citus, the coordinator's time, since now() would be a worker's.
func choreClock(distributed bool) string {
	if distributed {
		return after(epoch, "$2::bigint")
	}
	return after("now()", "$2::bigint")
}

// inBucket returns the condition that Citus needs on each table of a chore.
func inBucket(param string, distributed bool) string {
	if distributed {
		return " AND " + pinned(param)
	}
	return ""
}

func dueBy(distributed bool) string {
	if distributed { // Citus takes no sum of times inside coalesce.
		return after(epoch, "coalesce($4::bigint, $2::bigint)")
	}
	return "coalesce(" + after(epoch, "$4::bigint") + ", " + choreClock(false) + ")"
}

// leaseStatement is a [chore] that takes the kind and the time to be due by, and then
// the length of the lease. Like purgeStatement, it repeats its condition outside, so
// as not to take a row that has changed meanwhile.
func leaseStatement(column string, distributed bool) string {
	due, bucket := column+" <= "+dueBy(distributed), inBucket("$6", distributed)
	return `WITH due AS MATERIALIZED (
			SELECT bucket, id FROM sekali_operations o WHERE kind = $3 AND ` + due + bucket + `
			ORDER BY ` + column + ` LIMIT $1 FOR UPDATE SKIP LOCKED)
		UPDATE sekali_operations o SET ` + column + ` = ` + after(choreClock(distributed), "$5::bigint") + ` FROM due
		WHERE o.bucket = due.bucket AND o.id = due.id AND (o.` + due + `) IS TRUE` + bucket + `
		RETURNING ` + table.Names("o.")
}

func surveyLease(column string) string {
	return "SELECT bucket FROM sekali_operations WHERE kind = $3 AND " + column + " <= " + dueBy(true) +
		" AND bucket <> ALL ($5::smallint[]) ORDER BY " + column + " LIMIT $1"
}

// purgeStatement is a [chore]. IS TRUE keeps the planner from finding the outer rows
// by expiry instead of by key.
func purgeStatement(distributed bool) string {
	expired, bucket := "expires_at <= "+choreClock(distributed), inBucket("$3", distributed)
	return `WITH expired AS MATERIALIZED (
		SELECT bucket, id FROM sekali_operations o WHERE ` + expired + bucket + `
		ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED)
	DELETE FROM sekali_operations o USING expired
	WHERE o.bucket = expired.bucket AND o.id = expired.id AND (o.` + expired + `) IS TRUE` + bucket + `
	RETURNING true`
}

var surveyPurge = "SELECT bucket FROM sekali_operations WHERE expires_at <= " + choreClock(true) +
	" AND bucket <> ALL ($3::smallint[]) ORDER BY expires_at LIMIT $1"
