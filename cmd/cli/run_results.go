package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"

	"github.com/sekali-go/sekali/cmd/cli/internal/batch"
)

const (
	resultsSuffix = ".results.csv"
	// privateMode is for results that have no input file to take their permissions from.
	privateMode fs.FileMode = 0o600
)

// resultsBeside returns the default place and the permissions of an input's results.
// A pipe has no such place.
func resultsBeside(input string) (path string, mode fs.FileMode) {
	info, err := os.Stat(input)
	if input == "-" || err != nil || !info.Mode().IsRegular() || strings.HasPrefix(input, "/dev/") || strings.HasPrefix(input, "/proc/") {
		return "", privateMode
	}
	return input + resultsSuffix, info.Mode().Perm()&0o666 | privateMode
}

// startResults refuses a run that would send an earlier run's lines again, and then
// starts the results file. Only a file that the user named has to be writable.
func startResults(ctx context.Context, file *batch.File, config batch.ResultsConfig, named bool, notes *slog.Logger) (*batch.Results, error) {
	results, err := batch.OpenResults(ctx, file, config)
	if err != nil {
		return nil, asBadInput(err)
	}
	const forgets = "no results file is kept, so only the database remembers this run; name one with --results"
	if config.Path == "" {
		if !named {
			notes.Warn(forgets)
		}
		return results, nil
	}
	switch err := results.Start(); {
	case err != nil && named:
		results.Close()
		return nil, badInput(fmt.Errorf("cannot write %s: %w", config.Path, err))
	case err != nil:
		notes.Warn(forgets, "file", config.Path, "error", err)
	}
	return results, nil
}

// resultsConfig describes a run of an input file to its results.
func (in *instance) resultsConfig(kindName, input string, f runFlags) batch.ResultsConfig {
	config := batch.ResultsConfig{KindName: kindName, IsKind: in.isKind(kindName), Now: f.Now}
	if in.store != nil { // A dry run may have no database yet.
		kind, _ := in.engine.JSON(kindName) // The run has checked its name.
		config.Store, config.Installation = in.store, in.store.Installation().String()
		config.LooksFirst, config.Recovering = kind.LooksFirst(), in.store.Recovery().Active
	}
	switch config.Path, config.Mode = resultsBeside(input); f.results {
	case "":
	case os.DevNull:
		config.Path = ""
	default:
		config.Path = f.results
	}
	return config
}

func asBadInput(err error) error {
	if _, bad := errors.AsType[*batch.BadFileError](err); bad {
		return badInput(err)
	}
	return err
}

// pathFlag refuses an empty value, such as an unset shell variable.
type pathFlag struct{ value *string }

func (f pathFlag) Set(text string) error {
	if *f.value = text; text == "" {
		return errors.New("the path is empty")
	}
	return nil
}
func (f pathFlag) String() string { return *f.value }
func (pathFlag) Type() string     { return "path" }
