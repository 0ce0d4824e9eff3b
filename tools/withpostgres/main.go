//go:build unix

// Command withpostgres runs a command with SEKALI_TEST_DATABASE_URL naming a
// PostgreSQL server, and exits with the command's status.
//
//	withpostgres go test ./...
//
// The server is the first of these that is to be had:
//
//  1. the one that the variable already names;
//  2. a container, if a Docker engine on this machine answers;
//  3. a cluster from local binaries, which root installs with apt-get if they are missing.
//
// A server that it starts listens on loopback, has a random password and PostgreSQL's
// default durability, and is removed afterwards. With no server, the command runs
// without the variable, after a warning. With CI=true it does not run at all.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	variable       = "SEKALI_TEST_DATABASE_URL"
	maxConnections = "max_connections=300"
)

const noServerWarning = `
************************************************************************
  NO POSTGRESQL: only SQLite is used, and the PostgreSQL tests are SKIPPED.
  To run them, install PostgreSQL, start Docker, or set ` + variable + `.
************************************************************************`

var errNoServer = errors.New("no PostgreSQL is available: install it, start Docker, or set " + variable)

// server is a running PostgreSQL server.
type server struct {
	url  string
	stop func() error
}

func serverURL(address, password string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword("postgres", password), Host: address, Path: "/postgres", RawQuery: "sslmode=disable"}
	return u.String()
}

func main() { os.Exit(exitStatus(os.Args[1:], provide)) }

func exitStatus(command []string, provide func(context.Context) (*server, error)) int {
	log.SetFlags(0)
	log.SetPrefix("withpostgres: ")
	if len(command) == 0 {
		log.Print("usage: withpostgres COMMAND [ARGUMENT...]")
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	// Uncaught, a closed pipe, as in "make test | head", would skip the cleanup.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	status, err := run(ctx, command, provide)
	if err != nil {
		log.Print(err)
		return max(status, 1)
	}
	return status
}

func run(ctx context.Context, command []string, provide func(context.Context) (*server, error)) (status int, err error) {
	env := os.Environ() // Taken first, because starting a container changes it.
	s, err := provide(ctx)
	switch {
	case err == nil:
		defer func() { err = errors.Join(err, s.stop()) }()
		env = append(env, variable+"="+s.url)
	case errors.Is(err, errNoServer) && os.Getenv("CI") != "true":
		log.Print(noServerWarning)
		defer log.Print(noServerWarning) // The first has scrolled away by then.
	default:
		return 1, err
	}

	cmd := groupCommand(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, os.Stdout, os.Stderr
	err = cmd.Run()
	if ctx.Err() != nil {
		return 1, context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func provide(ctx context.Context) (*server, error) {
	if given := os.Getenv(variable); given != "" {
		log.Print("using the server in ", variable)
		return &server{url: given, stop: func() error { return nil }}, nil
	}
	if host, ok := localDocker(ctx); ok {
		s, err := startContainer(ctx, host)
		if err == nil || ctx.Err() != nil {
			return s, err
		}
		log.Printf("no container, so trying local binaries: %v", err)
	}
	bin, err := findBinaries(binaryDirs())
	if _, aptErr := exec.LookPath("apt-get"); err != nil && aptErr == nil && os.Geteuid() == 0 {
		if err := install(ctx); err != nil {
			return nil, fmt.Errorf("install PostgreSQL: %w", err)
		}
		bin, err = findBinaries(binaryDirs())
	}
	if err != nil {
		return nil, err
	}
	return startCluster(ctx, bin)
}

// groupCommand returns a command whose children too are ended with ctx.
func groupCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...) //nolint:gosec // Running commands is this program's job.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}
