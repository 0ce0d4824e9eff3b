//go:build linux

// Package scratch gives a test a directory and processes that do not outlive it,
// even if it is killed.
package scratch

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// Dir is a temporary directory.
type Dir struct {
	Path string
	// inUse is held open by the test and by each of its commands.
	inUse *os.File
}

// New makes a directory that is removed once the test and all of its commands have ended.
func New(t testing.TB) *Dir {
	t.Helper()
	// The sweeper makes the directory itself, so that it never exists unwatched.
	const script = `trap '' HUP INT TERM PIPE; dir=$(mktemp -d -t sekali-crashtest-XXXXXXXX) || exit; printf %s "$dir"; exec >&-; read _; rm -rf "$dir"`
	sweeper := exec.Command("sh", "-c", script)
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	unused, inUse, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unused.Close()
	sweeper.Stdin = unused
	output, err := sweeper.StdoutPipe()
	if err == nil {
		err = sweeper.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = inUse.Close()
		if err := sweeper.Wait(); err != nil {
			t.Errorf("make or remove a directory: %v", err)
		}
	})
	path, err := io.ReadAll(output)
	if err != nil || len(path) == 0 {
		t.Fatalf("no temporary directory: %v", err)
	}
	return &Dir{Path: string(path), inUse: inUse}
}

// Command returns a command that runs in the directory, and gets the signal if
// this process dies first. The test's own cleanup has to end it otherwise.
// Descriptor 3 is taken, so append to its ExtraFiles.
func (d *Dir) Command(orphaned syscall.Signal, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...) //nolint:gosec // Running commands is this package's job.
	cmd.Dir, cmd.ExtraFiles = d.Path, []*os.File{d.inUse}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: orphaned}
	return cmd
}
