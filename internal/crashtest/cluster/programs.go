//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// find returns the directory that has all the programs: on PATH, or where Debian
// puts them, newest first.
func find(programs ...string) (string, bool) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/[1-8]*/bin") // The pattern is well formed.
	slices.Reverse(debian)
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("PATH")), debian, []string{"/usr/sbin"}) {
		if filepath.IsAbs(dir) && !slices.ContainsFunc(programs, func(name string) bool {
			_, err := exec.LookPath(filepath.Join(dir, name))
			return err != nil
		}) {
			return dir, true
		}
	}
	return "", false
}

// require is find, after installing a Debian package if need be. Without the
// programs it skips the test, or fails it where CI is true.
func require(t testing.TB, debianPackage string, programs ...string) string {
	t.Helper()
	if dir, ok := find(programs...); ok {
		return dir
	}
	err := install(debianPackage)
	if dir, ok := find(programs...); ok {
		return dir
	}
	message := fmt.Sprintf("NO %s: %s is SKIPPED. Install it to run this test (%v).", strings.ToUpper(debianPackage), t.Name(), err)
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI is true and %s is missing: %v", debianPackage, err)
	}
	// go test hides all that a passing package prints, so the terminal is told too.
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		fmt.Fprintln(terminal, "***", message)
		_ = terminal.Close()
	}
	t.Skip(message)
	return ""
}

// install installs a package without starting its service or making a cluster.
func install(debianPackage string) (err error) {
	if _, err := exec.LookPath("apt-get"); err != nil || os.Geteuid() != 0 {
		return errors.New("it is installed unasked only for root, with apt-get")
	}
	// Test packages run at once, and take turns here.
	turn, err := os.Open("/etc/apt")
	if err != nil {
		return err
	}
	defer turn.Close()
	if err := syscall.Flock(int(turn.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	for path, content := range map[string]string{
		"/usr/sbin/policy-rc.d": "#!/bin/sh\nexit 101\n",
		"/etc/postgresql-common/createcluster.d/sekali-crashtest.conf": "create_main_cluster = false\n",
	} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			continue // The machine's own policy stands.
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil { //nolint:gosec // Debian's modes.
			return err
		}
		defer func() { err = errors.Join(err, os.Remove(path)) }()
	}
	commands := []string{"apt-get update", "apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=120 " + debianPackage}
	if debianPackage == "pgbouncer" {
		commands = append(commands, "/usr/sbin/update-rc.d pgbouncer disable") // Or it would start at the next boot.
	}
	for _, command := range commands {
		args := strings.Fields(command)
		cmd := exec.Command(args[0], args[1:]...) //nolint:gosec // The commands are those above.
		cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", command, err, output)
		}
	}
	return nil
}
