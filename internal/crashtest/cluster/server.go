//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sekali-go/sekali/internal/crashtest/scratch"
)

// server is a program with a directory and a port, which speaks PostgreSQL's protocol.
type server struct {
	dir      *scratch.Dir
	bin      string
	port     string
	password string
	owner    *syscall.Credential // Nil for the current user.
	args     []string
	cmd      *exec.Cmd
	ended    chan struct{}
}

// SIGQUIT is PostgreSQL's immediate shutdown, which also ends its children.
// PgBouncer exits on it too.
const stopSignal = syscall.SIGQUIT

func newServer(t testing.TB, bin, password string) *server {
	t.Helper()
	s := &server{dir: scratch.New(t), bin: bin, port: reservePort(t), password: password}
	if os.Geteuid() == 0 { // Both programs refuse root.
		nobody, err := user.Lookup("nobody")
		must(t, err)
		uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
		must(t, errors.Join(uidErr, gidErr))
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	must(t, s.own(s.dir.Path))
	t.Cleanup(s.stop)
	return s
}

// reservePort binds a port without listening. A server can then listen on it, and
// nobody is handed it while that server is down.
func reservePort(t testing.TB) string {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	must(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	must(t, err)
	return strconv.Itoa(bound.(*syscall.SockaddrInet4).Port) //nolint:forcetypeassert // It was bound as one.
}

func (s *server) own(path string) error {
	if s.owner == nil {
		return nil
	}
	return os.Chown(path, int(s.owner.Uid), int(s.owner.Gid))
}

func (s *server) write(name, content string) error {
	path := filepath.Join(s.dir.Path, name)
	return errors.Join(os.WriteFile(path, []byte(content), 0o600), s.own(path))
}

func (s *server) command(args ...string) *exec.Cmd {
	cmd := s.dir.Command(stopSignal, filepath.Join(s.bin, args[0]), args[1:]...)
	cmd.Env, cmd.SysProcAttr.Credential = []string{"LC_ALL=C", "PGPASSWORD=" + s.password}, s.owner
	return cmd
}

func (s *server) run(args ...string) error {
	if output, err := s.command(args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", args[0], err, output)
	}
	return nil
}

func (s *server) addr() string { return "127.0.0.1:" + s.port }

func (s *server) urlAt(addr string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword("postgres", s.password), Host: addr, Path: "/postgres", RawQuery: "sslmode=disable"}
	return u.String()
}

func (s *server) logPath() string { return filepath.Join(s.dir.Path, "log") }

func (s *server) lastWords() []byte {
	log, _ := os.ReadFile(s.logPath())
	return log[max(0, len(log)-600):]
}

func (s *server) launch() error {
	s.stop()
	log, err := os.Create(s.logPath())
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, ended := s.command(s.args...), make(chan struct{})
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.ended = cmd, ended
	go func() {
		_ = cmd.Wait() // It ends by a signal, or has logged why.
		close(ended)
	}()
	return nil
}

// start returns once the server takes connections.
func (s *server) start() error {
	if err := s.launch(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, s.urlAt(s.addr()))
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.ended:
		case <-ctx.Done():
		}
		return fmt.Errorf("start %s: %w\n%s", s.args[0], err, s.lastWords())
	}
}

// supervise starts the server again whenever it exits, as a service manager would.
func (s *server) supervise(t testing.TB) {
	var supervisor sync.WaitGroup
	t.Cleanup(supervisor.Wait)
	supervisor.Go(func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-s.ended:
			}
			t.Logf("%s exited, and is started again:\n%s", s.args[0], s.lastWords())
			time.Sleep(100 * time.Millisecond)
			if err := s.launch(); err != nil {
				t.Error(err)
				return
			}
		}
	})
}

func (s *server) stop() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(stopSignal) // It may have ended.
		<-s.ended
		s.cmd = nil
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
