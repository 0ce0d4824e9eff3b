package telemetry_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// wantSpans spells each span with its verdict and status, and its ties to request.
func (p *process) wantSpans(request trace.SpanContext, want ...string) {
	p.Helper()
	var got []string
	for _, span := range p.spans.Ended() {
		attrs := attribute.NewSet(span.Attributes()...)
		verdict, _ := attrs.Value("sekali.verdict")
		text := fmt.Sprintf("%s: %s, %s", span.Name(), verdict.AsString(), span.Status().Code)
		if span.Parent().IsValid() && span.Parent().Equal(request) {
			text += ", child"
		}
		for _, link := range span.Links() {
			text += fmt.Sprint(", linked ", link.SpanContext.Equal(request.WithRemote(true)))
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		p.Errorf("spans:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestALookupInAnotherProcessLinksToTheRequest(t *testing.T) {
	each(t, func(p *process) {
		var inCall trace.SpanContext
		bank := &provider{OnCall: func(ctx context.Context, _ engine.Attempt[string]) { inCall = trace.SpanContextFromContext(ctx) }}
		bank.Script(enginetest.LoseAnswer)
		bank.FailLookups(errDown)
		ctx, request := p.request()
		res, _ := p.register(kind{Provider: bank}).Do(ctx, key("a"), "5 usd")
		p.wantSpans(request, "call charge: unknown, Error, child", "lookup charge: unknown, Error, child")
		call := p.spans.Ended()[0]
		if !inCall.Equal(call.SpanContext()) {
			p.Error("the provider does not run in the call's span")
		}
		for _, want := range []attribute.KeyValue{
			attribute.String("sekali.operation.id", res.Record.ID.String()), attribute.String("sekali.kind", "charge"), attribute.Int("sekali.attempt", 1),
		} {
			if !slices.Contains(call.Attributes(), want) {
				p.Errorf("the call's attributes lack %v", want)
			}
		}

		other := p.another()
		other.register(kind{Provider: bank})
		bank.FailLookups(nil)
		p.db.Advance(time.Minute)
		other.reconcile()
		other.wantSpans(request, "lookup charge: succeeded, Unset, linked true")
	})
}

type preparer struct{ *provider }

func (preparer) Prepare(context.Context, engine.Attempt[string]) (string, error) {
	return "handle", nil
}

func TestADispatchedCallLinksToTheRequestThatSubmittedIt(t *testing.T) {
	each(t, func(p *process) {
		charge := p.register(kind{Provider: preparer{&provider{}}})
		ctx, request := p.request()
		_, err := charge.SubmitMany(ctx, []engine.Submission[string]{{Key: key("a"), Request: "5 usd"}})
		p.must(err)
		retry, _ := p.request()
		_, err = charge.Submit(retry, key("a"), "5 usd")
		p.must(err)

		other := p.another()
		other.register(kind{Provider: preparer{&provider{}}})
		_, err = other.engine.DispatchOnce(p.Context())
		p.must(err)
		other.wantSpans(request, "prepare charge: succeeded, Unset, linked true", "call charge: succeeded, Unset, linked true")
	})
}

func TestARequestWithNoSpanStoresNoTrace(t *testing.T) {
	each(t, func(p *process) {
		res, err := p.register(kind{Provider: &provider{}}).Do(p.Context(), key("a"), "5 usd")
		p.must(err)
		if res.Record.Notes.Trace != "" {
			p.Errorf("it stored the trace %q", res.Record.Notes.Trace)
		}
		p.wantSpans(trace.SpanContext{}, "call charge: succeeded, Unset")
	})
}

// talkative quotes the request wherever a provider can.
type talkative struct{}

func (t talkative) Lookup(ctx context.Context, a engine.Attempt[string]) (engine.Outcome[string], error) {
	return t.Call(ctx, a)
}

func (talkative) Call(_ context.Context, a engine.Attempt[string]) (out engine.Outcome[string], err error) {
	switch {
	case strings.HasSuffix(a.Request, "panic"):
		panic(a.Request)
	case strings.HasSuffix(a.Request, "error"):
		return out, fmt.Errorf("refused %s", a.Request)
	}
	return engine.Outcome[string]{Verdict: operation.Declined, Value: a.Request, Reason: a.Request, ProviderID: a.Request}, nil
}

func TestNothingThatACallerOrAProviderWroteIsInASpanOrAMetric(t *testing.T) {
	each(t, func(p *process) {
		const secret = "s3cr3t"
		charge := p.register(kind{Provider: talkative{}, Breaker: engine.Breaker{PerScope: true}})
		for _, text := range []string{secret + "panic", secret + "error", secret} {
			ctx, _ := p.request()
			for _, request := range []string{text, text, text + "other"} {
				_, _ = charge.Do(ctx, operation.Key{Scope: text, Name: text}, request, engine.Subject(text))
			}
		}
		p.db.Advance(2 * time.Hour)
		p.reconcile()

		spans, err := json.Marshal(tracetest.SpanStubsFromReadOnlySpans(p.spans.Ended()))
		p.must(err)
		for text, want := range map[string]string{string(spans): `"declined"`, p.page(): `outcome="declined"} 2`} {
			if strings.Contains(text, secret) || !strings.Contains(text, want) {
				p.Errorf("want %s and no secret in:\n%s", want, text)
			}
		}
	})
}
