package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

func TestAWrongCommandLineIsRefused(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	for args, says := range map[string]string{
		"rnu":                                      "run",
		"ops":                                      "needs a command",
		"ops lst":                                  `unknown command "lst"`,
		"migrate now":                              `unexpected argument "now"`,
		"migrate --force":                          "unknown flag",
		"run charge":                               "missing FILE",
		"run charge -":                             `"scope" not set`,
		"run charge - --scope=":                    "scope is empty",
		"run charge - --scope s --concurrency 0":   "--concurrency must be",
		"run charge - --scope s --attempts 0":      "--attempts must be",
		"run charge - --scope s --wait -1s":        "negative",
		"run refund - --scope s":                   "its kinds are: charge",
		"run charge nowhere --scope s":             "nowhere",
		"run charge . --scope s":                   "is a directory",
		"serve":                                    "has no clients",
		"reconcile --budget 1s":                    "needs --once",
		"reconcile --once --budget 0":              "above zero",
		"ops show pay-1":                           "not an operation's ID",
		"ops resolve " + exampleID:                 `"as", "reason", "version" not set`,
		"ops list --state paid":                    "--state takes: claimed, ",
		"ops list --detail=":                       "--detail takes: queued, ",
		"ops list --subject=":                      "is empty",
		"ops list --state failed --detail pending": "no operation can have",
	} {
		f.sekali(exitBadInput, strings.Fields(args)...).says(says)
	}
	f.wantNoFile()
}

func (f *fixture) wantNoFile() {
	f.Helper()
	if _, err := os.Stat(f.db.Source); err == nil {
		f.Fatal("the database was created")
	}
}

func TestHelpAndVersionNeedNoConfig(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.config = "nowhere.yaml"
	f.sekali(exitOK, "--help").says("Exit codes:", "reconcile")
	f.sekali(exitOK, "ops", "resolve", "--help").says("Examples:", "--provider-id")
	f.sekali(exitOK, "--version").says("sekali version")
	f.sekali(exitBadInput, "migrate").says(`no config file "nowhere.yaml"`)
}

func TestConfigCheckTouchesNoDatabase(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	f.sekali(exitOK, "config", "check").says("is valid", "kinds charge")
	f.sekali(exitOK, "--json", "config", "check").says(`"valid":true`)
	f.configure("timout: 1s")
	f.sekali(exitBadInput, "config", "check", "--json").says(`"valid":false`, "sekali.yaml: line 14: kinds.charge.timout")
	f.wantNoFile()
}

func TestCommandsSayWhenMigrateIsNeeded(t *testing.T) {
	each(t, func(f *fixture) {
		for _, args := range []string{"reconcile", "reconcile --once", "ops list", "ops show " + exampleID, "ops cancel " + exampleID} {
			f.sekali(exitFailure, strings.Fields(args)...).says(`run "sekali migrate"`)
		}
		f.wantNoFile()
		f.sekali(exitOK, "migrate", "--json").says(`"migrated":true`)
		f.sekali(exitOK, "migrate").says("up to date")
		f.sekali(exitOK, "ops", "list").says("no operations")
		f.sekali(exitNotFound, "ops", "show", exampleID).says("no such operation")
	})
}

func TestReconcileSettlesWithoutCalling(t *testing.T) {
	each(t, func(f *fixture) {
		f.configure("backoff: {min: 1us, max: 1us}")
		f.run(exitUnsettled, payment(1, "pending")+payment(2, "pending"), "--wait", "0")
		ops := f.list()

		f.fake.Complete(ops["pay-1"].Reference, restfake.Paid)
		f.sekali(exitOK, "reconcile", "--once", "--json").says(`"checked":2,"committed":1,`, `"unresolved":1`)
		f.sekali(exitOK, "reconcile", "--once").says("checked 1 unresolved 1")

		service := f.start("reconcile")
		service.logs("unresolved=1")
		f.fake.Complete(ops["pay-2"].Reference, restfake.Declined)
		service.logs("declined=1")
		service.interrupt()
		service.exits(exitOK)

		want(f, "detail", f.show(ops["pay-2"].ID).Detail, "declined")
		f.wantLedger(2, 1)
	})
}
