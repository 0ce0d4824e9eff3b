package sqlite

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// birthTime returns when a file was created, or nothing if its file system does not say.
func birthTime(file *os.File) string {
	var info unix.Statx_t
	err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &info)
	if err != nil || info.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%09d", info.Btime.Sec, info.Btime.Nsec)
}
