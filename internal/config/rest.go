package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"os"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/notify"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

func readRest(s *section, kind Settings, settings engine.Config) binding {
	var c rest.Config
	read := func() {
		readTagged(s, reflect.ValueOf(&c).Elem())
		s.get("tls").section(func(s *section) { c.HTTP.TLS = readClientTLS(s) })
		if v := s.get("webhook"); v.present() && c.Webhook.Secret == "" {
			s.at("webhook.secret").fail("is required")
		}
	}
	if !s.sound(read) {
		return binding{}
	}
	c.MaxAnswerBytes = cmp.Or(c.MaxAnswerBytes, int64(settings.MaxPayloadBytes))
	p, err := rest.New(c)
	if refusal, ok := errors.AsType[*rest.ConfigError](err); ok {
		s.at(refusal.Key).fail("%s", refusal.Problem)
		return binding{}
	}
	if kind.AbsentAfter > 0 && p.Traits().NoAbsent {
		s.at("absent_after").fail("requires lookup.absent or lookup.list, because a wrong URL also gives 404")
	}
	layout := p.Layout()
	b := binding{
		register: provide(p), Note: windowNote(p.DeduplicatesFor(), kind),
		Money: view.MoneyFields{Amount: layout.AmountField, Currency: layout.CurrencyField}, Columns: Columns(layout.CSV),
	}
	if p.DeduplicatesFor() == never && kind.ResendWithin != 0 {
		s.at("resend_within").fail("cannot be set, because this provider takes no key and would act on every repeat; set at_most_once")
	}
	if b.Note != "" && kind.ResendWithin == 0 && !kind.AtMostOnce && p.Traits().Lookup != engine.LookupByReference {
		s.fail("needs resend_within or at_most_once, because a call with no answer cannot be looked up; %s", b.Note)
	}
	if c.Webhook.Secret != "" {
		b.webhook = func(e *engine.Engine, _ *notify.Notifier) (http.Handler, error) { return rest.Webhook(e, p) }
	}
	return b
}

// never is the window of a preset whose provider does not de-duplicate.
const never = "never"

// windowNote holds resend_within against the window that a preset's provider documents.
func windowNote(documented string, kind Settings) string {
	window, bounded := parseDuration(documented)
	switch {
	case documented != "" && documented != never && kind.ResendWithin == 0:
		return "the provider says that it de-duplicates by key; if you rely on that, set resend_within: " + documented
	case bounded && (kind.ResendWithin > window || kind.ResendWithin == operation.Forever):
		return "resend_within is over the " + documented + " that the provider documents, so a repeat can pay twice"
	}
	return ""
}

// readTagged fills a struct from the keys that its tags name, so that a file has
// the keys that a preset has. The adapter says which are required.
func readTagged(s *section, into reflect.Value) {
	for field, setting := range into.Fields() {
		if name := field.Tag.Get("yaml"); name != "-" {
			s.get(name).readInto(setting, name == "password")
		}
	}
}

func (v value) readInto(setting reflect.Value, mayBeEmpty bool) {
	if !v.present() {
		return
	}
	single := v.node.Kind == yaml.ScalarNode && !isNull(v.node)
	switch t := setting.Type(); {
	case t == reflect.TypeFor[rest.Statuses]() && single:
		setting.Set(reflect.ValueOf(rest.Statuses{v.count()}))
	case t == reflect.TypeFor[rest.Pair]() && single:
		name := v.text()
		setting.Set(reflect.ValueOf(rest.Pair{Request: name, Answer: name}))
	case t.Kind() == reflect.Struct:
		v.section(func(s *section) { readTagged(s, setting) })
	case t.Kind() == reflect.Slice:
		// An empty list is not nil, so it takes the place of a preset's.
		setting.Set(reflect.MakeSlice(t, 0, 0))
		for _, item := range list(v, func(item value) value { return item }) {
			setting.Set(reflect.Append(setting, reflect.Zero(t.Elem())))
			item.readInto(setting.Index(setting.Len()-1), false)
		}
	case t.Kind() == reflect.Map:
		texts := map[string]string{}
		for _, e := range v.entries() {
			texts[e.name] = e.text()
		}
		setting.Set(reflect.ValueOf(texts))
	case t.Kind() == reflect.Bool:
		setting.SetBool(v.flag())
	case setting.CanInt():
		setting.SetInt(int64(v.count()))
	case !mayBeEmpty || !single || v.node.Value != "":
		setting.SetString(v.text())
	}
}

// readClientTLS reads a client certificate, and the authorities to trust in place of the system's.
func readClientTLS(s *section) *tls.Config {
	settings := &tls.Config{}
	cert, key, authorities := s.get("cert_file"), s.get("key_file"), s.get("ca_file")
	if cert.present() != key.present() {
		s.fail("needs both cert_file and key_file, or neither")
	} else if certPEM, keyPEM := cert.content(), key.content(); certPEM != nil && keyPEM != nil {
		pair, err := tls.X509KeyPair(certPEM, keyPEM)
		if err != nil { // It can quote the file.
			cert.fail("must be a certificate in PEM, and key_file its private key with no passphrase")
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	if pem := authorities.content(); pem != nil {
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
			authorities.fail("must hold certificates in PEM")
		}
	}
	return settings
}

// content reads the file that the value names. Its report leaves out the path, in
// case a key was given in place of one.
func (v value) content() []byte {
	path := v.file(v.doc.dir)
	if path == "" {
		return nil
	}
	content, err := os.ReadFile(path) //nolint:gosec // The user chooses the file.
	if err != nil {
		v.fail("cannot be read: %v", errors.Unwrap(err))
		return nil
	}
	return content
}
