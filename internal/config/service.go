package config

import (
	"cmp"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/internal/notify"
	"github.com/sekali-go/sekali/operation"
)

// defaultListen keeps the gateway off the network until the file says otherwise.
const defaultListen = "127.0.0.1:8080"

// Client is a caller of the gateway.
type Client struct {
	gateway.Client
	// Notify is nil if the client wants no word of settlements.
	Notify *notify.Target
}

// Admin is the listener for the dashboard and the metrics.
type Admin struct {
	Listen string
	Token  string
}

// readService reads the gateway's keys. dryRun has every kind, or is nil if they
// have problems.
func (c *Config) readService(s *section, dir string, dryRun *engine.Engine) {
	c.Listen = cmp.Or(s.get("listen").address(), defaultListen)
	c.MaxRequests, c.MaxCalls = s.get("max_requests").count(), s.get("max_calls").count()
	s.get("tls").section(func(s *section) {
		c.Serve.CertFile, c.Serve.KeyFile = s.need("cert_file").file(dir), s.need("key_file").file(dir)
	})

	// A token that stood for two parties would let one act as the other.
	lines := map[string]int{}
	token := func(v value) string {
		token := v.checked(gateway.ValidateToken)
		if first, twice := lines[token]; twice && token != "" {
			v.fail("is the same as the token on line %d", first)
		}
		lines[token] = v.line
		return token
	}
	kind := func(v value) string {
		name := v.checked(gateway.ValidateKind)
		isAlias := func(k Kind) bool { return slices.Contains(k.Aliases, name) }
		if (c.setup == nil || dryRun != nil) && !slices.ContainsFunc(c.Kinds, isAlias) { // With no dry run, the setup's kinds are not known.
			v.wantKind(name, c.KindNames())
		}
		return name
	}
	c.Clients = list(s.get("clients"), func(v value) (client Client) {
		v.section(func(s *section) {
			set(&client.Scope, s.need("scope"), value.text, func() error { return operation.ValidateName("scope", client.Scope) })
			client.Token = token(s.need("token"))
			kinds := s.need("kinds")
			if v.sound(func() { client.Kinds = list(kinds, kind) }) && kinds.present() && len(client.Kinds) == 0 {
				kinds.fail("needs at least one kind")
			}
			s.get("notify").section(func(s *section) {
				client.Notify = &notify.Target{
					Scope: client.Scope, Kinds: withAliases(dryRun, client.Kinds),
					URL: s.need("url").checked(notify.ValidateURL), Secrets: notifySecrets(s.need("secret")),
				}
			})
		})
		return client
	})
	s.get("admin").section(func(s *section) {
		c.Admin = &Admin{Listen: s.need("listen").address(), Token: token(s.need("token"))}
		if c.Admin.Listen == c.Listen && !strings.HasSuffix(c.Listen, ":0") {
			s.at("listen").fail("is the gateway's address too")
		}
	})
}

func notifySecrets(v value) []string {
	if v.present() && v.node.Kind == yaml.SequenceNode && len(v.node.Content) == 0 {
		v.fail("needs at least one secret")
	}
	return secrets(v, func(v value) string { return v.checked(notify.ValidateSecret) })
}

func (v value) wantKind(name string, known []string) {
	if name == "" || slices.Contains(known, name) {
		return
	}
	if meant := nearest(name, known); meant != "" {
		v.fail("there is no kind %q; did you mean %q?", name, meant)
	} else {
		v.fail("there is no kind %q under kinds", name)
	}
}

// withAliases returns every name that the engine has for some kinds.
func withAliases(e *engine.Engine, kinds []string) []string {
	if e == nil {
		return nil
	}
	listed := map[engine.Handle[json.RawMessage, json.RawMessage]]bool{}
	for _, name := range kinds {
		if kind, err := e.JSON(name); err == nil {
			listed[*kind] = true
		}
	}
	return slices.DeleteFunc(e.Reconciliation().Kinds(), func(name string) bool {
		kind, err := e.JSON(name)
		return err != nil || !listed[*kind]
	})
}

func (v value) address() string {
	return scalar(v, "a host and a port, such as "+defaultListen, func(text string) (string, bool) {
		_, port, err := net.SplitHostPort(text)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		return text, err == nil
	})
}
