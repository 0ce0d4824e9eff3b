package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// mutation is one way to break a rule, and the test that has to notice.
type mutation struct {
	name string
	// file and pkg are relative to the repository.
	file string
	// old occurs exactly once in the file.
	old, new string
	pkg      string
	// test is a whole name as go test prints it. Its subtests count too.
	test string
	// says is part of the complaint, for a test that can fail in many ways.
	says string
}

// apply returns the file with the rule broken.
func (m mutation) apply(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file)) //nolint:gosec // The table names the files.
	if err != nil {
		return "", err
	}
	text := strings.ReplaceAll(string(source), "\r\n", "\n")
	if n := strings.Count(text, m.old); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once; update tools/mutate/mutations.go", m.file, m.old, n)
	}
	return strings.Replace(text, m.old, m.new, 1), nil
}

// try returns the test's complaint about the broken rule. unbroken is a run of its
// package as it is.
func (m mutation) try(ctx context.Context, root string, unbroken testRun) (complaint string, err error) {
	dir, err := os.MkdirTemp("", "sekali-mutate-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	overlay, err := m.writeOverlay(root, dir)
	if err != nil {
		return "", err
	}

	switch whole := m.read(unbroken); {
	case whole.skipped:
		return "", fmt.Errorf("the test is skipped\n%s", whole.output)
	case !whole.passed || whole.err != nil:
		return "", fmt.Errorf("the test does not run and pass unbroken\n%s", whole.output)
	}
	// As a variable, the flag also reaches the programs that a test builds.
	switch broken := m.read(runTests(ctx, root, "'-overlay="+overlay+"'", m)); {
	case broken.buildFailed:
		return "", fmt.Errorf("the broken rule does not compile\n%s", broken.output)
	case broken.failed && !strings.Contains(broken.complaint, m.says):
		return "", fmt.Errorf("the test fails without saying %q\n%s", m.says, broken.output)
	case broken.failed:
		return broken.complaint, nil
	case broken.err != nil:
		return "", fmt.Errorf("the run ended without the test's verdict\n%s", broken.output)
	}
	return "", errors.New("the test passes with the rule broken")
}

func (m mutation) writeOverlay(root, dir string) (string, error) {
	broken, err := m.apply(root)
	if err != nil {
		return "", err
	}
	original, err := filepath.Abs(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	replacement, overlay := filepath.Join(dir, "broken"), filepath.Join(dir, "overlay.json")
	mapping, err := json.Marshal(map[string]any{"Replace": map[string]string{original: replacement}})
	return overlay, errors.Join(err, os.WriteFile(replacement, []byte(broken), 0o600), os.WriteFile(overlay, mapping, 0o600))
}

// testRun is what one go test printed, and how it ended.
type testRun struct {
	printed []byte
	err     error
}

// runTests runs the tests of mutations that share a package.
func runTests(ctx context.Context, root, goFlag string, of ...mutation) testRun {
	var patterns []string
	for _, m := range of {
		patterns = append(patterns, "^"+strings.ReplaceAll(regexp.QuoteMeta(m.test), "/", "$/^")+"$")
	}
	pattern := strings.Join(patterns, "|")
	cmd := exec.CommandContext(ctx, "go", "test", "-json", "-count=1", "-vet=off", "-timeout=5m", "-run", pattern) //nolint:gosec // The table names the tests.
	cmd.Dir = filepath.Join(root, of[0].pkg)
	cmd.Env = append(cmd.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" "+goFlag)
	printed, err := cmd.CombinedOutput()
	return testRun{printed, err}
}

// verdict is what a run said about the mutation's test.
type verdict struct {
	passed, failed, skipped, buildFailed bool
	complaint, output                    string
	err                                  error
}

var logged = regexp.MustCompile(`^\s+\w+\.go:\d+: `)

func (m mutation) read(run testRun) (r verdict) {
	var output strings.Builder
	lastWords := map[string]string{}
	for line := range bytes.Lines(run.printed) {
		var event struct{ Action, Test, Output string }
		if json.Unmarshal(line, &event) != nil {
			event.Output = string(line) // The go command's own errors are plain text.
		}
		output.WriteString(event.Output)
		r.buildFailed = r.buildFailed || event.Action == "build-fail"
		if !strings.HasPrefix(event.Test+"/", m.test+"/") {
			continue
		}
		r.passed = r.passed || event.Action == "pass"
		r.failed = r.failed || event.Action == "fail"
		r.skipped = r.skipped || event.Action == "skip"
		if logged.MatchString(event.Output) && strings.Contains(event.Output, m.says) {
			lastWords[event.Test] = strings.TrimSpace(event.Output)
		}
		if event.Action == "fail" && r.complaint == "" {
			r.complaint = lastWords[event.Test]
		}
	}
	if r.err = run.err; r.err != nil {
		output.WriteString(r.err.Error())
	}
	r.output = output.String()
	return r
}
