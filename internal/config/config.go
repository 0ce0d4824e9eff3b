// Package config reads sekali.yaml. It touches no database and no network, and
// what it accepts, the engine accepts.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/reconciler"
)

// maxFileBytes limits a config file.
const maxFileBytes = 1 << 20

// Config is a checked config file. Settings that the file leaves out are zero,
// which gives the engine's and the reconciler's defaults.
type Config struct {
	Database  Database
	Engine    engine.Config
	Reconcile reconciler.Config
	// Kinds are the file's, in its order.
	Kinds []Kind

	Listen string
	// Serve names files that have not been read, since only a gateway needs them.
	Serve       gateway.ServeConfig
	MaxRequests int
	MaxCalls    int
	Clients     []Client
	// Admin is nil if the file has none.
	Admin *Admin

	setup Setup
	// setupKinds are the names and aliases that setup registers.
	setupKinds []string
}

// Setup registers the kinds that are written in Go.
type Setup func(*engine.Engine) error

// Load reads and checks the file at path. Its error has a line for each
// problem, which names the file's line and quotes no secret.
//
// setup may be nil. It is tried on an engine that has no database.
func Load(path string, setup Setup) (*Config, error) {
	file, err := os.Open(path) //nolint:gosec // The user chooses the file.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	root, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}

	var dir string // A pipe has none.
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(path, "/dev/") {
		if dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
			return nil, err
		}
	}
	doc := &document{path: path, dir: dir}
	config := read(doc.root(root), dir, setup)
	if err := doc.err(); err != nil {
		return nil, err
	}
	return config, nil
}

func read(root value, dir string, setup Setup) *Config {
	c := &Config{setup: setup}
	root.section(func(s *section) {
		c.Database = readDatabase(s, dir)

		probe := func() error { return c.Engine.Validate() }
		set(&c.Engine.MaxPayloadBytes, s.get("max_payload_bytes"), value.count, probe)
		set(&c.Engine.ReviewAfter, s.get("review_after"), value.duration, probe)
		set(&c.Engine.ReviewPendingAfter, s.get("review_pending_after"), value.duration, probe)
		set(&c.Engine.WriteRetry, s.get("write_retry"), value.duration, probe)
		c.readEncryptionKeys(s.get("encryption_keys"), probe)

		s.get("reconcile").section(func(s *section) {
			set(&c.Reconcile.Schedule, s.get("schedule"), value.text,
				func() error { return reconciler.ValidateSchedule(c.Reconcile.Schedule) })
			c.Reconcile.PurgeBatch = s.get("purge_batch").count()
		})
		c.Kinds = readKinds(s.get("kinds"), c.Engine)
		c.readService(s, dir, c.dryRun(root.doc))
	})
	return c
}

// KindNames returns the names of the file's kinds, without their aliases, and then
// all that the setup registers.
func (c *Config) KindNames() []string {
	names := make([]string, len(c.Kinds))
	for i, kind := range c.Kinds {
		names[i] = kind.Name
	}
	return append(names, c.setupKinds...)
}

// parse returns the root of the file's one document.
func parse(text []byte) (*yaml.Node, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("the file is over %d bytes long", maxFileBytes)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty; it needs a database and kinds")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err)
		case isNull(doc.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here, and would be ignored", doc.Line)
		default:
			root = doc.Content[0]
		}
	}
}

var yamlError = regexp.MustCompile(`^yaml: (?:(line \d+): )?(.*)`)

// syntaxError says "near", because the parser names where the enclosing block or
// bracket starts, or the line before.
func syntaxError(err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return errors.New("not valid YAML")
	}
	line, problem := parts[1], parts[2]
	switch {
	case strings.HasPrefix(problem, "unknown anchor"): // It quotes the value.
		problem = "a value starts with * but names no anchor; put it in quotes"
	case strings.Contains(problem, "expected ','"):
		problem += "; inside { } or [ ], a value with ${NAME} or {reference} needs quotes"
	case strings.Contains(problem, "cannot start any token"):
		problem += "; indent with spaces, and put a value that starts with @ or % in quotes"
	}
	if line == "" {
		return fmt.Errorf("not valid YAML: %s", problem)
	}
	return fmt.Errorf("near %s: not valid YAML: %s", line, problem)
}
