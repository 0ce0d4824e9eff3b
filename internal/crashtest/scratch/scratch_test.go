//go:build linux

package scratch_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/scratch"
)

func TestNothingOutlivesAKilledTest(t *testing.T) {
	const variable = "SEKALI_SCRATCH_VICTIM"
	if os.Getenv(variable) != "" {
		dir := scratch.New(t)
		child := dir.Command(syscall.SIGKILL, "sleep", "600")
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		_ = child.Process.Signal(syscall.SIGSTOP)
		fmt.Println(dir.Path)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}

	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), variable+"=1", "TMPDIR="+t.TempDir())
	output, err := victim.Output()
	path := strings.TrimSpace(string(output))
	if err == nil || !strings.Contains(path, "sekali-crashtest-") {
		t.Fatalf("the victim ended with %v, and said %q", err, output)
	}
	// The directory goes only once the stopped child has ended too.
	for until := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(path); os.IsNotExist(err) {
			return
		} else if time.Now().After(until) {
			t.Fatalf("%s is still there", path)
		}
	}
}
