package config

import (
	"errors"

	"github.com/sekali-go/sekali/adapters/rest"
	"github.com/sekali-go/sekali/engine"
)

func readRest(s *section, kind Settings, settings engine.Config) binding {
	var c rest.Config
	if !s.sound(func() { c = restConfig(s) }) || len(s.missing) > 0 {
		return binding{}
	}
	if c.MaxAnswerBytes == 0 {
		c.MaxAnswerBytes = int64(settings.MaxPayloadBytes)
	}
	if kind.AbsentAfter > 0 && c.Lookup.Absent.Field == "" {
		s.at("absent_after").fail("requires lookup.absent, because a wrong URL also gives 404")
	}
	p, err := rest.New(c)
	if refusal, ok := errors.AsType[*rest.ConfigError](err); ok {
		s.at(refusal.Key).fail("%s", refusal.Problem)
		return binding{}
	}
	if !s.accept(err) {
		return binding{}
	}
	return binding{register: provide(p)}
}

func restConfig(s *section) (c rest.Config) {
	s.need("call").section(func(s *section) {
		c.Call = rest.Call{
			URL: s.need("url").text(), Headers: s.get("headers").headers(), ReferenceField: s.get("reference_field").text(),
			Declined: list(s.get("declined"), value.count), NoEffect: list(s.get("no_effect"), value.count),
		}
	})
	s.need("lookup").section(func(s *section) {
		c.Lookup = rest.Lookup{URL: s.need("url").text(), Headers: s.get("headers").headers()}
		s.get("absent").section(func(s *section) {
			c.Lookup.Absent = rest.Absent{Field: s.need("field").text(), Values: s.need("values").texts()}
		})
	})
	s.need("status").section(func(s *section) {
		c.Status = rest.Status{
			Field: s.need("field").text(), Succeeded: s.need("succeeded").texts(),
			Declined: s.get("declined").texts(), Pending: s.get("pending").texts(),
		}
	})
	c.IDField = s.get("id_field").text()
	c.Match = s.get("match").texts()
	c.MaxAnswerBytes = int64(s.get("max_answer_bytes").count())
	return c
}

func (v value) headers() map[string]string {
	headers := map[string]string{}
	for _, e := range v.entries() {
		headers[e.name] = e.text()
	}
	return headers
}
