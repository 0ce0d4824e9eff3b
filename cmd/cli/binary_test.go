//go:build unix

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

var binaryDir string

func TestMain(m *testing.M) {
	code := m.Run()
	os.RemoveAll(binaryDir)
	os.Exit(code)
}

var buildBinary = sync.OnceValues(func() (_ string, err error) {
	if binaryDir, err = os.MkdirTemp("", "sekali-test"); err != nil {
		return "", err
	}
	path := filepath.Join(binaryDir, "sekali")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "../sekali").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// spawn starts the built binary in the fixture's directory.
func (f *fixture) spawn(args ...string) (*command, *os.Process) {
	f.Helper()
	path, err := buildBinary()
	if err != nil {
		f.Fatal(err)
	}
	c := f.newCommand()
	cmd := exec.CommandContext(f.Context(), path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = f.dir, c.stdout, c.stderr
	cmd.Env = append(os.Environ(), "TMPDIR="+f.dir)
	if err := cmd.Start(); err != nil {
		f.Fatal(err)
	}
	go func() {
		defer close(c.done)
		_ = cmd.Wait()
		c.code = cmd.ProcessState.ExitCode()
	}()
	return c, cmd.Process
}

func (f *fixture) binary(code int, args ...string) *command {
	f.Helper()
	c, _ := f.spawn(args...)
	return c.exits(code)
}

func (f *fixture) signal(process *os.Process, signal os.Signal) {
	f.Helper()
	if err := process.Signal(signal); err != nil {
		f.Fatal(err)
	}
}

const killed = -1

// It is not parallel with other tests, whose load could make calls time out.
func TestAKilledRunResumesAndAgreesWithTheLedger(t *testing.T) {
	const count, declined = 10_000, 100
	var file strings.Builder
	for n := 1; n <= count; n++ {
		if n%(count/declined) == 0 {
			file.WriteString(payment(n, "declined"))
		} else {
			file.WriteString(payment(n, "paid"))
		}
	}
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		f := newFixture(t, db)
		var charges atomic.Int64
		loaded, dead := make(chan struct{}), make(chan struct{})
		f.serve(restfake.Config{
			Seed: 1, CallFaults: map[restfake.Fault]float64{restfake.DropAnswer: 0.05},
			AfterCharge: func(restfake.Entry) {
				if charges.Add(1) == count/3 { // This charge is certainly not recorded at the kill.
					close(loaded)
					<-dead
				}
			},
		})
		defer close(dead)
		// The kill also strands calls that were recorded and had not left yet.
		f.configure("timeout: 4s", "absent_after: 2s", "backoff: {min: 100ms}")
		args := f.runArgs(file.String(), "--concurrency", "64", "--json")

		first, process := f.spawn(args...)
		select {
		case <-loaded:
		case <-first.done:
			t.Fatalf("it ended before the kill:\n%s", first)
		}
		f.signal(process, syscall.SIGKILL)
		first.exits(killed)
		if stranded := len(f.list("--state", "calling-external")); stranded == 0 {
			t.Fatal("the kill stranded no call")
		}

		s := f.binary(exitOK, args...).summary()
		want(f, "committed and declined", [2]int{s.Committed, s.Declined}, [2]int{count - declined, declined})
		f.binary(exitOK, "reconcile", "--once")

		ops := 0
		for line := range strings.Lines(f.binary(exitOK, "ops", "list", "--json").stdout.String()) {
			o := decode[op](f, line)
			entry := f.fake.Entry(o.Reference)
			ops++
			amount := decode[struct{ Amount int }](f, string(entry.Body)).Amount
			if entry.Requests != 1 || o.ProviderID != entry.ID || o.Key != fmt.Sprint("pay-", amount) || o.Review != "" ||
				(o.State == "committed") != (entry.Movements == 1) || (o.Detail == "declined") != (entry.Status == restfake.Declined) {
				t.Fatalf("the record %s disagrees with the ledger's %+v", line, entry)
			}
		}
		want(f, "operations", ops, count)
		f.wantLedger(count, count-declined)
		if lost := f.fake.Summary().Faults; lost < count/25 {
			t.Errorf("only %d answers were lost", lost)
		}
		if copies, _ := filepath.Glob(filepath.Join(f.dir, "sekali-run-*")); len(copies) > 0 {
			t.Errorf("copies of the file are left: %v", copies)
		}
	})
}

func TestTheDemoStartsItsWorkersFromTheBinary(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.binary(exitOK, "demo").says("ledger")
	f.binary(exitBadInput, "demo", "--json")
}

func TestTheFirstSignalDrainsAndTheSecondExits(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		for _, twice := range []bool{false, true} {
			f := newFixture(t, testdb.SQLite(t))
			charged, release := f.holdCalls()
			c, process := f.spawn(f.runArgs(payments(5), "--concurrency", "1")...)
			<-charged
			f.signal(process, signal)
			c.logs("stopping")
			if twice {
				f.signal(process, signal)
				c.exits(exitInterrupted)
				want(f, "detail", f.list()["pay-1"].Detail, "in-flight")
			} else {
				release()
				c.exits(exitUnsettled).says("committed 1")
			}
			f.wantLedger(1, 1)
		}
	}
}
