//go:build unix

package sqlite

import (
	"io/fs"
	"os"
	"syscall"
)

// shareAccess gives the marker the mode and owner of its database, as SQLite does for
// its own files. Otherwise one command run as root would lock the service out. It
// fails for other users of a shared marker, who need no change.
func shareAccess(marker *os.File, database fs.FileInfo) {
	_ = marker.Chmod(database.Mode().Perm())
	if owner, ok := database.Sys().(*syscall.Stat_t); ok {
		_ = marker.Chown(int(owner.Uid), int(owner.Gid))
	}
}
