// Mutate shows that the tests can fail. It breaks one rule at a time, through the
// go command's overlay, so no file in the repository changes. It fails unless the
// rule's test passes unbroken, and compiles and fails broken.
//
// Run it with make mutate. The -run flag chooses mutations by name or by test package.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

func main() {
	root := flag.String("root", "..", "the repository's directory")
	only := flag.String("run", "", "a regular expression for the names or the test packages of the mutations to try")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	chosen, err := choose(*only)
	if err == nil {
		err = tryAll(ctx, os.Stdout, *root, chosen)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func choose(pattern string) ([]mutation, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(mutations), func(m mutation) bool { return !wanted.MatchString(m.name) && !wanted.MatchString(m.pkg) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no mutation matches %q", pattern)
	}
	return chosen, nil
}

func tryAll(ctx context.Context, out io.Writer, root string, chosen []mutation) error {
	caught, unbroken := 0, map[string]testRun{}
	for _, m := range chosen {
		if _, ran := unbroken[m.pkg]; !ran {
			inPackage := slices.DeleteFunc(slices.Clone(chosen), func(other mutation) bool { return other.pkg != m.pkg })
			unbroken[m.pkg] = runTests(ctx, root, "", inPackage...)
		}
		started := time.Now()
		complaint, err := m.try(ctx, root, unbroken[m.pkg])
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			fmt.Fprintf(out, "FAIL    %s\n        %s %s: %v\n", m.name, m.pkg, m.test, err)
			continue
		}
		caught++
		fmt.Fprintf(out, "caught  %s (%.0f s)\n        %s %s\n        %.200s\n", m.name, time.Since(started).Seconds(), m.pkg, m.test, complaint)
	}
	fmt.Fprintf(out, "%d of %d caught\n", caught, len(chosen))
	if caught < len(chosen) {
		return errors.New("not every broken rule was caught")
	}
	return nil
}
