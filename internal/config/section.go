package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// entry is a key and its value.
type entry struct {
	name string
	value
}

var plainKey = regexp.MustCompile(`^[\pL\pN_. -]{1,64}$`)

// quotable reports whether the key can be named in a report. A slip such as
// {token:s3cret} or {token: s3,cret} leaves a secret where a key should be.
func quotable(key, node *yaml.Node) bool {
	return plainKey.MatchString(key.Value) && !isNull(node)
}

// maxMerges bounds how deeply "<<" nests, and so ends a cycle.
const maxMerges = 16

// entries returns the keys of a mapping in order, then those that "<<" adds.
func (v value) entries() []entry { return v.merged(0) }

func (v value) merged(depth int) (entries []entry) {
	if depth > maxMerges {
		v.fail("<< nests too deeply")
		return nil
	}
	if !v.is(yaml.MappingNode, "a section of keys and values") {
		return nil
	}
	var inherited []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key, node := pair[0], pair[1]
		e := entry{key.Value, v.child("", node, key.Line)}
		if quotable(key, node) {
			e.value = v.child("."+key.Value, node, key.Line)
		}
		switch first, twice := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			e.fail("has a key that is not plain text; a value with braces needs quotes")
			continue
		case twice:
			e.fail("the key is given twice, first on line %d", first)
			continue
		case key.Tag == "!!merge" && e.node.Kind == yaml.SequenceNode:
			for _, source := range e.node.Content {
				inherited = append(inherited, v.child("", source, key.Line).merged(depth+1)...)
			}
		case key.Tag == "!!merge":
			inherited = e.merged(depth + 1)
		default:
			entries = append(entries, e)
		}
		lines[key.Value] = key.Line
	}
	for _, e := range inherited {
		if _, overridden := lines[e.name]; !overridden {
			entries, lines[e.name] = append(entries, e), e.line
		}
	}
	return entries
}

// section is a mapping with fixed keys, which are those that its reader asks for.
type section struct {
	value
	entries        []entry
	known, missing []string
}

// section has read take the keys that it knows, and reports the rest. It does
// nothing if the value is absent.
func (v value) section(read func(*section)) {
	if !v.present() {
		return
	}
	s := &section{value: v}
	if !v.sound(func() { s.entries = v.entries() }) && len(s.entries) == 0 {
		return
	}
	read(s)
	for _, e := range s.entries {
		if !slices.Contains(s.known, e.name) {
			s.unknown(e)
		}
	}
	for _, name := range s.missing {
		s.get(name).fail("is required")
	}
}

func (s *section) unknown(e entry) {
	problem := "unknown key"
	if e.path == s.path {
		problem = "has an unknown key, or lacks a space after a colon"
	}
	meant := nearest(e.name, s.known)
	if meant == "" {
		e.fail("%s; the keys here are %s", problem, strings.Join(s.known, ", "))
		return
	}
	e.fail("%s; did you mean %q?", problem, meant)
	s.missing = slices.DeleteFunc(s.missing, func(name string) bool { return name == meant })
}

func (s *section) get(name string) value {
	s.known = append(s.known, name)
	for _, e := range s.entries {
		if e.name == name {
			return s.child("."+name, e.node, e.line)
		}
	}
	return s.child("."+name, nil, s.line)
}

// need is get for a key that is required.
func (s *section) need(name string) value {
	v := s.get(name)
	if !v.present() {
		s.missing = append(s.missing, name)
	}
	return v
}

// skipRest accepts the keys that are left, when nothing says what they should be.
func (s *section) skipRest() { s.entries = nil }

// at returns the place of a path below the section, such as a.b[1].c, for a report.
// Its line is that of as much of the path as the file has.
func (s *section) at(dotted string) value {
	line, entries := s.line, s.entries
	for name := range strings.SplitSeq(dotted, ".") {
		name, item, _ := strings.Cut(name, "[")
		i := slices.IndexFunc(entries, func(e entry) bool { return e.name == name })
		if i < 0 {
			break
		}
		e := entries[i]
		if n, err := strconv.Atoi(strings.TrimSuffix(item, "]")); err == nil && n < len(e.node.Content) {
			e.value = e.child("", e.node.Content[n], e.node.Content[n].Line)
		}
		if line, entries = e.line, nil; e.node.Kind == yaml.MappingNode {
			entries = e.entries()
		}
	}
	return s.child("."+dotted, nil, line)
}

// nearest returns the name that a misspelt one most likely stands for, if any.
func nearest(name string, names []string) (meant string) {
	const longest = 64
	if len(name) > longest {
		return ""
	}
	best := max(2, len(name)/3) + 1
	for _, candidate := range names {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), candidate); distance < best {
			meant, best = candidate, distance
		}
	}
	return meant
}
