package config_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/operation"
)

// restKind returns a file whose one kind has these lines, from line 6 on.
func restKind(lines ...string) string {
	return "database: sekali.db\nkinds:\n  pay:\n    adapter: rest\n    retention: 720h\n    " + strings.Join(lines, "\n    ") + "\n"
}

func TestARestProblemNamesItsLineAndNoSecret(t *testing.T) {
	const (
		preset = "preset: xendit-payout"
		auth   = "auth: {basic: {user: " + secret + `, password: ""}}`
	)
	load(t, restKind(preset, auth))
	load(t, restKind("preset: paypal-capture", "call: {headers: {Authorization: Bearer token}}"))
	for want, lines := range map[string][]string{
		"line 3: kinds.pay.auth.basic.user: is required by the preset":   {preset},
		"line 7: kinds.pay.auth.basic.password: is required by":          {"preset: razorpayx-payout", auth},
		"line 6: kinds.pay.preset: must be one of: ":                     {"preset: xendit", auth},
		"line 3: kinds.pay.call.url: is required":                        {"id_field: id"},
		"line 8: kinds.pay.reference: must be uuid or short":             {preset, auth, "reference: long"},
		`line 8: kinds.pay.lookup.lst: unknown key; did you mean "list"`: {preset, auth, "lookup: {lst: data}"},
		"line 8: kinds.pay.webhook.secret: is required":                  {preset, auth, "webhook: {reference_field: id}"},
		"line 8: kinds.pay.match: needs a field's name":                  {preset, auth, "match: [{request: amount}]"},
		"line 8: kinds.pay.tls: needs both":                              {preset, auth, "tls: {key_file: " + secret + "}"},
		"line 8: kinds.pay.tls.key_file: cannot be read":                 {preset, auth, "tls: {cert_file: sekali.yaml, key_file: " + secret + "}"},
		"line 8: kinds.pay.tls.cert_file: must be a certificate":         {preset, auth, "tls: {cert_file: sekali.yaml, key_file: sekali.yaml}"},
		"line 12: kinds.pay.call.rules[1].status: HTTP 500": {
			preset, auth, "call:", "  rules:", "  - {status: 400, means: unknown}", "  - means: declined", "    status: [400, 500]",
		},
		"line 8: kinds.pay.resend_within: cannot be set":         {"preset: twilio-message", "auth: {basic: {user: u, password: p}}", "resend_within: 1h"},
		"line 3: kinds.pay: needs resend_within or at_most_once": {"preset: resend-email", "auth: {bearer: " + secret + "}"},
	} {
		_, err := config.Load(write(t, restKind(lines...)), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}

func TestAPresetNamesItsWindowAndTurnsNothingOn(t *testing.T) {
	for line, want := range map[string]string{
		"at_most_once: true": "set resend_within: 24h", "resend_within: 24h": "", "resend_within: 25h": "over the 24h", "resend_within: forever": "over the 24h",
	} {
		kind := load(t, restKind("preset: resend-email", "auth: {bearer: key}", line)).Kinds[0]
		if !strings.Contains(kind.Note, want) || (want == "") != (kind.Note == "") || (kind.ResendWithin == 0) != kind.AtMostOnce {
			t.Errorf("%s: the note is %q, and resend_within %v", line, kind.Note, kind.ResendWithin)
		}
	}
}

// The file names only the call's URL, and the preset's lookup has to go there too.
func TestAPresetMovesWholeToAServerThatWantsACertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user != secret || len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, "[]")
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	for files, want := range map[string]operation.Verdict{"cert_file: cert.pem, key_file: key.pem": operation.Absent, "": operation.Unknown} {
		path := write(t, restKind("preset: xendit-payout", "auth: {basic: {user: "+secret+"}}",
			fmt.Sprintf("call: {url: %q}", server.URL+"/payouts"), "tls: {ca_file: cert.pem, "+files+"}"))
		for name, block := range map[string]*pem.Block{
			"cert.pem": {Type: "CERTIFICATE", Bytes: server.Certificate().Raw}, "key.pem": {Type: "PRIVATE KEY", Bytes: key},
		} {
			if err := os.WriteFile(filepath.Join(filepath.Dir(path), name), pem.EncodeToMemory(block), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		c, err := config.Load(path, nil)
		if err != nil {
			t.Fatal(err)
		}
		e, err := c.OfflineEngine()
		if err != nil {
			t.Fatal(err)
		}
		if found, err := e.Probe(t.Context(), "pay", "shop", []byte("{}")); err != nil || found.Verdict != want || found.HTTPStatus == 0 {
			t.Errorf("with %q: %+v, %v, want %v", files, found, err, want)
		}
	}
}
