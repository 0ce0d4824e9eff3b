//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// cluster is a throwaway server's directory, and how to run programs on it.
type cluster struct {
	bin, dir string
	// owner is nil for the current user.
	owner *syscall.Credential
}

func startCluster(ctx context.Context, bin string) (s *server, err error) {
	log.Print("starting a throwaway cluster from ", bin)
	c := cluster{bin: bin}
	if c.owner, err = unprivileged(); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "sekali-postgres-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(c.dir))
		}
	}()

	password := rand.Text()
	if err := c.create(ctx, password); err != nil {
		return nil, err
	}
	return c.serve(ctx, password)
}

// unprivileged returns the user to run as in place of root, whom PostgreSQL refuses.
func unprivileged() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr) //nolint:gosec // macOS writes them as negative numbers.
}

func (c cluster) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(c.bin, name), args...) //nolint:gosec // Running commands is this program's job.
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: c.owner}
	// For the server this is the immediate shutdown, which also ends its children.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	cmd.WaitDelay = 20 * time.Second
	return cmd
}

func (c cluster) create(ctx context.Context, password string) error {
	passwordFile := filepath.Join(c.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if c.owner != nil {
		uid, gid := int(c.owner.Uid), int(c.owner.Gid)
		if err := errors.Join(os.Chown(passwordFile, uid, gid), os.Chown(c.dir, uid, gid)); err != nil {
			return err
		}
	}
	// A random password gains nothing from SCRAM's key stretching, which costs the tests 10 ms for each connection.
	output, err := c.command(ctx, "initdb", "--pgdata=data", "--username=postgres", "--pwfile=password",
		"--auth=md5", "--encoding=UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil && c.owner != nil {
		return fmt.Errorf("initdb, as the user nobody, who needs access to %s and %s: %w\n%s", c.bin, c.dir, err, output)
	} else if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

func (c cluster) serve(ctx context.Context, password string) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	logFile, err := os.Create(filepath.Join(c.dir, "log"))
	if err != nil {
		return nil, err
	}
	defer logFile.Close()

	// The server is stopped after the command that uses it, not together with it.
	running, shutDown := context.WithCancel(context.WithoutCancel(ctx))
	cmd := c.command(running, "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port,
		"-c", "unix_socket_directories=", "-c", maxConnections)
	cmd.Stderr = logFile
	if err := cmd.Start(); err != nil {
		shutDown()
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // It ends by a signal, or has logged why.
		close(ended)
	}()
	halt := func() {
		shutDown()
		<-ended
	}

	url := serverURL("127.0.0.1:"+port, password)
	if err := awaitConnection(ctx, url, ended); err != nil {
		halt()
		output, _ := os.ReadFile(logFile.Name())
		return nil, fmt.Errorf("start postgres: %w\n%s", err, output)
	}
	return &server{url: url, stop: func() error {
		halt()
		return os.RemoveAll(c.dir)
	}}, nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

func awaitConnection(ctx context.Context, url string, ended <-chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, url)
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-ended:
			return errors.New("it exited")
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}
