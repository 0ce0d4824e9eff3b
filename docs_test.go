package sekali_test

import (
	"fmt"
	"go/build"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

func TestGoCodeInTheDocsIsCompiled(t *testing.T) {
	for _, problem := range uncompiledBlocks(t, os.DirFS(".")) {
		t.Error(problem)
	}
}

func TestLinksInTheDocsResolve(t *testing.T) {
	for _, problem := range brokenLinks(t, os.DirFS(".")) {
		t.Error(problem)
	}
}

func TestTheDocsChecksTellGoodFromBad(t *testing.T) {
	block := func(code string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("```go\n" + code + "\n```\n")}
	}
	tree := fstest.MapFS{
		"a.go":            {Data: []byte("package a\r\nfunc f() {\r\n\tone()\r\n\r\n\ttwo()\r\n\tthree()\r\n}")},
		"ignored.go":      {Data: []byte("//go:build ignore\n\npackage a\nfunc ignored() {}")},
		"testdata/b.go":   {Data: []byte("package b\nfunc data() {}")},
		"README.md":       block("  one()\ntwo()"),
		"docs/data.md":    block("func data() {}"),
		"docs/gap.md":     block("one()\nthree()"),
		"docs/ignored.md": block("func ignored() {}"),
		"docs/part.md":    block("ne()"),
		"docs/links.md": {Data: []byte("# The `ops` list, again\n# Twice\n# Twice\n" +
			"[a](../a.go#L2) [b](/docs/) [c](#the-ops-list-again) [d](links.md#twice-1) [e](https://example.com) `[f](code)`\n" +
			"[g](a.go) ![h](none.png) [i](gap.md#none) [j][k]\n\n[k]: ../../out.md\n")},
	}
	for want, problems := range map[string][]string{
		"docs/data.md docs/gap.md docs/ignored.md docs/part.md": uncompiledBlocks(t, tree),
		"a.go none.png gap.md#none ../../out.md":                brokenLinks(t, tree),
	} {
		if !slices.EqualFunc(problems, strings.Fields(want), strings.Contains) {
			t.Errorf("got %q, want problems with %s", problems, want)
		}
	}
}

func uncompiledBlocks(t *testing.T, tree fs.FS) (problems []string) {
	compiler := build.Default
	compiler.JoinPath = path.Join
	compiler.OpenFile = func(name string) (io.ReadCloser, error) { return tree.Open(name) }
	var sources []string
	for _, name := range files(t, tree, ".go") {
		if compiled, err := compiler.MatchFile(path.Split(name)); err != nil {
			t.Fatal(err)
		} else if compiled {
			sources = append(sources, bareLines(read(t, tree, name)))
		}
	}

	for _, name := range files(t, tree, ".md") {
		if name != "README.md" && !strings.HasPrefix(name, "docs/") {
			continue
		}
		for _, block := range parse(read(t, tree, name)).goBlocks {
			if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, block) }) {
				problems = append(problems, fmt.Sprintf("%s: no compiled file has these lines:%s", name, block))
			}
		}
	}
	return problems
}

func brokenLinks(t *testing.T, tree fs.FS) (problems []string) {
	for _, name := range files(t, tree, ".md") {
		for _, link := range parse(read(t, tree, name)).links {
			if !resolves(t, tree, name, link) {
				problems = append(problems, fmt.Sprintf("%s: the link %s leads nowhere", name, link))
			}
		}
	}
	return problems
}

// resolves takes a link to another site on trust.
func resolves(t *testing.T, tree fs.FS, from, link string) bool {
	u, err := url.Parse(link)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return err == nil
	}
	target := from
	if path.IsAbs(u.Path) {
		target = path.Join(".", u.Path)
	} else if u.Path != "" {
		target = path.Join(path.Dir(from), u.Path)
	}
	if _, err := fs.Stat(tree, target); err != nil {
		return false
	}
	return u.Fragment == "" || path.Ext(target) != ".md" || slices.Contains(parse(read(t, tree, target)).anchors, u.Fragment)
}

// page is what the checks need of a Markdown file.
type page struct{ goBlocks, links, anchors []string }

func parse(source []byte) (p page) {
	seen := map[string]int{}
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			if language := strings.ToLower(string(node.Language(source))); language == "go" || language == "golang" {
				p.goBlocks = append(p.goBlocks, bareLines(node.Lines().Value(source)))
			}
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			anchor := strings.Map(anchorRune, string(node.Lines().Value(source)))
			if seen[anchor]++; seen[anchor] > 1 {
				anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
			}
			p.anchors = append(p.anchors, anchor)
		}
		return ast.WalkContinue, nil
	})
	return p
}

// anchorRune turns a heading into an anchor as GitHub does.
func anchorRune(r rune) rune {
	switch {
	case r == ' ':
		return '-'
	case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
		return unicode.ToLower(r)
	}
	return -1
}

// bareLines drops indentation and blank lines. Each line has a newline on both
// sides, so that only whole lines match.
func bareLines(code []byte) string {
	var bare strings.Builder
	for line := range strings.Lines(string(code)) {
		if line = strings.TrimSpace(line); line != "" {
			bare.WriteString("\n" + line)
		}
	}
	return bare.String() + "\n"
}

// files lists the files with an extension, outside the directories that Go ignores and the tools that make installs.
func files(t *testing.T, tree fs.FS, extension string) (names []string) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil, name == ".":
			return err
		case entry.IsDir() && (name == "bin" || base == "testdata" || base[0] == '.' || base[0] == '_'):
			return fs.SkipDir
		case !entry.IsDir() && path.Ext(name) == extension:
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func read(t *testing.T, tree fs.FS, name string) []byte {
	t.Helper()
	data, err := fs.ReadFile(tree, name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
