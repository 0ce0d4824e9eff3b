package stripefake

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Step is an endpoint.
type Step string

// The endpoints.
const (
	Create       Step = "POST /v1/payment_intents"
	Confirm      Step = "POST /v1/payment_intents/{id}/confirm"
	Cancel       Step = "POST /v1/payment_intents/{id}/cancel"
	Capture      Step = "POST /v1/payment_intents/{id}/capture"
	Retrieve     Step = "GET /v1/payment_intents/{id}"
	ListIntents  Step = "GET /v1/payment_intents"
	Search       Step = "GET /v1/payment_intents/search"
	ListDisputes Step = "GET /v1/disputes"

	CreateSession   Step = "POST /v1/checkout/sessions"
	ExpireSession   Step = "POST /v1/checkout/sessions/{id}/expire"
	RetrieveSession Step = "GET /v1/checkout/sessions/{id}"
	ListSessions    Step = "GET /v1/checkout/sessions"

	CreateRefund   Step = "POST /v1/refunds"
	RetrieveRefund Step = "GET /v1/refunds/{id}"
	ListRefunds    Step = "GET /v1/refunds"

	CreateTransfer   Step = "POST /v1/transfers"
	RetrieveTransfer Step = "GET /v1/transfers/{id}"
	ListTransfers    Step = "GET /v1/transfers"

	CreatePayout   Step = "POST /v1/payouts"
	CancelPayout   Step = "POST /v1/payouts/{id}/cancel"
	RetrievePayout Step = "GET /v1/payouts/{id}"
	ListPayouts    Step = "GET /v1/payouts"

	RetrieveApproval Step = "GET /v2/core/approval_requests/{id}"
)

// endpoint is what a step accepts and does.
type endpoint struct {
	required, optional string
	work               func(*Server, call) reply
}

const (
	sharedParameters = " amount_details capture_method excluded_payment_method_types hooks payment_details payment_method" +
		" payment_method_options radar_options receipt_email setup_future_usage shipping use_stripe_sdk "
	confirmParameters = " confirmation_token error_on_requires_action mandate mandate_data off_session return_url "
	createParameters  = sharedParameters + confirmParameters +
		"application_fee_amount automatic_payment_methods confirm customer description metadata on_behalf_of" +
		" payment_method_configuration statement_descriptor statement_descriptor_suffix transfer_data transfer_group"
	captureParameters = "amount_details amount_to_capture application_fee_amount metadata payment_details statement_descriptor" +
		" statement_descriptor_suffix transfer_data"
	sessionParameters = "adaptive_pricing allow_promotion_codes automatic_tax billing_address_collection cancel_url" +
		" client_reference_id consent_collection currency custom_fields custom_text customer customer_creation customer_email" +
		" customer_update discounts excluded_payment_method_types expires_at invoice_creation line_items locale metadata" +
		" payment_intent_data payment_method_configuration payment_method_options phone_number_collection" +
		" shipping_address_collection shipping_options submit_type tax_id_collection"
	paging = " created limit starting_after"
)

var endpoints = map[Step]endpoint{
	Create:       {"amount currency", createParameters, (*Server).create},
	Confirm:      {"", sharedParameters + confirmParameters, on(intents, (*Server).confirmOwn)},
	Cancel:       {"", "cancellation_reason", on(intents, (*Server).cancel)},
	Capture:      {"", captureParameters, on(intents, (*Server).capture)},
	Retrieve:     {"", "", retrieve(intents)},
	ListIntents:  {"", paging, list(intents)},
	Search:       {"query", "limit", (*Server).search},
	ListDisputes: {"payment_intent", paging, (*Server).listDisputes},

	CreateSession:   {"mode success_url", sessionParameters, (*Server).createSession},
	ExpireSession:   {"", "", on(sessions, (*Server).expireSession)},
	RetrieveSession: {"", "", retrieve(sessions)},
	ListSessions:    {"", "payment_intent status" + paging, list(sessions)},

	CreateRefund: {
		"payment_intent", "amount instructions_email metadata reason refund_application_fee reverse_transfer", (*Server).createRefund,
	},
	RetrieveRefund: {"", "", retrieve(refunds)},
	ListRefunds:    {"", "payment_intent" + paging, (*Server).listRefunds},

	CreateTransfer:   {"amount currency destination", "description metadata source_transaction source_type transfer_group", (*Server).createTransfer},
	RetrieveTransfer: {"", "", retrieve(transfers)},
	ListTransfers:    {"", "destination transfer_group" + paging, list(transfers)},

	CreatePayout:   {"amount currency", "description destination metadata method source_type statement_descriptor", (*Server).createPayout},
	CancelPayout:   {"", "", on(payouts, (*Server).cancelPayout)},
	RetrievePayout: {"", "", retrieve(payouts)},
	ListPayouts:    {"", "destination status" + paging, list(payouts)},

	RetrieveApproval: {"", "", on(approvals, (*Server).retrieveApproval)},
}

// stored is an object that an account has.
type stored interface {
	owner() string
	json() object
}

func (c call) owner() string { return c.account }

func intents(s *Server) map[string]*intent     { return s.intents }
func sessions(s *Server) map[string]*session   { return s.sessions }
func refunds(s *Server) map[string]*refund     { return s.refunds }
func transfers(s *Server) map[string]*transfer { return s.transfers }
func payouts(s *Server) map[string]*payout     { return s.payouts }
func approvals(s *Server) map[string]*approval { return s.approvals }

// on gives work the object that the path names.
func on[T stored](all func(*Server) map[string]T, work func(*Server, T, call) reply) func(*Server, call) reply {
	return func(s *Server, c call) reply {
		it, found := all(s)[c.ID]
		if !found || it.owner() != c.account {
			return invalid(http.StatusNotFound, "resource_missing", "id", "No such object: "+c.ID)
		}
		return work(s, it, c)
	}
}

func retrieve[T stored](all func(*Server) map[string]T) func(*Server, call) reply {
	return on(all, func(_ *Server, it T, _ call) reply { return ok(it.json()) })
}

func list[T stored](all func(*Server) map[string]T) func(*Server, call) reply {
	return func(s *Server, c call) reply { return page(c, "list", oldestFirst(all(s))) }
}

// oldestFirst relies on ids that count up.
func oldestFirst[T any](all map[string]T) (ordered []T) {
	for _, id := range slices.Sorted(maps.Keys(all)) {
		ordered = append(ordered, all[id])
	}
	return ordered
}

// page lists the account's objects, newest first. Each parameter that names a member
// is a filter, and so are created[gte] and created[lt].
func page[T stored](c call, kind string, all []T) reply {
	size, after, found := int(cmp.Or(c.number("limit"), 10)), c.Form.Get("starting_after"), []object{}
	for _, it := range slices.Backward(all) {
		if it.owner() != c.account {
			continue
		}
		value, wanted := it.json(), after == ""
		for name := range c.Form {
			if member, has := value[name]; has && member != c.Form.Get(name) {
				wanted = false
			}
		}
		if created, dated := value["created"].(int64); dated {
			wanted = wanted && created >= c.number("created[gte]") && (!c.Form.Has("created[lt]") || created < c.number("created[lt]"))
		}
		switch {
		case value["id"] == after:
			after = ""
		case wanted && len(found) == size:
			return ok(object{"object": kind, "data": found, "has_more": true})
		case wanted:
			found = append(found, value)
		}
	}
	if after != "" {
		return invalid(http.StatusBadRequest, "resource_missing", "starting_after", "No such object: "+after)
	}
	return ok(object{"object": kind, "data": found, "has_more": false})
}

// checkParameters runs before an idempotency key is taken, so that its refusals
// are not stored.
func (c call) checkParameters() *reply {
	e := endpoints[c.Step]
	known := strings.Fields(e.required + " " + e.optional)
	for _, name := range slices.Sorted(maps.Keys(c.Form)) {
		if top, _, _ := strings.Cut(name, "["); !slices.Contains(known, top) {
			return new(invalid(http.StatusBadRequest, "parameter_unknown", top, "Unknown parameter: "+name))
		}
	}
	for name := range strings.FieldsSeq(e.required) {
		if c.Form.Get(name) == "" {
			return new(invalid(http.StatusBadRequest, "parameter_missing", name, "Missing parameter: "+name))
		}
	}
	if c.Form.Has("amount") && c.number("amount") < 1 {
		return new(invalid(http.StatusBadRequest, "parameter_invalid_integer", "amount", "Not a positive integer: "+c.Form.Get("amount")))
	}
	if c.Form.Has("limit") && (c.number("limit") < 1 || c.number("limit") > 100) {
		return new(invalid(http.StatusBadRequest, "parameter_invalid_integer", "limit", "The limit is from 1 to 100."))
	}
	metadata := c.metadata()
	for key, value := range metadata {
		if len(metadata) > 50 || len([]rune(key)) > 40 || strings.ContainsAny(key, "[]") || len([]rune(value)) > 500 {
			return new(invalid(http.StatusBadRequest, "", "metadata", "Invalid metadata: "+key))
		}
	}
	return nil
}

// number is 0 for a parameter that is missing or not an integer.
func (c call) number(name string) int64 {
	n, err := strconv.ParseInt(c.Form.Get(name), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

func (c call) metadata() map[string]string {
	metadata := map[string]string{}
	for name := range c.Form {
		if key, found := strings.CutPrefix(name, "metadata["); found && c.Form.Get(name) != "" {
			metadata[strings.TrimSuffix(key, "]")] = c.Form.Get(name)
		}
	}
	return metadata
}

func (c call) currency() string { return strings.ToLower(c.Form.Get("currency")) }
