package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// openInput opens a file, or standard input for "-". name is what errors call it.
func (p *program) openInput(path string) (file io.ReadCloser, name string, err error) {
	if path == "-" {
		return io.NopCloser(p.stdin), "standard input", nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, "", badInput(fmt.Errorf("%s is a directory", path))
	}
	if file, err = os.Open(path); err != nil { //nolint:gosec // The user chooses the file.
		return nil, "", badInput(err)
	}
	return file, path, nil
}

// unlessInterrupted returns when ctx ends even if work is reading a pipe that has stalled.
func unlessInterrupted[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var (
		value, none T
		err         error
		done        = make(chan struct{})
	)
	go func() {
		defer close(done)
		value, err = work()
	}()
	select {
	case <-ctx.Done():
		return none, errInterrupted
	case <-done:
		return value, err
	}
}

const fileGCPercent = 40

// collectSooner keeps garbage from doubling the memory of a large file's index. That
// has few pointers, so collecting more often costs little.
func (p *program) collectSooner() {
	if p.ownsProcess && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(fileGCPercent)
	}
}

func addDecimalMarkFlag(cmd *cobra.Command, mark *string) {
	cmd.Flags().Func("decimal-mark", "the `mark` before a CSV number's decimals, . or , (needed only for numbers like 1.500)", func(text string) error {
		if *mark = text; text != "." && text != "," {
			return errors.New(`give "." or ","`)
		}
		return nil
	})
}
