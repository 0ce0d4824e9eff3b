package config

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// value is a place in the file, which may be absent. Its readers return zero for
// one that is absent, and for one that is wrong, which they report. No report
// quotes a value, since any may be a secret.
type value struct {
	doc  *document
	node *yaml.Node // Nil if it is absent.
	path string     // Such as "kinds.charge.timeout".
	line int        // Its key's; if it is absent, its section's.
}

func (v value) present() bool { return v.node != nil }

func (v value) fail(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if v.path != "" {
		text = v.path + ": " + text
	}
	v.doc.problems = append(v.doc.problems, problem{v.line, text})
}

// sound runs read, and reports whether it found no problem.
func (v value) sound(read func()) bool {
	before := len(v.doc.problems)
	read()
	return len(v.doc.problems) == before
}

// set reads a value into a setting, and has probe judge the result. So a rule of
// another package gets a line number without being written again here.
func set[T any](setting *T, v value, read func(value) T, probe func() error) {
	old := *setting
	if !v.present() || v.sound(func() { *setting = read(v) }) && v.accept(probe()) {
		return
	}
	*setting = old
}

// accept reports err as the value's problem, and says whether there is none.
func (v value) accept(err error) bool {
	if err != nil {
		v.fail("%v", err)
	}
	return err == nil
}

func (v value) child(path string, node *yaml.Node, line int) value {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{doc: v.doc, node: node, path: strings.TrimPrefix(v.path+path, "."), line: line}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// is reports whether the value is there, and of the sort that want describes.
func (v value) is(kind yaml.Kind, want string) bool {
	switch {
	case !v.present() || !v.doc.afford(len(v.node.Value)+nodeWork*len(v.node.Content)):
	case isNull(v.node) && kind == yaml.ScalarNode:
		v.fail("has no value; it must be %s", want)
	case isNull(v.node): // A list or section whose lines are all commented out.
	case v.node.Style&yaml.TaggedStyle != 0 && v.node.Tag != "!!str":
		v.fail("has a YAML tag; put a value that starts with ! in quotes")
	case v.node.Kind != kind:
		v.fail("must be %s", want)
	default:
		return true
	}
	return false
}

// scalar reads a single value, after its variables are expanded. Its text counts
// as written, whatever type YAML would guess for it.
func scalar[T any](v value, want string, parse func(string) (T, bool)) (zero T) {
	if !v.is(yaml.ScalarNode, want) {
		return zero
	}
	text, err := expand(v.node.Value)
	if !v.accept(err) {
		return zero
	}
	parsed, ok := parse(text)
	if !ok {
		v.fail("must be %s", want)
		return zero
	}
	return parsed
}

func (v value) text() string {
	return scalar(v, "a single piece of text, and not empty", func(text string) (string, bool) { return text, text != "" })
}

// checked is text that another package's rule has to accept.
func (v value) checked(rule func(string) error) string {
	text := v.text()
	if text == "" || !v.accept(rule(text)) {
		return ""
	}
	return text
}

// file returns an absolute path. A relative one starts at dir, the config's directory.
func (v value) file(dir string) string {
	path := v.text()
	switch {
	case path == "" || filepath.IsAbs(path):
	case strings.HasPrefix(path, "~"):
		v.fail("~ is not expanded; write ${HOME}")
	case dir == "":
		v.fail("must be an absolute path, because the config does not come from a file")
	default:
		path = filepath.Join(dir, path)
	}
	return path
}

func (v value) flag() bool {
	return scalar(v, "true or false", func(text string) (bool, bool) {
		yes := strings.EqualFold(text, "true")
		return yes, yes || strings.EqualFold(text, "false")
	})
}

func (v value) count() int {
	return scalar(v, "a whole number above zero", func(text string) (int, bool) {
		n, err := strconv.ParseInt(text, 10, 32)
		return int(n), err == nil && n > 0
	})
}

func (v value) rate() float64 {
	return scalar(v, "a number above zero", func(text string) (float64, bool) {
		rate, err := strconv.ParseFloat(text, 64)
		return rate, err == nil && rate > 0 && !math.IsInf(rate, 0)
	})
}

const wantDuration = "a duration above zero, such as 500ms, 30s, 15m or 720h (there is no unit for days)"

func parseDuration(text string) (time.Duration, bool) {
	d, err := time.ParseDuration(text)
	return d, err == nil && d > 0
}

func (v value) duration() time.Duration { return scalar(v, wantDuration, parseDuration) }

func (v value) durations() []time.Duration { return list(v, value.duration) }

// list reads each item of a list.
func list[T any](v value, read func(value) T) (items []T) {
	if !v.is(yaml.SequenceNode, "a list, such as [a, b]") {
		return nil
	}
	for i, node := range v.node.Content {
		items = append(items, read(v.child(fmt.Sprintf("[%d]", i), node, node.Line)))
	}
	return items
}

// secrets reads one secret, or a list of them while one is rolled.
func secrets(v value, read func(value) string) []string {
	switch {
	case !v.present():
		return nil
	case v.node.Kind == yaml.SequenceNode:
		return list(v, read)
	}
	return []string{read(v)}
}

func (v value) texts() []string { return list(v, value.text) }
