package main

// transactions breaks what keeps the application's writes and the store's in one commit.
var transactions = []mutation{
	inPostgres("commit local work without its result", "lazy.go",
		"t.begun, *t.deferred, statement{sql: commit})", "t.begun, statement{sql: commit})",
		"TestLocalWorkWhoseResultCannotBeWrittenCommitsNothing"),
	inPostgres("leave a kept connection outside its transaction", "lazy.go",
		"return t.catchUpOrClose(ctx)", "return nil", "TestConnectionKeptFromFailedLocalWorkIsStillInTheTransaction"),
	inPostgres("drop the error of a hook's first statement", "hook.go",
		"t.begun != nil || t.conn.IsClosed()", "true", "TestHookThatDropsTheErrorOfItsFirstStatementIsNotDone"),
	inRules("let local work use up its retention", "local.go",
		"s.now.Sub(s.SettledAt) > slowLocalWork", "false", "TestSlowLocalWorkDoesNotUseUpItsRetention"),
	inPostgres("keep failed work that had no savepoint", "savepoint.go",
		"return w.restart(ctx)", "return ctx.Err()", "TestLazyTransactionsKeepTheContract"),
}
