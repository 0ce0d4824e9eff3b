package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
)

// description returns the OpenAPI file, and a mux that finds a request's path in it.
var description = sync.OnceValues(func() (*openapi3.T, *http.ServeMux) {
	spec, mux := must(openapi3.NewLoader().LoadFromFile("openapi.yaml")), http.NewServeMux()
	for path := range spec.Paths.Map() {
		mux.Handle(path, http.NotFoundHandler())
	}
	return spec, mux
})

// conform checks an answer against the OpenAPI file. What the file has no
// operation for has to be a problem.
func (f *fixture) conform(req *http.Request, a answer) {
	f.t.Helper()
	spec, mux := description()
	_, path := mux.Handler(req)
	item := spec.Paths.Value(path)
	if item == nil || item.GetOperation(req.Method) == nil {
		err := spec.Components.Schemas["Problem"].Value.VisitJSON(a.json, openapi3.EnableJSONSchema2020())
		if err != nil || a.header.Get("Content-Type") != "application/problem+json" {
			f.t.Errorf("%s %s: not a problem: %v", req.Method, req.URL, err)
		}
		return
	}
	route := &routers.Route{Spec: spec, Path: path, PathItem: item, Method: req.Method, Operation: item.GetOperation(req.Method)}
	err := openapi3filter.ValidateResponse(f.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, Route: route},
		Status:                 a.status, Header: a.header, Body: io.NopCloser(strings.NewReader(a.body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
	if err != nil {
		f.t.Errorf("%s %s: %d: %v", req.Method, path, a.status, err)
	}
	f.answered.Store(fmt.Sprint(req.Method, " ", path, " ", a.status), true)
}

func TestTheServedFileIsOpenAPIAndEveryStatusInItIsGiven(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{env: enginetest.Config{Engine: engine.Config{WriteRetry: time.Millisecond}}})
	served := f.get("/openapi.yaml", as("")...).body
	spec := must(openapi3.NewLoader().LoadFromData([]byte(served)))
	if err := spec.Validate(t.Context()); err != nil || !spec.IsOpenAPI31OrLater() || served != string(must(os.ReadFile("openapi.yaml"))) {
		t.Fatalf("the served file is not the OpenAPI 3.1 file: %v", err)
	}

	f.provider.Script(enginetest.Succeed, enginetest.Decline, enginetest.Pend, enginetest.Refuse, enginetest.Pend)
	paid := f.post("paid").want(200, "committed")
	f.post("declined").want(402, "declined")
	f.cancel(f.post("pending").want(202, "pending")).want(200, "cancelled")
	f.post("pending").want(410, "cancelled")
	f.post("refused").want(503, "no-effect")
	f.cancel(f.postTo("/v1/refund", "open", five, as(refundsToken)...), as(refundsToken)...).want(202, "pending")
	f.cancel(paid).want(409, "committed")
	f.postTo("/v1/charge?subject=s&exclusive=true", "first", five).want(200, "committed")
	f.postTo("/v1/charge?subject=s&exclusive=true", "second", five).want(409, "subject-taken")
	f.postTo("/v1/charge", "paid", `{"amount":6}`).want(422, "mismatch")
	f.post("").want(400, "missing-key")
	f.post("k", as("")...).want(401, "unauthorized")
	f.post("k", as(refundsToken)...).want(403, "forbidden")
	f.postTo("/v1/payout", "k", five).want(404, "not-found")
	f.post("k", "Content-Type", "text/plain").want(415, "wrong-media-type")
	for _, target := range []string{"/v1/charge", "/webhooks/charge", "/webhooks/charge/secret"} {
		f.postTo(target, "k", strings.Repeat(" ", 1<<20+1), "Expect", "100-continue").want(413, "too-large")
	}
	f.get("/v1/operations?subject=s").want(200, "")
	for _, target := range []string{paid.path() + "?", "/v1/operations?key=paid"} {
		f.get(target).want(200, "committed")
		f.get(target+"&x=1").want(400, "invalid-request")
		f.get(target, as("")...).want(401, "unauthorized")
		f.get(target, as(rivalToken)...).want(404, "not-found")
	}
	f.postTo(paid.path()+"/cancel?x=1", "", "").want(400, "invalid-request")
	f.cancel(paid, as("")...).want(401, "unauthorized")
	f.cancel(paid, as(rivalToken)...).want(404, "not-found")
	for _, secret := range []string{"", "/secret"} {
		f.postTo("/webhooks/charge"+secret, "", paid.text("reference"), "Signature", "good").want(200, "")
		f.postTo("/webhooks/charge"+secret, "", paid.text("reference")).want(400, "invalid-request")
		f.postTo("/webhooks/refund"+secret, "", "").want(404, "not-found")
	}
	f.get("/healthz", as("")...).want(200, "")

	f.closeStore()
	for _, target := range []string{"/healthz", paid.path(), "/v1/operations?key=paid", "/v1/operations?subject=s"} {
		f.get(target).want(503, "unavailable")
	}
	f.cancel(paid).want(503, "unavailable")
	for _, target := range []string{"/webhooks/charge", "/webhooks/charge/secret"} {
		f.postTo(target, "", paid.text("reference"), "Signature", "good").want(503, "unavailable")
	}

	for path, item := range spec.Paths.Map() {
		for method, op := range item.Operations() {
			for status := range op.Responses.Map() {
				if _, ok := f.answered.Load(method + " " + path + " " + status); !ok {
					t.Errorf("%s %s never answered %s", method, path, status)
				}
			}
		}
	}
}

func TestUnknownPathsAndWrongMethodsAreProblems(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	for _, path := range []string{"/", "/v1", "/v1/", "/v1/charge/", "//v1/charge", "/v1/x/../charge", "/v1/charge/more", "/v1/operations/"} {
		f.postTo(path, "k", five).want(404, "not-found")
	}
	f.answerOn(f.dial("OPTIONS * HTTP/1.1\nHost: gateway\n\n")).want(404, "not-found")
	f.get("/v1/charge").want(405, "wrong-method").wantHeader("Allow", "POST")
	f.get("/v1/operations/x/cancel").want(405, "wrong-method").wantHeader("Allow", "POST")
	f.postTo("/v1/operations", "k", five).want(405, "wrong-method").wantHeader("Allow", "GET, HEAD")
	f.wantNothingStored()
}

func TestASettingThatCannotWorkIsRefusedWithoutItsToken(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	one := func(scope, token string, kinds ...string) []gateway.Client {
		return []gateway.Client{{Scope: scope, Token: token, Kinds: kinds}}
	}
	good := one("shop", "s3cret", "charge")
	for want, config := range map[string]gateway.Config{
		"no clients":        {},
		"scope is empty":    {Clients: one("", "s3cret", "charge")},
		"not empty":         {Clients: one("shop", "", "charge")},
		"no space":          {Clients: one("shop", "s3cret\n", "charge")},
		"at least one kind": {Clients: one("shop", "s3cret")},
		"cannot be served":  {Clients: one("shop", "s3cret", "operations")},
		`kind "payout"`:     {Clients: one("shop", "s3cret", "payout")},
		"token of client 1": {Clients: append(one("rival", "s3cret", "charge"), good...)},
		"negative":          {Clients: good, MaxRequests: -1},
		`kind "transfer"`:   {Clients: good, Instructions: map[string]gateway.Instructions{"transfer": nil}},
	} {
		if _, err := gateway.New(f.Engine, config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
