package stripefake

import (
	"cmp"
	"crypto/rand"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Payment methods, under the names that they have in a Stripe sandbox. Any other
// that starts with pm_card_ pays, and so does any confirmation token.
const (
	// Pays succeeds at once.
	Pays = "pm_card_visa"
	// Declines is declined, and leaves the intent open to another confirm.
	Declines = "pm_card_chargeDeclined"
	// Authenticates requires action, until [Server.Complete] or [Server.Reject].
	// Off session it is declined.
	Authenticates = "pm_card_authenticationRequired"
	// Processes stays processing, until [Server.Complete] or [Server.Reject].
	Processes = "pm_usBankAccount_processing"
	// RefundPends pays. Its refunds are pending, until [Server.Complete] or [Server.Reject].
	RefundPends = "pm_card_pendingRefund"
	// RefundFails pays. Its refunds succeed, and fail at the next [Server.Release].
	RefundFails = "pm_card_refundFail"
)

const (
	// Stripe's own limit on confirms varies, and is not published.
	maxConfirms = 10
	searchLag   = time.Minute
)

type intent struct {
	call         // The request that created it.
	id, secret   string
	created      time.Time
	amount       int64
	status       string
	method       string
	charge       string
	lastError    object
	nextAction   object
	confirms     int
	canceledAt   int64
	cancelReason string
	received     int64
	added        map[string]string // The metadata of its capture.
	session      *session          // The one that made it, if any.
	disputes     []*dispute
	refunds      []*refund
}

func (in *intent) metadata() map[string]string {
	metadata := in.call.metadata()
	maps.Copy(metadata, in.added)
	return metadata
}

func (in *intent) json() object {
	var capturable int64
	if in.status == "requires_capture" {
		capturable = in.amount
	}
	value := object{
		"id": in.id, "object": "payment_intent", "status": in.status, "client_secret": in.secret,
		"amount": in.amount, "amount_received": in.received, "amount_capturable": capturable,
		"currency": in.currency(), "created": in.created.Unix(), "livemode": false, "metadata": in.metadata(),
		"capture_method": cmp.Or(in.Form.Get("capture_method"), "automatic_async"), "confirmation_method": "automatic",
		"payment_method": orNull(in.method), "latest_charge": orNull(in.charge),
		"last_payment_error": in.lastError, "next_action": in.nextAction,
		"canceled_at": orNull(in.canceledAt), "cancellation_reason": orNull(in.cancelReason),
	}
	for _, name := range []string{"customer", "description", "receipt_email", "transfer_group", "statement_descriptor_suffix"} {
		value[name] = orNull(in.Form.Get(name))
	}
	return value
}

func checkMethod(method string) *reply {
	if method == "" || method == Processes || strings.HasPrefix(method, "pm_card_") {
		return nil
	}
	return new(invalid(http.StatusBadRequest, "resource_missing", "payment_method", "No such PaymentMethod: "+method))
}

func (s *Server) create(c call) reply {
	in := &intent{call: c, created: s.cfg.Now(), amount: c.number("amount"), method: c.Form.Get("payment_method")}
	confirm := c.Form.Get("confirm") == "true"
	for name := range c.Form {
		if top, _, _ := strings.Cut(name, "["); !confirm && strings.Contains(confirmParameters, " "+top+" ") {
			return invalid(http.StatusBadRequest, "", top, top+" needs confirm=true.")
		}
	}
	switch refusal := checkMethod(in.method); {
	case refusal != nil:
		return *refusal
	case len(in.currency()) != 3:
		return invalid(http.StatusBadRequest, "", "currency", "Invalid currency: "+in.currency())
	case in.amount < 30 || in.amount < 50 && in.currency() != "gbp":
		return invalid(http.StatusBadRequest, "amount_too_small", "amount", "The amount is below the minimum.")
	case in.amount > 999_999_999_999 || in.amount > 99_999_999 && in.currency() == "usd":
		return invalid(http.StatusBadRequest, "amount_too_large", "amount", "The amount is above the maximum.")
	}
	if s.add(in); confirm {
		return s.confirm(in, c)
	}
	return ok(in.json())
}

func (s *Server) add(in *intent) {
	in.id = s.newID("pi")
	in.secret = in.id + "_secret_" + rand.Text()
	s.intents[in.id] = in
	if in.method == "" {
		s.move(in, "requires_payment_method", "created")
	} else {
		s.move(in, "requires_confirmation", "created")
	}
}

func (s *Server) move(in *intent, status, event string) {
	if in.status = status; status != "requires_action" {
		in.nextAction = nil
	}
	s.announce("payment_intent."+event, in.json())
	if in.session != nil {
		s.followIntent(in.session)
	}
}

func (in *intent) unexpectedState() reply {
	return failure(http.StatusBadRequest, object{
		"type": "invalid_request_error", "code": "payment_intent_unexpected_state",
		"message": "This PaymentIntent has a status of " + in.status + ".", "payment_intent": in.json(),
	})
}

func (in *intent) confirmable() bool {
	return in.status == "requires_payment_method" || in.status == "requires_confirmation" || in.status == "requires_action"
}

// confirmOwn refuses an intent that a session made.
func (s *Server) confirmOwn(in *intent, c call) reply {
	if in.session != nil {
		return in.unexpectedState()
	}
	return s.confirm(in, c)
}

func (s *Server) confirm(in *intent, c call) reply {
	method, returnURL := cmp.Or(c.Form.Get("payment_method"), in.method), c.Form.Get("return_url")
	token, offSession := c.Form.Has("confirmation_token"), c.Form.Get("off_session") == "true"
	if token {
		method = cmp.Or(method, Pays)
	}
	switch refusal := checkMethod(method); {
	case !in.confirmable() || method == "":
		return in.unexpectedState()
	case refusal != nil:
		return *refusal
	case c.Form.Has("error_on_requires_action"):
		return invalid(http.StatusBadRequest, "", "error_on_requires_action", "It cannot go with automatic payment methods.")
	case returnURL == "" && !token && !offSession && in.Form.Get("automatic_payment_methods[allow_redirects]") != "never":
		return invalid(http.StatusBadRequest, "", "", "This PaymentIntent may redirect, so it needs a return_url.")
	case in.confirms >= maxConfirms:
		s.close(in, "automatic")
		return in.unexpectedState()
	}
	in.confirms++
	in.method, in.lastError = method, nil

	switch {
	case strings.HasPrefix(method, Declines):
		return s.decline(in, "card_declined", "generic_decline")
	case method == Authenticates && offSession:
		return s.decline(in, "authentication_required", "authentication_required")
	case method == Authenticates:
		link := "https://hooks.stripe.example/3d_secure?payment_intent_client_secret=" + in.secret
		in.nextAction = object{"type": "use_stripe_sdk", "use_stripe_sdk": object{"type": "three_d_secure_redirect", "stripe_js": link}}
		if returnURL != "" {
			in.nextAction = object{"type": "redirect_to_url", "redirect_to_url": object{"url": link, "return_url": returnURL}}
		}
		s.move(in, "requires_action", "requires_action")
	case method == Processes:
		in.charge = s.newID("py")
		s.move(in, "processing", "processing")
	default:
		s.authorize(in)
	}
	return ok(in.json())
}

func (s *Server) decline(in *intent, code, declineCode string) reply {
	in.charge = s.newID("ch")
	problem := object{
		"type": "card_error", "code": code, "decline_code": declineCode, "charge": in.charge, "message": "Your card was declined.",
	}
	s.fail(in, maps.Clone(problem))
	problem["payment_intent"] = in.json()
	return failure(http.StatusPaymentRequired, problem)
}

func (s *Server) fail(in *intent, problem object) {
	problem["payment_method"] = object{"id": in.method, "object": "payment_method"}
	in.lastError, in.method = problem, ""
	s.move(in, "requires_payment_method", "payment_failed")
}

func (s *Server) authorize(in *intent) {
	in.charge = s.newID("ch")
	if in.Form.Get("capture_method") == "manual" {
		s.move(in, "requires_capture", "amount_capturable_updated")
		return
	}
	s.succeed(in)
}

func (s *Server) succeed(in *intent) { s.receive(in, in.amount) }

func (s *Server) receive(in *intent, amount int64) {
	in.received = amount
	s.movements = append(s.movements, Movement{Charged, in.id, in.id, amount, in.currency(), in.metadata()})
	s.move(in, "succeeded", "succeeded")
}

func (s *Server) capture(in *intent, c call) reply {
	amount := cmp.Or(c.number("amount_to_capture"), in.amount)
	switch {
	case in.status != "requires_capture":
		return in.unexpectedState()
	case amount > in.amount:
		return invalid(http.StatusBadRequest, "amount_too_large", "amount_to_capture", "The amount is more than the hold.")
	}
	in.added = c.metadata()
	s.receive(in, amount)
	return ok(in.json())
}

func (s *Server) cancel(in *intent, c call) reply {
	if in.status != "requires_capture" && (!in.confirmable() || in.session != nil) {
		return in.unexpectedState()
	}
	s.close(in, c.Form.Get("cancellation_reason"))
	return ok(in.json())
}

func (s *Server) close(in *intent, reason string) {
	in.canceledAt, in.cancelReason, in.lastError = s.cfg.Now().Unix(), reason, nil
	s.move(in, "canceled", "canceled")
}

var metadataQuery = regexp.MustCompile(`^metadata\[['"](.+)['"]\]:['"](.*)['"]$`)

// search finds intents by one metadata value, once they are a minute old.
func (s *Server) search(c call) reply {
	query := metadataQuery.FindStringSubmatch(c.Form.Get("query"))
	if query == nil {
		return invalid(http.StatusBadRequest, "", "query", "The fake searches only by one metadata value.")
	}
	return page(c, "search_result", slices.DeleteFunc(oldestFirst(s.intents), func(in *intent) bool {
		return s.cfg.Now().Sub(in.created) < searchLag || in.metadata()[query[1]] != query[2]
	}))
}
