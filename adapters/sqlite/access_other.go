//go:build !unix

package sqlite

import (
	"io/fs"
	"os"
)

// shareAccess does nothing where a file takes its access from its directory.
func shareAccess(*os.File, fs.FileInfo) {}
