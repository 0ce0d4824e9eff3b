package main

const (
	interleavings = "TestPromisesHoldInEveryInterleaving/"
	storeContract = "TestStoreKeepsTheContract/"
)

var mutations = []mutation{
	// Sent once.
	{
		name: `believe "not found" at once`,
		file: "operation/absent.go",
		old:  "case p.AbsentAfter > 0 && !f.StartedAt.Before(r.absentAt(p)):",
		new:  "default:",
		pkg:  "internal/interleave", test: interleavings + "two-callers/plain",
	},
	{
		name: `believe "not found" before AbsentAfter has passed`,
		file: "operation/absent.go",
		old:  "p.AbsentAfter > 0 && !f.StartedAt.Before(r.absentAt(p))",
		new:  "p.AbsentAfter > 0 && !f.StartedAt.Before(r.Deadline)",
		pkg:  "engine", test: "TestPresumedAbsenceFreesTheKeyAndKeepsTheReference",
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
		file: "engine/do.go",
		old:  "// The write may have been made. Only making it again can tell.",
		new:  "return newSnapshot(next, now, time.Now()), true, nil",
		pkg:  "engine", test: "TestStoreThatIsDownSendsNothingAndHoldsNoPermit",
	},
	{
		name: "send on a write that was only seen",
		file: "engine/do.go",
		old:  "return k.confirm(stored)",
		new:  "return stored, true, nil",
		pkg:  "internal/crashtest/database", test: "TestClaimThatAFailoverLosesWasNeverSent",
	},
	{
		name: "trust a commit that missed its standby",
		file: "adapters/postgres/pool.go",
		old:  "conn.OnNotice = noteUnreplicated",
		new:  "conn.OnNotice = nil",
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
		old:  "called.Verdict = operation.Unknown\n",
		new:  "called.Verdict = operation.Unknown; if callCtx.Err() != nil { called.Verdict = operation.NoEffect }\n",
		pkg:  "engine", test: "TestAnswerThatTimesOutIsSettledByALookup",
	},
	{
		name: "apply a stale verdict",
		file: "operation/finding.go",
		old:  "case !r.isCurrent(f.Target):",
		new:  "case false:",
		pkg:  "internal/interleave", test: interleavings + "two-callers",
	},
	{
		name: "commit a payment of another amount",
		file: "operation/finding.go",
		old:  `case f.Mismatch != "" && (f.Verdict == Succeeded || f.Verdict == Pending):`,
		new:  "case false:",
		pkg:  "engine", test: "TestLookupOfAnotherAmountSettlesNothingAndIsFlagged",
	},
	{
		name: "answer Cancel with nil while a recheck is owed",
		file: "operation/cancel.go",
		old:  `return fmt.Errorf("%w: a call that was never found is still to be rechecked", ErrUnresolved)`,
		new:  "_ = fmt.Sprint; return nil",
		pkg:  "engine", test: "TestCancelOfAPresumedNoEffectWaitsForItsRechecks",
	},
	{
		name: "free a subject while a recheck is owed",
		file: "operation/schedule.go",
		old:  "r.Review == Conflict || len(r.Notes.Rechecks) > 0)",
		new:  "r.Review == Conflict)",
		pkg:  "engine", test: "TestSubjectIsHeldWhileARecheckIsOwed",
	},

	// Nothing is stranded.
	{
		name: "never look up a call whose process died",
		file: "operation/schedule.go",
		old:  "if r.owned() {\n\t\treturn r.Deadline",
		new:  "if r.owned() {\n\t\treturn time.Time{}",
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
		file: "operation/claim.go",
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
		file: "operation/schedule.go",
		old:  "if !active && r.Retention != Forever {\n\t\tended := r.SettledAt",
		new:  "if (!active || r.Status.Unresolved()) && r.Retention != Forever {\n\t\tended := latest(r.SettledAt, r.CreatedAt)",
		pkg:  "reconciler", test: "TestRecordUnresolvedForThirtyDaysIsKeptAndNotSentAgain",
	},
	{
		// FOR UPDATE checks the condition again on the row that it locks, so the
		// outer condition is missed only when the lock goes too.
		name: "purge without the outer condition and the lock",
		file: "adapters/postgres/lease.go",
		old: " FOR UPDATE SKIP LOCKED)\n\tDELETE FROM sekali_operations o USING expired\n" +
			"\tWHERE o.bucket = expired.bucket AND o.id = expired.id AND (o.` + expired + `) IS TRUE",
		new: ") DELETE FROM sekali_operations o USING expired WHERE o.bucket = expired.bucket AND o.id = expired.id",
		pkg: "adapters/postgres", test: storeContract + "PurgeLeavesARecordMadeActiveMeanwhile",
	},

	// A database that has forgotten is noticed.
	{
		name: "trust a database with another identity",
		file: "adapters/internal/recovery/state.go",
		old:  `cause = means`,
		new:  `_ = means`,
		pkg:  "adapters/postgres", test: "TestRestoreStartsRecovery",
	},
	{
		name: "trust a database that lacks an acknowledged write",
		file: "adapters/internal/recovery/receipt.go",
		old:  `versions[i] < r.Version &&`,
		new:  `versions[i] < 0 &&`,
		pkg:  "adapters/sqlite", test: "TestRestoreStartsRecoveryAtTheNextOpen",
	},
	{
		name: "trust a table that was replaced under a connection",
		file: "adapters/postgres/write.go",
		old:  `if stamp.Valid {`,
		new:  `if false {`,
		pkg:  "adapters/postgres", test: "TestRestoreStartsRecovery",
	},
	{
		name: "trust a new connection unchecked",
		file: "adapters/postgres/recovery.go",
		old:  `if !s.checks.ready.Load() {`,
		new:  `if true {`,
		pkg:  "adapters/postgres", test: "TestMissedWriteStartsRecovery",
	},
	{
		name: "trust a deleted SQLite file",
		file: "adapters/sqlite/tx.go",
		old:  `err = s.verifyFiles()`,
		new:  `_ = s.verifyFiles()`,
		pkg:  "adapters/sqlite", test: "TestFileThatIsDeletedOrReplacedStopsTheStore",
	},
	{
		name: "trust a second installation in another schema",
		file: "adapters/postgres/migrate.go",
		old:  `case len(holders) == 0,`,
		new:  `case len(holders) >= 0,`,
		pkg:  "adapters/postgres", test: "TestSecondInstallationNeedsItsSchemaNamed",
	},
	{
		name: "trust a database that is not the pinned one",
		file: "adapters/internal/table/schema.go",
		old:  `|| m.Pin == schema.Installation`,
		new:  `|| schema.Version >= 0`,
		pkg:  "adapters/postgres", test: "TestPinRefusesAnotherDatabaseUntilAnEmptyOneAdoptsIt",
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
		file: "operation/claim.go",
		old:  "today != c.Fingerprint && !r.Notes.Redacted",
		new:  "today != c.Fingerprint",
		pkg:  "engine", test: "TestARedactedKeyStaysSpentAndEveryReplaySaysSo",
	},
	{
		name: "redact what is unresolved",
		file: "operation/redact.go",
		old:  "case r.Status.Unresolved():",
		new:  "case false:",
		pkg:  "operation", test: "TestRedactLeavesWhatHasWorkToFinish",
	},
	{
		name: "send a request that cannot be decrypted",
		file: "operation/apply.go",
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
