package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	// maxWork bounds the bytes that are read, since aliases can make a small file
	// stand for a huge one. A key or a value counts as nodeWork more.
	maxWork  = 100_000 * nodeWork
	nodeWork = 32
	// maxProblems is how many problems one error lists.
	maxProblems = 20
)

// document gathers a file's problems, so that one check reports them all.
type document struct {
	path string
	// dir is where a relative path starts. It is empty if the config is not a file.
	dir      string
	problems []problem
	work     int
	// setupErr is a problem that no line of the file has.
	setupErr error
}

type problem struct {
	line int
	text string
}

func (d *document) root(node *yaml.Node) value {
	return value{doc: d, node: node, line: node.Line}
}

// afford counts work, and reports whether it is within the bound.
func (d *document) afford(work int) bool {
	d.work += work
	return d.work <= maxWork
}

func (d *document) err() error {
	if d.work > maxWork {
		return fmt.Errorf("%s: it has too many keys and values, counting those that aliases repeat", d.path)
	}
	slices.SortStableFunc(d.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	errs := []error{d.setupErr}
	for _, p := range d.problems[:min(len(d.problems), maxProblems)] {
		errs = append(errs, fmt.Errorf("%s: line %d: %s", d.path, p.line, p.text))
	}
	if more := len(d.problems) - maxProblems; more > 0 {
		errs = append(errs, fmt.Errorf("%s: and %d more problems", d.path, more))
	}
	return errors.Join(errs...)
}
