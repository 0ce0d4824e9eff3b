package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const repository = "../.."

func TestEveryMutationStillFitsTheCodeAndNamesATest(t *testing.T) {
	for _, m := range mutations {
		if _, err := m.apply(repository); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
		files, err := filepath.Glob(filepath.Join(repository, m.pkg, "*_test.go"))
		must(t, err)
		function, _, _ := strings.Cut(m.test, "/")
		found := false
		for _, file := range files {
			source, err := os.ReadFile(file)
			must(t, err)
			found = found || strings.Contains(string(source), "func "+function+"(")
		}
		if !found {
			t.Errorf("%s: %s has no %s", m.name, m.pkg, function)
		}
	}
}

func TestOnlyATestThatPassesAndThenFailsHasCaughtAnything(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{
		"go.mod":  "module rule\n",
		"rule.go": "package rule\nconst sends = 1\n",
		"rule_test.go": `package rule
import "testing"
func TestOnce(t *testing.T) { if sends != 1 { t.Fatal("sent twice") } }
func TestBlind(t *testing.T) {}
func TestFailing(t *testing.T) { t.Fail() }
func TestSkipping(t *testing.T) { t.Skip() }`,
	} {
		must(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	for _, c := range []struct{ old, new, test, says, want string }{
		{"1", "2", "TestOnce", "sent twice", "1 of 1 caught"},
		{"1", "2", "TestOnce", "never sent", "fails without saying"},
		{"1", "2", "TestBlind", "", "passes with the rule broken"},
		{"1", "2", "TestFailing", "", "does not run and pass"},
		{"1", "2", "TestOnce/missing", "", "does not run and pass"},
		{"1", "2", "TestSkipping", "", "is skipped"},
		{"1", "two", "TestOnce", "", "does not compile"},
		{"s", "z", "TestOnce", "", "not once"},
	} {
		var out strings.Builder
		err := tryAll(t.Context(), &out, root, []mutation{{file: "rule.go", old: c.old, new: c.new, test: c.test, says: c.says}})
		if !strings.Contains(out.String(), c.want) || (err == nil) != (c.want == "1 of 1 caught") {
			t.Errorf("%+v gave %v:\n%s", c, err, &out)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
