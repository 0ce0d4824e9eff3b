package payment

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

var quiet = log.NewStructuredLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))

// startServer runs the dev server on loopback until the test ends, and returns its address and a client.
func startServer(ctx context.Context, t *testing.T) (string, client.Client) {
	t.Helper()
	program := findTemporal(ctx, t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := free.Addr().String()
	host, port, err := net.SplitHostPort(address)
	must(t, errors.Join(err, free.Close()))

	// Without the last setting, the server asks its makers for newer versions.
	server := exec.CommandContext(ctx, program, "server", "start-dev", "--headless", "--ip", host, "--port", port,
		"--log-level", "error", "--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	server.Stderr = t.Output()
	must(t, server.Start())
	ended := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(ended)
	}()
	t.Cleanup(func() {
		_ = server.Process.Kill()
		<-ended
	})

	for {
		c, err := client.DialContext(ctx, client.Options{HostPort: address, Logger: quiet})
		if err == nil {
			t.Cleanup(c.Close)
			return address, c
		}
		select {
		case <-ended:
			t.Fatalf("the server ended (%s) before it answered: %v", server.ProcessState, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// findTemporal takes the program from PATH, or else installs it once in the user's cache directory.
func findTemporal(ctx context.Context, t *testing.T) string {
	t.Helper()
	if program, err := exec.LookPath("temporal"); err == nil {
		return program
	}
	cache, err := os.UserCacheDir()
	must(t, err)
	cache = filepath.Join(cache, "sekali")
	program := filepath.Join(cache, "temporal")
	if _, err := os.Stat(program); err == nil {
		return program
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		skipLoudly(t, "THE TEMPORAL EXAMPLE WAS NOT TESTED: put temporal or micromamba on PATH.")
	}

	// The program moves into place last, so that a broken install is never used.
	must(t, os.MkdirAll(cache, 0o750))
	scratch, err := os.MkdirTemp(cache, "install-")
	must(t, err)
	defer os.RemoveAll(scratch)
	prefix := filepath.Join(scratch, "env")
	install := exec.CommandContext(ctx, "micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "temporalio-cli")
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("install temporalio-cli: %v\n%s", err, output)
	}
	must(t, os.Rename(filepath.Join(prefix, "bin", "temporal"), program))
	return program
}

// skipLoudly also writes to the terminal, since go test hides a passing package's output.
func skipLoudly(t *testing.T, message string) {
	t.Helper()
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		fmt.Fprintln(terminal, message)
		terminal.Close()
	}
	t.Skip(message)
}
