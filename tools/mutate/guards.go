package main

const ambiguousCells = "TestWhatIsAmbiguousIsRefusedByLineAndColumn"

// guards breaks what keeps a spreadsheet, an operator or a deployment from moving the wrong money.
var guards = []mutation{
	// A spreadsheet.
	{
		name: "guess the decimal mark of 1.500",
		file: "cmd/cli/internal/sheet/cell.go",
		old:  `case mark == "" && comma != "" && comma != point:`,
		new:  "case false:",
		pkg:  "cmd/cli/internal/sheet", test: "TestANumberIsReadOnlyIfItCanBeReadInOneWay",
	},
	{
		name: "take a cell that a spreadsheet has rounded",
		file: "cmd/cli/internal/sheet/cell.go",
		old:  "case scientific.MatchString(cell):",
		new:  "case false:",
		pkg:  "cmd/cli/internal/sheet", test: "TestANumberIsReadOnlyIfItCanBeReadInOneWay",
	},
	inCLI("pay a row of totals", "internal/batch/table.go",
		"case i == t.key && sheet.HasTotal(cell):", "case false:", ambiguousCells),
	inCLI("send a row with an empty amount", "internal/batch/table.go",
		`case cell == "" && c.amount:`, "case false:", ambiguousCells),
	inCLI("pay again the keys that a spreadsheet has respelled", "internal/batch/keys.go",
		"records[i] != nil && !records[i].Expired(now)", "false", "TestKeysThatASpreadsheetHasRespelledAreNotPaidAgain"),
	inCLI("pay one subject twice in an exclusive run", "internal/batch/file.go",
		"engine.Exclusive(l.subject)", "engine.Subject(l.subject)", "TestAnExclusiveRunPaysEachSubjectOnce"),

	// An audit.
	inCLI("audit a double payment as agreed", "internal/audit/judge.go",
		"case paid > 1 &&", "case false &&", "TestAFeeOrAPartReturnHidesNoPaymentFromAnAudit"),
	inCLI("audit another currency as agreed", "internal/audit/judge.go",
		"here.Currency == there.Currency", "true", "TestTheSameAmountInAnotherCurrencyIsADifference"),

	// A service.
	inRules("open a breaker for one scope's bad requests", "status.go",
		"return BadRequest", "return Unhealthy", "TestOnlyAProvidersOwnTroubleCountsAgainstIt"),
	{
		name: "give stored operations a new installation",
		file: "adapters/internal/table/schema.go",
		old:  "func(Scanner) error { return errDamaged }",
		new:  "func(Scanner) error { return nil }",
		pkg:  "adapters/sqlite", test: "TestNewerSchemaIsUsedOnlyIfItAllowsThisProgram",
	},
	inRules("tell a hook to undo a settlement that it never ran for", "hook.go",
		"ran := n.Hooks &^ n.HooksOwed;", "ran := n.Hooks;", "TestACorrectionNamesOnlyASettlementThatTheHookRanFor"),

	// An operator.
	inRules("commit another amount that the operator has not seen", "resolve.go",
		"case e.takesUnseenMismatch(s):", "case false:", "TestAnotherAmountIsNotCommittedUnseen"),
	inRules("change a final answer among many", "resolve.go",
		"if r.Status.Settled() && r.Status != word.Status {", "if false {", "TestAWordOnManyNeverChangesAFinalAnswer"),
	inDashboard("act on one of many that has changed since it was read", "many.go",
		"mark(r) != seen || ", "", "TestAWordOnManyLeavesOneThatWasTriedAgainSince"),
	inDashboard("admit a session that has signed out", "auth.go",
		"if a.remember(s, !ended); !ended {", "if a.remember(s, !ended); true {", "TestASignOutHoldsInEveryProcessAndAfterARestart/sqlite"),
}
