package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// TestMain lets the test binary stand in for the demo and for its workers.
func TestMain(m *testing.M) {
	roles := map[string]func(args []string) error{
		"demo":   func(args []string) error { return Run(context.Background(), os.Stdout, self(args...)) },
		"serve":  func(args []string) error { return Serve(context.Background(), os.Stdout, self(args...)) },
		"worker": func(args []string) error { return Worker(context.Background(), args) },
		"broken": func([]string) error { return errors.New("out of order") },
		"rogue":  rogueWorker,
		"stuck":  stuckWorker,
	}
	if len(os.Args) < 2 || roles[os.Args[1]] == nil {
		os.Exit(m.Run())
	}
	if err := roles[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func self(args ...string) []string { return append([]string{os.Args[0]}, args...) }

// rogueWorker finishes the list, and then charges an order behind sekali's back.
func rogueWorker(args []string) error {
	if err := Worker(context.Background(), args); err != nil || args[0] != sekaliWorker {
		return err
	}
	rogue := naive{url: args[1] + "/charges", client: http.DefaultClient}
	_ = rogue.charge(context.Background(), orders()[0]) // A lost answer is a charge too.
	return nil
}

// stuckWorker tells the URL in its first argument its process id, and hangs.
func stuckWorker(args []string) error {
	resp, err := http.Get(args[0] + "/" + strconv.Itoa(os.Getpid()))
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// demoProcess is the demo as a user starts it. It has to leave no file behind.
func demoProcess(t *testing.T, worker ...string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, %v", left, err)
		}
	})
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"demo"}, worker...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, "TMP="+dir)
	return cmd
}

func row(t *testing.T, output, name string) (naive, sekali int) {
	t.Helper()
	_, rest, _ := strings.Cut(output, "\n  "+name+"  ")
	if _, err := fmt.Sscan(rest, &naive, &sekali); err != nil {
		t.Fatalf("row %q: %v", name, err)
	}
	return naive, sekali
}

func TestSekaliChargesOnceWhereTheLoopChargesAgain(t *testing.T) {
	t.Parallel()
	raw, err := demoProcess(t, "worker").CombinedOutput()
	output := string(raw)
	t.Log("\n" + output)
	if err != nil {
		t.Fatal(err)
	}

	lost, lostToo := row(t, output, "first answers lost")
	if lost == 0 || lost != lostToo {
		t.Errorf("answers lost: %d and %d, want some, and the same on both sides", lost, lostToo)
	}
	if naive, sekali := row(t, output, "orders charged more than once"); naive < lost || sekali != 0 {
		t.Errorf("charged more than once: %d and %d, want at least %d and 0", naive, sekali, lost)
	}
	if _, sekali := row(t, output, "charge requests"); sekali != orderCount {
		t.Errorf("sekali sent %d requests, want %d", sekali, orderCount)
	}
	if naive, sekali := row(t, output, "orders never charged"); naive != 0 || sekali != 0 {
		t.Errorf("never charged: %d and %d, want none", naive, sekali)
	}
	if naive, sekali := row(t, output, "orders charged twice"); naive != forgottenOrders || sekali != 0 {
		t.Errorf("charged twice after the restore: %d and %d, want %d and 0", naive, sekali, forgottenOrders)
	}
	story := regexp.MustCompile(`(?s)does not de-duplicate.*is killed.*order-42: 2\.` +
		`.*claimed/queued.*calling-external/in-flight.*is killed.*calling-external/unknown.*committed.*replayed.*order-42: 1\.`)
	if !story.MatchString(output) {
		t.Errorf("the story does not match %s", story)
	}
}

func TestAChargeWithoutARecordFailsTheDemo(t *testing.T) {
	t.Parallel()
	raw, err := demoProcess(t, "rogue").CombinedOutput()
	output := string(raw)
	if err == nil || !strings.Contains(output, "disagree: no record has the charge") || strings.Contains(output, "agrees") {
		t.Fatalf("error %v, with:\n%s", err, output)
	}
	if _, sekali := row(t, output, "orders charged more than once"); sekali != 1 {
		t.Errorf("the table shows %d double charges, want the ledger's 1", sekali)
	}
}

func TestAFailingWorkerIsReportedWithItsError(t *testing.T) {
	t.Parallel()
	if output, err := demoProcess(t, "broken").CombinedOutput(); err == nil || !strings.Contains(string(output), "out of order") {
		t.Fatalf("error %v, with:\n%s", err, output)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{nil, {filepath.Join(t.TempDir(), "missing")}} {
		if err := Run(t.Context(), io.Discard, command); err == nil || !strings.Contains(err.Error(), "a worker") {
			t.Errorf("Run with %q: %v", command, err)
		}
	}
	for _, args := range [][]string{nil, {sekaliWorker}, {"other", "url", "file"}} {
		if err := Worker(t.Context(), args); err == nil || !strings.Contains(err.Error(), "started by the demo") {
			t.Errorf("Worker with %q: %v", args, err)
		}
	}
}

func needSignals(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a signal to one process")
	}
}

func TestAnInterruptLeavesNoWorkerBehind(t *testing.T) {
	t.Parallel()
	needSignals(t)
	pids := make(chan int, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		pid, _ := strconv.Atoi(r.URL.Path[1:])
		pids <- pid
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	cmd := demoProcess(t, "stuck", server.URL)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	worker, err := os.FindProcess(<-pids)
	if err != nil {
		t.Fatal(err)
	}

	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err == nil || !strings.Contains(stderr.String(), "the demo was stopped") {
		t.Errorf("error %v, with: %s", err, &stderr)
	}
	if err := worker.Signal(syscall.Signal(0)); err == nil {
		t.Error("the worker is still running")
	}
}

func TestAnEarlyEndLeavesNoDatabaseBehind(t *testing.T) {
	t.Parallel()
	needSignals(t)
	for name, end := range map[string]func(*exec.Cmd, io.Closer) error{
		"interrupt":   func(cmd *exec.Cmd, _ io.Closer) error { return cmd.Process.Signal(os.Interrupt) },
		"closed pipe": func(_ *exec.Cmd, stdout io.Closer) error { return stdout.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := demoProcess(t, "worker")
			stdout, err := cmd.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			for lines := bufio.NewScanner(stdout); !strings.Contains(lines.Text(), "claimed/queued"); {
				if !lines.Scan() {
					t.Fatal("the demo ended before it stored the orders")
				}
			}
			if err := end(cmd, stdout); err != nil {
				t.Fatal(err)
			}
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
				t.Errorf("it ended with %v, want an error of its own", err)
			}
		})
	}
}

func TestAWorkerEndsWhenItsDemoIsGone(t *testing.T) {
	t.Parallel()
	// Every charge fails, so only the end of its input can stop the worker.
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "worker", naiveWorker, server.URL, filepath.Join(t.TempDir(), "paid"))
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), context.Canceled.Error()) {
		t.Fatalf("error %v, with: %s", err, output)
	}
}
