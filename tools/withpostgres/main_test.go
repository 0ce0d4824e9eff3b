//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
)

// TestMain lets the test binary stand in for the program, on three sorts of machine.
func TestMain(m *testing.M) {
	machines := map[string]func(context.Context) (*server, error){
		"this": provide,
		"bare": func(context.Context) (*server, error) { return nil, errNoServer },
		"docker": func(ctx context.Context) (*server, error) {
			if host, ok := localDocker(ctx); ok {
				return startContainer(ctx, host)
			}
			return nil, errNoServer
		},
	}
	if len(os.Args) > 1 && machines[os.Args[1]] != nil {
		os.Exit(exitStatus(os.Args[2:], machines[os.Args[1]]))
	}
	os.Exit(m.Run())
}

// tempDir is short enough for a socket, and open to an unprivileged server.
func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sekali-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// program runs a shell script, with no Docker engine and no server unless env gives
// one. It has to leave no file behind.
func program(t *testing.T, machine, script string, env ...string) *exec.Cmd {
	t.Helper()
	dir := tempDir(t)
	t.Cleanup(func() {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, %v", left, err)
		}
	})
	cmd := groupCommand(t.Context(), os.Args[0], machine, "sh", "-c", script)
	cmd.Env = slices.Concat(os.Environ(),
		[]string{variable + "=", "CI=", "TMPDIR=" + dir, "HOME=" + dir, "DOCKER_HOST=unix://" + dir + "/none"}, env)
	return cmd
}

func needBinaries(t *testing.T) {
	t.Helper()
	if _, err := findBinaries(binaryDirs()); err != nil {
		t.Skip("PostgreSQL is not installed")
	}
}

func TestAGivenServerIsUsedAndTheStatusIsPassedOn(t *testing.T) {
	cmd := program(t, "this", "echo $"+variable+"; exit 7", variable+"=given")
	if output, _ := cmd.Output(); string(output) != "given\n" || cmd.ProcessState.ExitCode() != 7 {
		t.Fatalf("%v, with: %s", cmd.ProcessState, output)
	}
}

func TestAKilledCommandIsAFailure(t *testing.T) {
	if err := program(t, "bare", "kill -9 $$").Run(); err == nil {
		t.Fatal("it succeeded")
	}
}

func TestNoServerIsAWarningExceptInCI(t *testing.T) {
	output, err := program(t, "bare", "echo it ran").CombinedOutput()
	if _, after, _ := strings.Cut(string(output), "it ran"); err != nil || !strings.Contains(after, "SKIPPED") {
		t.Errorf("error %v, with: %s", err, output)
	}
	output, err = program(t, "bare", "echo it ran", "CI=true").CombinedOutput()
	if err == nil || strings.Contains(string(output), "it ran") {
		t.Errorf("in CI: error %v, with: %s", err, output)
	}
}

func TestAClusterIsRemovedAfterAFailingCommand(t *testing.T) {
	t.Parallel()
	needBinaries(t)
	cmd := program(t, "this", "exit 3")
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 3 {
		t.Fatalf("%v, with: %s", cmd.ProcessState, output)
	}
}

func TestAClusterIsDurableAndEndsAtASignal(t *testing.T) {
	t.Parallel()
	needBinaries(t)
	cmd := program(t, "this", "sleep 3600 & echo $"+variable+"; wait")
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	url, _, err := bufio.NewReader(stdout).ReadLine()
	if err != nil {
		t.Fatal(err)
	}
	conn, err := pgconn.Connect(t.Context(), string(url))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for name, want := range map[string]string{
		"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on", "max_connections": "300", "listen_addresses": "127.0.0.1",
	} {
		results, err := conn.Exec(t.Context(), "SHOW "+name).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		if got := string(results[0].Rows[0][0]); got != want {
			t.Errorf("%s = %s, want %s", name, got, want)
		}
	}

	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, stdout) // It ends only when the command's child is gone too.
	if err := cmd.Wait(); err == nil {
		t.Error("it succeeded")
	}
	if err := conn.Ping(t.Context()); err == nil {
		t.Error("the server still answers")
	}
}

func TestBinariesWithoutAServerArePassedOver(t *testing.T) {
	client, whole := t.TempDir(), t.TempDir()
	for _, path := range []string{client + "/initdb", whole + "/initdb", whole + "/postgres"} {
		if err := os.WriteFile(path, nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := findBinaries([]string{client, whole}); got != whole {
		t.Fatalf("got %q, %v", got, err)
	}
}

// The engine here is a fake that creates nothing, so only the request is checked.
func TestAContainerIsAskedForWithDurabilityAndOnLoopbackOnly(t *testing.T) {
	requests := make(chan container.CreateRequest, 100)
	engine := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case strings.HasSuffix(r.URL.Path, "/containers/create"):
			var request container.CreateRequest
			_ = json.NewDecoder(r.Body).Decode(&request)
			requests <- request
			http.Error(w, "the fake creates nothing", http.StatusBadRequest)
		case strings.HasSuffix(r.URL.Path, "/networks"):
			fmt.Fprint(w, `[{"Name":"bridge"}]`)
		default:
			fmt.Fprint(w, "{}")
		}
	}))
	socket := filepath.Join(tempDir(t), "docker")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	_ = engine.Listener.Close()
	engine.Listener = listener
	engine.Start()
	defer engine.Close()

	output, err := program(t, "docker", "true", "DOCKER_HOST=unix://"+socket).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "the fake creates nothing") || len(requests) != 1 {
		t.Fatalf("error %v after %d requests, with: %s", err, len(requests), output)
	}
	request := <-requests
	if got := strings.Join(request.Cmd, " "); request.Image != image || got != "postgres -c max_connections=300" {
		t.Errorf("it runs %q in %s", got, request.Image)
	}
	ports := request.HostConfig.PortBindings
	if bound := ports[network.MustParsePort("5432/tcp")]; len(ports) != 1 || len(bound) != 1 || !bound[0].HostIP.IsLoopback() {
		t.Errorf("it publishes %v", ports)
	}
}
