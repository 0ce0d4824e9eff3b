package config

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sekali-go/sekali/operation"
)

// defaultListen keeps the gateway off the network until the file says otherwise.
const defaultListen = "127.0.0.1:8080"

// Client is a caller of the gateway.
type Client struct {
	Scope string
	Token string
	Kinds []string
	// Notify is nil if the client wants no word of settlements.
	Notify *Notify
}

// Notify says where a client hears of its settlements, and how they are signed.
type Notify struct {
	URL    string
	Secret string
}

// Admin is the listener for the dashboard and the metrics.
type Admin struct {
	Listen string
	Token  string
}

// readService reads the gateway's keys. The kinds have to be read first.
func (c *Config) readService(s *section) {
	c.Listen = cmp.Or(s.get("listen").address(), defaultListen)

	// A token that stood for two parties would let one act as the other.
	lines := map[string]int{}
	token := func(v value) string {
		token := v.token()
		if first, twice := lines[token]; twice && token != "" {
			v.fail("is the same as the token on line %d", first)
		}
		lines[token] = v.line
		return token
	}
	kinds := c.KindNames()
	c.Clients = list(s.get("clients"), func(v value) (client Client) {
		v.section(func(s *section) {
			set(&client.Scope, s.need("scope"), value.text, func() error { return operation.ValidateName("scope", client.Scope) })
			client.Token = token(s.need("token"))
			client.Kinds = s.need("kinds").kindsAmong(kinds)
			s.get("notify").section(func(s *section) {
				client.Notify = &Notify{URL: s.need("url").url(), Secret: s.need("secret").text()}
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

func (v value) kindsAmong(known []string) (kinds []string) {
	read := func(v value) string {
		name := v.text()
		if name == "" || slices.Contains(known, name) {
			return name
		}
		if meant := nearest(name, known); meant != "" {
			v.fail("there is no kind %q; did you mean %q?", name, meant)
		} else {
			v.fail("there is no kind %q under kinds", name)
		}
		return name
	}
	if v.sound(func() { kinds = list(v, read) }) && v.present() && len(kinds) == 0 {
		v.fail("needs at least one kind")
	}
	return kinds
}

func (v value) token() string {
	return scalar(v, "printable ASCII with no space or line break, and not empty", func(text string) (string, bool) {
		return text, text != "" && !strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' || c > '~' })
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

func (v value) url() string {
	return scalar(v, "an http:// or https:// URL", func(text string) (string, bool) {
		u, err := url.Parse(text)
		return text, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
	})
}
