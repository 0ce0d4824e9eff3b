package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sekali-go/sekali/adapters/sendonce"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type outcome = engine.Outcome[json.RawMessage]

// answer is what came back: a body of checked JSON, or the flaw that it had.
type answer struct {
	code       int
	retryAfter time.Duration
	body       []byte
	flaw       error
}

// exchange returns an error only if no HTTP status came back.
func (p *Provider) exchange(req *http.Request) (answer, error) {
	resp, err := p.client.Do(req) //nolint:bodyclose // ReadBody closes it.
	if err != nil {
		return answer{}, sendonce.Scrub(err)
	}
	a := answer{code: resp.StatusCode, retryAfter: sendonce.RetryAfter(resp)}
	body, err := sendonce.ReadBody(resp, p.maxAnswerBytes)
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if err != nil {
		a.flaw = err
	} else if err := check(body); err != nil {
		a.flaw = fmt.Errorf("the answer %w", err)
	} else {
		a.body = body
	}
	return a, nil
}

func (a answer) says(verdict operation.Verdict, why string) outcome {
	out := outcome{Verdict: verdict, Reason: "HTTP " + strconv.Itoa(a.code), RetryAfter: a.retryAfter}
	if why != "" {
		out.Reason += ": " + why
	}
	return out
}

func (a answer) unknown(why string) outcome { return a.says(operation.Unknown, why) }

func (p *Provider) readCall(a answer) outcome {
	listed, ok := p.byHTTPStatus[a.code]
	if !ok {
		return p.readStatus(a)
	}
	// A listed status needs no JSON. But it must not hide a body that says the
	// opposite, as a 402 that waits for 3-D Secure does.
	if a.flaw != nil && !errors.Is(a.flaw, errNotJSON) {
		return a.unknown(a.flaw.Error())
	}
	if said := p.verdict(a); said == operation.Succeeded || said == operation.Pending {
		return a.unknown("it is listed as " + listed.String() + ", but the answer says " + said.String())
	}
	out := a.says(listed, "")
	if listed == operation.Declined {
		out.Value, out.ProviderID = a.body, p.id(a)
	}
	return out
}

func (p *Provider) readLookup(a answer) outcome {
	if a.code == http.StatusNotFound {
		if value, ok := text(p.fields.absent.get(a.body)); ok && slices.Contains(p.absentValues, value) {
			return a.says(operation.Absent, "")
		}
		return a.unknown("the answer does not fit lookup.absent")
	}
	out := p.readStatus(a)
	if out.Verdict == operation.Succeeded || out.Verdict == operation.Pending {
		for _, field := range p.fields.match {
			if missing(field.get(a.body)) {
				return a.unknown(fmt.Sprintf("the answer lacks %q, which match names", field))
			}
		}
	}
	return out
}

// readStatus reads a 2xx or a 402 through the status field.
func (p *Provider) readStatus(a answer) outcome {
	if a.code/100 != 2 && a.code != http.StatusPaymentRequired {
		return a.unknown("")
	}
	if a.flaw != nil {
		return a.unknown(a.flaw.Error())
	}
	out := a.says(p.verdict(a), "")
	switch {
	case out.Verdict != operation.Unknown:
		out.Value = a.body
	case missing(p.fields.status.get(a.body)):
		out = a.unknown(fmt.Sprintf("the answer lacks %q, which status.field names", p.fields.status))
	default:
		out = a.unknown(fmt.Sprintf("the value of %q is in no list under status", p.fields.status))
	}
	out.ProviderID = p.id(a)
	return out
}

func (p *Provider) verdict(a answer) operation.Verdict {
	if value, ok := text(p.fields.status.get(a.body)); ok {
		return p.byValue[value]
	}
	return operation.Unknown
}

func (p *Provider) id(a answer) string {
	v := p.fields.id.get(a.body)
	if v.Kind() != '"' && v.Kind() != '0' {
		return ""
	}
	id, _ := text(v)
	return id
}
