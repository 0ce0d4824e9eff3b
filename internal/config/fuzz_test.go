package config

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/reconciler"
)

const fuzzSeed = `database: sekali.db
max_payload_bytes: 4096
reconcile: {schedule: "@every 1s"}
clients: [{scope: shop, token: "${S}", kinds: [charge]}]
kinds:
  charge:
    adapter: rest
    timeout: 30s
    retention: forever
    call: {url: "https://pay.example/c", headers: {Authorization: "Bearer ${S}"}, declined: [422]}
    lookup: {url: "https://pay.example/c/{reference}", absent: {field: error, values: [gone]}}
    status: {field: status, succeeded: [paid]}
`

// outside matches what would make a config read this machine's own variables, or
// the files that a PostgreSQL URL can name.
var outside = regexp.MustCompile(`^postgres|\$\{([^S]|S[^}])`)

func readsOutside(node *yaml.Node) bool {
	return outside.MatchString(node.Value) || slices.ContainsFunc(node.Content, readsOutside)
}

// namesBySecret reports whether the variable may stand for a name, which an error can show.
func namesBySecret(node *yaml.Node) bool {
	for i, child := range node.Content {
		secret := node.Kind == yaml.MappingNode && i%2 == 1 &&
			slices.Contains([]string{"database", "token", "secret", "url", "headers"}, node.Content[i-1].Value)
		if !secret && namesBySecret(child) {
			return true
		}
	}
	return node.Kind == yaml.AliasNode || strings.Contains(node.Value, "${S}")
}

func FuzzAConfigIsUsableOrRefusedWithoutItsSecrets(f *testing.F) {
	const secret = "0123456789abcdefs3cret0123456789"
	f.Setenv("S", secret)
	f.Add([]byte(fuzzSeed))
	f.Add([]byte("\uFEFF" + strings.ReplaceAll(fuzzSeed, "\n", "\r\n")))
	f.Add([]byte("database: a\nlisten: ${S}\nkinds: &k {a: *k, b: {adapter: \"${S}\", timeout: \"${S}\"}}\n\"\\e\": 1\n"))
	f.Add([]byte(strings.NewReplacer("https:", "${S}:", `"${S}"`, `"${S} "`, "Bearer", `\n`).Replace(fuzzSeed)))
	f.Add([]byte("---\n---\n- [\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var c *Config
		root, err := parse(text)
		if err == nil && readsOutside(root) {
			t.Skip()
		} else if err == nil {
			doc := &document{path: "sekali.yaml"}
			c = read(doc.root(root), "/srv", nil)
			err = doc.err()
		}
		if err != nil {
			lines := strings.Split(err.Error(), "\n")
			if len(lines) > maxProblems+1 || strings.ContainsFunc(strings.Join(lines, ""), unicode.IsControl) {
				t.Fatalf("%q gave an error that is unfit for a terminal: %q", text, err)
			}
			if strings.Contains(err.Error(), secret) && !namesBySecret(root) {
				t.Fatalf("%q gave an error with the secret: %v", text, err)
			}
			return
		}
		log := slog.New(slog.DiscardHandler)
		e, err := c.NewEngine(new(sqlite.Store), log)
		if err == nil {
			_, err = reconciler.New(e, c.Reconcile)
		}
		if err != nil || c.Database.Source == "" {
			t.Fatalf("%q was accepted, and cannot be used: %v", text, err)
		}
	})
}
