//go:build !linux

package sqlite

import "os"

// birthTime is read only on Linux.
func birthTime(*os.File) string { return "" }
