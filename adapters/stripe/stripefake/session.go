package stripefake

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Price is the one price that the fake's catalogue has: 1000 in usd.
const Price = "price_fake"

type session struct {
	call             // The request that created it.
	id, status       string
	created, expires time.Time
	amount           int64
	currency         string
	intent           *intent // Nil until the customer tries to pay.
}

func (cs *session) json() object {
	value := object{
		"id": cs.id, "object": "checkout.session", "mode": "payment", "status": cs.status, "payment_status": "unpaid", "url": nil,
		"amount_subtotal": cs.amount, "amount_total": cs.amount, "currency": cs.currency, "payment_intent": nil, "livemode": false,
		"created": cs.created.Unix(), "expires_at": cs.expires.Unix(), "metadata": cs.metadata(),
	}
	for _, name := range []string{"client_reference_id", "customer", "success_url", "cancel_url"} {
		value[name] = orNull(cs.Form.Get(name))
	}
	switch {
	case cs.status == "open":
		value["url"] = "https://checkout.stripe.example/c/pay/" + cs.id
	case cs.status == "complete" && cs.intent == nil:
		value["payment_status"] = "no_payment_required"
	case cs.status == "complete" && cs.intent.status == "succeeded":
		value["payment_status"] = "paid"
	}
	if cs.intent != nil {
		value["payment_intent"] = cs.intent.id
	}
	return value
}

func (s *Server) createSession(c call) reply {
	now := s.cfg.Now()
	cs := &session{call: c, status: "open", created: now, expires: now.Add(24 * time.Hour)}
	if c.Form.Has("expires_at") {
		cs.expires = time.Unix(c.number("expires_at"), 0)
	}
	if life := cs.expires.Sub(now); life < 30*time.Minute-time.Second || life > 24*time.Hour {
		return invalid(http.StatusBadRequest, "", "expires_at", "It must be from 30 minutes to 24 hours ahead.")
	}
	for i := 0; c.Form.Has(fmt.Sprintf("line_items[%d][quantity]", i)); i++ {
		item := fmt.Sprintf("line_items[%d]", i)
		each, currency := c.number(item+"[price_data][unit_amount]"), c.Form.Get(item+"[price_data][currency]")
		if price := c.Form.Get(item + "[price]"); price == Price {
			each, currency = 1000, "usd"
		} else if price != "" {
			return invalid(http.StatusBadRequest, "resource_missing", item+"[price]", "No such price: "+price)
		}
		cs.amount, cs.currency = cs.amount+each*c.number(item+"[quantity]"), currency
	}
	switch {
	case cs.currency == "" || c.Form.Get("mode") != "payment":
		return invalid(http.StatusBadRequest, "", "line_items", "The fake needs line items, and the mode payment.")
	case cs.amount > 0 && cs.amount < 50:
		return invalid(http.StatusBadRequest, "amount_too_small", "", "The total is below the minimum.")
	}
	cs.id = s.newID("cs")
	s.sessions[cs.id], s.open[cs.id] = cs, cs
	return ok(cs.json())
}

// Pay plays a customer who tries a payment method on a session's page. After a
// decline the session stays open. It returns the id of the session's intent, which a
// method that waits needs for [Server.Complete] or [Server.Reject].
func (s *Server) Pay(sessionID, method string) (intentID string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status(sessionID) != "open" || method == "" || checkMethod(method) != nil {
		return "", s.cannot("pay", sessionID)
	}
	return s.pay(s.sessions[sessionID], method), nil
}

func (s *Server) pay(cs *session, method string) (intentID string) {
	if cs.amount == 0 {
		s.endSession(cs, "complete", "completed")
		return ""
	}
	if cs.intent == nil {
		c := cs.call
		c.Form = url.Values{"amount": {strconv.FormatInt(cs.amount, 10)}, "currency": {cs.currency}}
		for name, values := range cs.Form {
			if inner, found := strings.CutPrefix(name, "payment_intent_data["); found {
				c.Form[strings.Replace(inner, "]", "", 1)] = values
			}
		}
		cs.intent = &intent{call: c, created: s.cfg.Now(), amount: cs.amount, session: cs}
		s.add(cs.intent)
	}
	s.confirm(cs.intent, call{Request: Request{Form: url.Values{"payment_method": {method}, "return_url": {cs.Form.Get("success_url")}}}})
	return cs.intent.id
}

// followIntent moves a session on when its intent has moved.
func (s *Server) followIntent(cs *session) {
	switch status := cs.intent.status; {
	case cs.status == "open" && (status == "succeeded" || status == "processing" || status == "requires_capture"):
		s.endSession(cs, "complete", "completed")
	case cs.status != "complete" || !strings.HasPrefix(cs.intent.charge, "py_"):
	case status == "succeeded":
		s.announce("checkout.session.async_payment_succeeded", cs.json())
	default:
		s.announce("checkout.session.async_payment_failed", cs.json())
	}
}

func (s *Server) endSession(cs *session, status, event string) {
	cs.status = status
	delete(s.open, cs.id)
	s.announce("checkout.session."+event, cs.json())
}

func (s *Server) expireSession(cs *session, _ call) reply {
	if cs.status != "open" {
		return invalid(http.StatusBadRequest, "", "", "Only an open session can be expired, and this one is "+cs.status+".")
	}
	s.expire(cs)
	return ok(cs.json())
}

// expire also ends an authentication that is under way.
func (s *Server) expire(cs *session) {
	if s.endSession(cs, "expired", "expired"); cs.intent != nil {
		s.close(cs.intent, "expired")
	}
}

func (s *Server) expireSessions() {
	now := s.cfg.Now()
	for _, cs := range s.open {
		if !now.Before(cs.expires) {
			s.expire(cs)
		}
	}
}
