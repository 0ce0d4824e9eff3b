//go:build unix

package cli

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/internal/testdb"
)

// collect points the commands at a new collector, and returns all that it is sent.
func (f *fixture) collect() *output {
	received := newOutput()
	f.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f.host(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(received, r.Body)
	})))
	f.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
	return received
}

func TestServeExportsSpansInTheClientsTraceWithNothingPrivate(t *testing.T) {
	f := newFixture(t, testdb.SQLite(t))
	spans := f.collect()
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=PRIVATE")
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	log, _ := provoke(f, "Traceparent", "00-"+trace+"-"+parent+"-01", "Tracestate", "shop=PRIVATE", "Baggage", "card=PRIVATE")

	for _, text := range []string{trace, parent, `"call rest"`, `"prepare stripe"`, `"lookup midtrans"`, `"stringvalue":"sekali"`} {
		want(f, "the spans have "+text, strings.Contains(strings.ToLower(spans.String()), text), true)
	}
	wantNothingPrivate(f, "the spans", spans.String())
	wantNothingPrivate(f, "the log", log)
}

func TestNoSpanIsExportedIfThatIsOffOrMisconfigured(t *testing.T) {
	for name, value := range map[string]string{
		"OTEL_SDK_DISABLED": "true", "OTEL_TRACES_EXPORTER": "none", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "/v1/traces",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, testdb.SQLite(t))
			spans := f.collect()
			t.Setenv(name, value)
			c := f.sekali(exitOK, f.runArgs(payments(1))...)
			f.wantLedger(1, 1)
			want(f, "the spans", spans.String(), "")
			want(f, "it warns", strings.Contains(c.String(), "not an http or https URL"), strings.HasSuffix(name, "ENDPOINT"))
		})
	}
}
