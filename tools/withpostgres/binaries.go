//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// binaryDirs lists where PostgreSQL may be: on PATH, then where Debian and Homebrew
// put it, newest first.
func binaryDirs() []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range []string{
		"/usr/lib/postgresql/[1-8]*/bin",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	} {
		found, _ := filepath.Glob(pattern) // The patterns are well formed.
		slices.Reverse(found)
		dirs = append(dirs, found...)
	}
	return dirs
}

// findBinaries returns the first of dirs that has a whole server. Client packages
// can have an initdb without one.
func findBinaries(dirs []string) (string, error) {
	for _, dir := range dirs {
		_, initdbErr := exec.LookPath(filepath.Join(dir, "initdb"))
		_, postgresErr := exec.LookPath(filepath.Join(dir, "postgres"))
		if filepath.IsAbs(dir) && initdbErr == nil && postgresErr == nil {
			return dir, nil
		}
	}
	return "", errNoServer
}

// install installs Debian's server, without the cluster that it would create and start.
func install(ctx context.Context) (err error) {
	log.Print("installing PostgreSQL with apt-get")
	const setting = "/etc/postgresql-common/createcluster.d/sekali-no-main-cluster.conf"
	if err := os.MkdirAll(filepath.Dir(setting), 0o755); err != nil { //nolint:gosec // The package's own mode.
		return err
	}
	if err := os.WriteFile(setting, []byte("create_main_cluster = false\n"), 0o600); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Remove(setting)) }()

	for _, args := range []string{"update", "install --yes --no-install-recommends -o DPkg::Lock::Timeout=120 postgresql"} {
		cmd := groupCommand(ctx, "apt-get", strings.Fields(args)...)
		cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("apt-get %s: %w\n%s", args, err, output)
		}
	}
	return nil
}
