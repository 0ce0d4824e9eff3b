package rest

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/operation"
)

// Config describes a provider's API. Its tags are the keys of the config file.
//
// A field of a request or an answer is named by a dotted path, such as
// "data.amount". Each segment is a member's exact name or an index into an array.
//
// A URL, a header's value and a value of [Call.Fields] may hold the placeholders
// {reference}, {request.PATH} and {auth.user}. Follow also has {provider_id}.
type Config struct {
	// Preset is one of [Presets]. It fills in the settings that are left zero.
	Preset string `yaml:"preset"`
	// BaseURL goes before every URL that starts with "/". The default is the
	// scheme, host and port of the call's URL, or else the preset's.
	BaseURL string `yaml:"base_url"`
	// Reference is the form of reference that the provider is given.
	Reference operation.ReferenceForm `yaml:"reference"`
	// Headers go with every request, the one for a token too.
	Headers map[string]string `yaml:"headers"`
	Auth    Auth              `yaml:"auth"`

	Call Call `yaml:"call"`
	// Lookup is optional. A kind without one needs ResendWithin or AtMostOnce.
	Lookup Lookup `yaml:"lookup"`
	Follow Follow `yaml:"follow"`
	Status Status `yaml:"status"`
	// IDField names the provider's own id in a payment. It is "id" by default if
	// there is a Follow and no [Call.IDHeader].
	IDField string `yaml:"id_field"`
	// Match names the fields on which a payment must agree with the request.
	Match []string `yaml:"-"`
	// MatchPairs is Match for a field that has another name in the payment.
	MatchPairs []Pair        `yaml:"match"`
	Webhook    WebhookConfig `yaml:"webhook"`

	// MaxAnswerBytes limits an answer's body; a larger one is unknown. The default is 1 MiB.
	MaxAnswerBytes int64 `yaml:"max_answer_bytes"`
	// HTTP holds the connection settings, such as a client certificate.
	HTTP sendonce.Config `yaml:"-"`
}

// Auth sets the Authorization header. Give at most one of its fields.
type Auth struct {
	Bearer string `yaml:"bearer"`
	Basic  Basic  `yaml:"basic"`
	OAuth2 OAuth2 `yaml:"oauth2"`
}

// Basic is HTTP basic authentication. The password may be empty.
type Basic struct {
	User     string `yaml:"user"`
	Password string `yaml:"password"`
}

// OAuth2 is the client credentials grant. A token is fetched before a request,
// and a call that is refused for its token is not sent again.
type OAuth2 struct {
	TokenURL     string   `yaml:"token_url"`
	ClientID     string   `yaml:"client_id"`
	ClientSecret string   `yaml:"client_secret"`
	Scopes       []string `yaml:"scopes"`
	// Body is "form", the default, or "none" for a token endpoint that refuses one.
	Body string `yaml:"body"`
}

// Call describes the request that has the effect.
type Call struct {
	// URL is required.
	URL string `yaml:"url"`
	// Method is POST, the default, PUT or PATCH.
	Method  string            `yaml:"method"`
	Headers map[string]string `yaml:"headers"`
	// Body is "json", the default, or "form".
	Body string `yaml:"body"`
	// ReferenceHeader carries the reference. The default is Idempotency-Key, and
	// "none" sends no such header.
	ReferenceHeader string `yaml:"reference_header"`
	// ReferenceField, if set, is added to the body with the reference.
	ReferenceField string `yaml:"reference_field"`
	// Fields are added to the body as strings, by their dotted paths.
	Fields map[string]string `yaml:"fields"`
	// Omit names members of the request that are not sent.
	Omit []string `yaml:"omit"`

	// Object is where the payment is in the answer. The default is all of it.
	Object string `yaml:"object"`
	// IDHeader names a header of the answer that holds the provider's id, or a
	// link that ends in it.
	IDHeader string `yaml:"id_header"`
	// Succeeded and Pending list the HTTP statuses that decide an answer which has
	// no [Status.Field].
	Succeeded Statuses `yaml:"succeeded"`
	Pending   Statuses `yaml:"pending"`
	// Rules are tried in order, before all else.
	Rules []Rule `yaml:"rules"`
	// Declined and Rejected list the HTTP statuses that refuse a request for good.
	Declined Statuses `yaml:"declined"`
	Rejected Statuses `yaml:"rejected"`
	// NoEffect lists the HTTP statuses that the provider gives only before it has
	// done any work. After one, the request may be sent again.
	NoEffect Statuses `yaml:"no_effect"`
}

// Rule gives a meaning to the answers that have one of its statuses and, if Field
// is set, one of its values there. Its fields start at the answer's root.
type Rule struct {
	// Status may be left out beside a Field, and then stands for every 4xx that
	// could be listed with this meaning, and 409.
	Status Statuses `yaml:"status"`
	Field  string   `yaml:"field"`
	Values []string `yaml:"values"`
	// Means is "rejected", "declined", "no-effect" or "unknown".
	Means string `yaml:"means"`
	// IDField names the provider's id, or a link that ends in it, in the refusal of
	// a duplicate.
	IDField string `yaml:"id_field"`
}

// Lookup describes the GET that finds a call without the provider's id.
type Lookup struct {
	// URL has {reference}, or a {request.PATH} that names the payment.
	URL string `yaml:"url"`
	// Headers default to the call's, if both URLs have one scheme, host and port.
	Headers map[string]string `yaml:"headers"`
	// Object is where the payment is in the answer. The default, ".", is all of it.
	Object string `yaml:"object"`
	// List, in place of Object, is where an array of payments is. An empty one is absent.
	List string `yaml:"list"`
	// ReferenceField is where a payment carries the reference. By default, an item
	// of a list may carry it in any field.
	ReferenceField string `yaml:"reference_field"`
	Absent         Absent `yaml:"absent"`
}

// Absent tells the provider's own "no such payment" from the 404 of a wrong URL.
// Without it or a [Lookup.List], no lookup is absent.
type Absent struct {
	// Status defaults to 404.
	Status Statuses `yaml:"status"`
	// Field starts at the answer's root.
	Field string `yaml:"field"`
	// Values are compared as those of [Status] are.
	Values []string `yaml:"values"`
}

// Follow describes the GET that is used once the provider's id is known. It never
// says absent. Headers and Object are as in [Lookup].
type Follow struct {
	// URL has {provider_id}.
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
	Object  string            `yaml:"object"`
}

// Status maps the values of one field of a payment to verdicts. A value stands for
// the JSON string, number or boolean with exactly that text: "200" for both "200"
// and 200.
type Status struct {
	Field     string   `yaml:"field"`
	Succeeded []string `yaml:"succeeded"`
	Declined  []string `yaml:"declined"`
	Pending   []string `yaml:"pending"`
	// Reversed means that all of the money came back, as with a returned payout.
	// Before a success was seen, that is a decline.
	Reversed []string `yaml:"reversed"`
	// Refunded is a reversal of a payment that did succeed, such as a refund or a
	// lost dispute, in full or in part. It is never a decline.
	Refunded []string `yaml:"refunded"`
	// ReasonField names the provider's code for a decline or a reversal.
	ReasonField string `yaml:"reason_field"`
}

// Pair names one value in the request and in the payment.
type Pair struct {
	Request string `yaml:"request"`
	Answer  string `yaml:"answer"`
	// Optional compares the value only if the request has it.
	Optional bool `yaml:"optional"`
}

// UnmarshalYAML also takes one name for both.
func (p *Pair) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*p = Pair{Request: node.Value, Answer: node.Value}
		return nil
	}
	type plain Pair
	return node.Decode((*plain)(p))
}

// Statuses is a list of HTTP statuses.
type Statuses []int

// UnmarshalYAML also takes one status in place of a list.
func (s *Statuses) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*s = Statuses{0}
		return node.Decode(&(*s)[0])
	}
	return node.Decode((*[]int)(s))
}

// WebhookConfig describes the provider's events, for [Webhook]. Its fields start at
// the event's root, and one of them is required.
type WebhookConfig struct {
	// Secret is the last segment of the URL that the provider is given.
	Secret         string `yaml:"secret"`
	ReferenceField string `yaml:"reference_field"`
	// IDField is for an event that has only the provider's id.
	IDField string `yaml:"id_field"`
}

// ConfigError is the error of [New]. It never quotes a URL or a credential.
type ConfigError struct {
	// Key is the setting as the config file spells it, such as "lookup.url" or
	// "call.rules[1].means". The file lacks it if that is the problem.
	Key string
	// Problem says what is wrong, in words that can follow the key.
	Problem string
}

func (e *ConfigError) Error() string { return e.Key + ": " + e.Problem }

// checker keeps the first problem of a config, so that reading it need not stop at each.
type checker struct{ err error }

func (c *checker) refuse(key, format string, args ...any) {
	if c.err == nil {
		c.err = &ConfigError{Key: key, Problem: fmt.Sprintf(format, args...)}
	}
}

// require refuses a setting that is empty.
func (c *checker) require(key, value string) {
	if value == "" {
		c.refuse(key, "is required")
	}
}
