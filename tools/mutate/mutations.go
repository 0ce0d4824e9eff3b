package main

import "slices"

const (
	interleavings = "TestPromisesHoldInEveryInterleaving/"
	storeContract = "TestStoreKeepsTheContract/"
)

var mutations = slices.Concat(promises, evidence, repeats, restores, transactions, guards)

var (
	inRules     = inPackage("internal/rules")
	inPostgres  = inPackage("adapters/postgres")
	inDashboard = inPackage("adapters/dashboard")
	inCLI       = inPackage("cmd/cli")
)

// inPackage makes mutations of the files under a package, which one of its own tests catches.
func inPackage(pkg string) func(name, file, old, broken, test string) mutation {
	return func(name, file, old, broken, test string) mutation {
		return mutation{name: name, file: pkg + "/" + file, old: old, new: broken, pkg: pkg, test: test}
	}
}

// searched is a mutation of package rules that the exhaustive search catches, with one
// cast and provider. The broken promise has to contain says.
func searched(name, file, old, broken, cast, says string) mutation {
	m := inRules(name, file, old, broken, interleavings+cast)
	m.pkg, m.says = "internal/interleave", says
	return m
}

var promises = []mutation{
	// Sent once.
	{
		name: `believe "not found" at once`,
		file: "internal/rules/absent.go",
		old:  "case s.p.AbsentAfter > 0 && !f.StartedAt.Before(s.absentAt()):",
		new:  "default:",
		pkg:  "internal/interleave", test: interleavings + "two-callers/plain",
	},
	{
		name: `believe "not found" before AbsentAfter has passed`,
		file: "internal/rules/absent.go",
		old:  "s.p.AbsentAfter > 0 && !f.StartedAt.Before(s.absentAt())",
		new:  "s.p.AbsentAfter > 0 && late",
		pkg:  "internal/rules", test: "TestAbsenceIsPresumedOnlyByALookupThatStartedLateEnough",
	},
	{
		name: "allow the transport's re-send",
		file: "adapters/sendonce/client.go",
		old:  "once.GetBody = nil",
		new:  "once.GetBody = req.GetBody",
		pkg:  "internal/crashtest", test: "TestCrashes/sqlite_keeps_every_promise",
		says: "charged twice (",
	},
	{
		name: "send after the deadline",
		file: "engine/attempt.go",
		old:  "!now.Before(deadline) || !now.Round(0).Before(deadline.Round(0))",
		new:  "now.IsZero()",
		pkg:  "engine", test: "TestClaimAcknowledgedAfterItsDeadlineSendsNothing",
	},

	// Written first.
	{
		name: "send before commit 1 is known to be made",
		file: "engine/start.go",
		old:  "// The write may have been made. Only making it again can tell.",
		new:  "return newSnapshot(next, now, time.Now()), true, nil",
		pkg:  "engine", test: "TestStoreThatIsDownSendsNothingAndHoldsNoPermit",
	},
	{
		name: "send on a write that was only seen",
		file: "engine/start.go",
		old:  "return k.confirm(stored, send)",
		new:  "return stored, true, nil",
		pkg:  "internal/crashtest/database", test: "TestClaimThatAFailoverLosesWasNeverSent",
	},
	{
		name: "trust a commit that missed its standby",
		file: "adapters/postgres/pool.go",
		old:  "if noteUnreplicated(pg, notice); onNotice != nil {",
		new:  "if onNotice != nil {",
		pkg:  "internal/crashtest/database", test: "TestClaimThatMissedItsStandbyIsSentOnlyOnceTheStandbyHasIt",
	},
	{
		name: "believe a standby",
		file: "adapters/postgres/recovery.go",
		old:  "case standby:",
		new:  "case false:",
		pkg:  "internal/crashtest/database", test: "TestStandbyThatLacksAKeyDecidesNothingAboutIt",
	},

	// Evidence settles.
	{
		name: "read a timeout as no effect",
		file: "engine/attempt.go",
		old:  "*value, called.Repeat = decoded, send.repeat\n",
		new:  "*value, called.Repeat = decoded, send.repeat; if callCtx.Err() != nil { called.Verdict = operation.NoEffect }\n",
		pkg:  "engine", test: "TestAnswerThatTimesOutIsSettledByALookup",
	},
	{
		name: "apply a stale verdict",
		file: "internal/rules/finding.go",
		old:  "if !s.isCurrent(f.Target) {",
		new:  "if false {",
		pkg:  "internal/interleave", test: interleavings + "two-callers/prepare+AbsentAfter",
	},
	{
		name: "commit a payment of another amount",
		file: "internal/rules/finding.go",
		old:  `case f.Mismatch != "", f.Conflict != "":`,
		new:  `case f.Conflict != "":`,
		pkg:  "internal/rules", test: "TestALookupThatDiffersFromTheRequestSettlesNothing",
	},
	{
		name: "answer Cancel with nil while a recheck is owed",
		file: "internal/rules/cancel.go",
		old:  `return fmt.Errorf("%w: a call that was never found is still to be rechecked", op.ErrUnresolved)`,
		new:  "_ = fmt.Sprint; return nil",
		pkg:  "internal/rules", test: "TestCancelWaitsForTheRechecks",
	},
	{
		name: "free a subject while a recheck is owed",
		file: "internal/rules/schedule.go",
		old:  "s.Review == op.Conflict || len(n.Rechecks) > 0)",
		new:  "s.Review == op.Conflict)",
		pkg:  "internal/rules", test: "TestASubjectIsHeldWhileMoneyMayHaveMoved",
	},

	// Nothing is stranded.
	{
		name: "never look up a call whose process died",
		file: "internal/rules/schedule.go",
		old:  "if s.owned() {\n\t\treturn s.Deadline",
		new:  "if s.owned() {\n\t\treturn time.Time{}",
		pkg:  "internal/interleave", test: interleavings + "two-reconcilers/plain",
	},
	{
		name: "mark a hook as done outside its transaction",
		file: "adapters/internal/table/tx.go",
		old:  "if err := markDone(rows); err != nil {",
		new:  "if err := markDone(nil); err != nil {",
		pkg:  "engine", test: "TestFailingHookIsUndoneBacksOffAndIsFlaggedUntilItWorks/pgx",
	},

	// Same key, same answer.
	{
		name: "replay for another request",
		file: "internal/rules/claim.go",
		old:  "if r.Fingerprint != c.Fingerprint {",
		new:  "if false {",
		pkg:  "internal/interleave", test: interleavings + "another-request/plain",
	},
	{
		name: "compare and set without the owner, in PostgreSQL",
		file: "adapters/postgres/shape.go",
		old:  `o.version, o.owner) = (" + table.Join(table.Key|table.Guard, value)`,
		new:  `o.version, true) = (" + table.Join(table.Key|table.Guard, value) + " IS NOT NULL"`,
		pkg:  "adapters/postgres", test: storeContract + "WriteNeedsVersionAndOwner",
	},
	{
		name: "compare and set without the owner, in SQLite",
		file: "adapters/sqlite/statements.go",
		old:  `(version, owner) = (" + table.Join(table.Guard, value)`,
		new:  `(version, true) = (" + table.Join(table.Guard, value) + " IS NOT NULL"`,
		pkg:  "adapters/sqlite", test: storeContract + "WriteNeedsVersionAndOwner",
	},

	// Nothing active is deleted.
	{
		name: "expire an unresolved record",
		file: "internal/rules/schedule.go",
		old:  "case s.Retention == op.Forever, s.Status.Unresolved(),",
		new:  "case s.Status.Unresolved() && s.Retention != op.Forever:\nreturn s.CreatedAt.Add(s.Retention)\ncase s.Retention == op.Forever,",
		pkg:  "internal/rules", test: "TestNothingActiveExpires",
	},
	{
		// FOR UPDATE checks the condition again on the row that it locks, so the
		// outer condition is missed only when the lock goes too.
		name: "purge by key, without the outer condition and the lock",
		file: "adapters/postgres/lease.go",
		old: "o.ctid = ANY (ARRAY(\n\t\tSELECT ctid FROM sekali_operations o WHERE ` + expired + bucket + `\n" +
			"\t\tORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))\n\tAND (o.` + expired + `) IS TRUE",
		new: "o.id = ANY (ARRAY(SELECT id FROM sekali_operations o WHERE ` + expired + bucket + ` ORDER BY expires_at LIMIT $1))",
		pkg: "adapters/postgres", test: storeContract + "PurgeLeavesARecordMadeActiveMeanwhile",
	},

	// PostgreSQL's surroundings.
	{
		name: "keep connections to a demoted server",
		file: "adapters/postgres/roundtrip.go",
		old:  "demoted(err) || conn.Conn().IsClosed()",
		new:  "conn.Conn().IsClosed()",
		pkg:  "adapters/postgres", test: "TestReadOnlySessionsWriteNothingAndAreReplaced",
	},
	{
		name: "lock a pooler's session to migrate",
		file: "adapters/postgres/migrate.go",
		old:  "SELECT pg_advisory_xact_lock($1), ",
		new:  "SELECT pg_advisory_xact_lock($1), pg_advisory_lock_shared($1 + 1), ",
		pkg:  "internal/crashtest/database", test: "TestEverythingWorksBehindPgBouncerInTransactionMode",
	},

	// Redaction and encryption.
	{
		name: "answer a redacted key with a mismatch",
		file: "internal/rules/claim.go",
		old:  "today != c.Fingerprint && !r.Notes.Redacted",
		new:  "today != c.Fingerprint",
		pkg:  "engine", test: "TestARedactedKeyStaysSpentAndEveryReplaySaysSo",
	},
	{
		name: "redact what is unresolved",
		file: "internal/rules/redact.go",
		old:  "case r.Status.Unresolved():",
		new:  "case false:",
		pkg:  "internal/rules", test: "TestRedactLeavesWhatHasWorkToFinish",
	},
	{
		name: "send a request that cannot be decrypted",
		file: "internal/rules/apply.go",
		old:  "err != nil && needsPayloads(event)",
		new:  "err != nil && !needsPayloads(event) && false",
		pkg:  "engine", test: "TestWithoutItsKeyARecordIsNeitherAbsentNorSentNorChanged",
	},
	{
		name: "let a payload open in another record",
		file: "engine/internal/seal/keyring.go",
		old:  "string(id[:])",
		new:  "string(id[:0])",
		pkg:  "engine", test: "TestAChangedOrMovedPayloadIsUnreadableAlone",
	},
}
