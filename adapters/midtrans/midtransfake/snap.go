package midtransfake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// page is a Snap page.
type page struct {
	order     string
	request   pageRequest
	expires   time.Time
	cancelled bool
}

type pageRequest struct {
	chargeRequest
	Card struct {
		Secure   bool
		SaveCard bool `json:"save_card"`
		Type     string
	} `json:"credit_card"`
	Methods    []string `json:"enabled_payments"`
	PageExpiry struct {
		Duration int64
		Unit     string
	} `json:"page_expiry"`
}

// openPage makes a page, which ends the order's earlier one.
func (s *Server) openPage(req request) object {
	var r pageRequest
	if json.Unmarshal(req.body, &r) != nil {
		return failure(400, "The request's body is malformed.")
	}
	if flaw := r.flaw(); flaw != "" {
		return failure(400, flaw)
	}
	order := r.Details.OrderID
	if s.active(order) != nil {
		return failure(400, "transaction_details.order_id sudah digunakan")
	}
	lifetime := time.Duration(r.PageExpiry.Duration) * expiryUnits[strings.TrimSuffix(r.PageExpiry.Unit, "s")]
	p, token := &page{order: order, request: r, expires: s.cfg.Now().Add(cmp.Or(lifetime, day))}, uuid.NewString()
	s.pages[token], s.pages[order] = p, p
	return object{"token": token, "redirect_url": "https://midtrans.invalid/snap/" + token}
}

// exists reports whether Midtrans still knows the page's token.
func (s *Server) exists(p *page) bool {
	return p != nil && s.pages[p.order] == p && s.cfg.Now().Before(p.expires)
}

func (s *Server) isOpen(p *page) bool {
	t := s.active(p.order)
	return s.exists(p) && !p.cancelled && (t == nil || t.is("pending"))
}

func (s *Server) cancelPage(req request) object {
	switch p := s.pages[req.id]; {
	case !s.exists(p) || req.id == p.order:
		return failure(404, "token not found")
	case p.cancelled:
		return failure(400, "token already canceled")
	case s.active(p.order) != nil:
		return failure(400, "Transaction is on progress")
	default:
		p.cancelled = true
		return object{"canceled_at": s.cfg.Now().UTC().Format(time.RFC3339)}
	}
}

// Choose acts as a customer who picks a method on a Snap page, which id names by its
// token or its order_id. The method is a card's token, such as [CardAccepted], or a
// name such as "gopay" or "bca_va", which is then pending until [Server.Pay]. A
// method that was pending before is cancelled.
func (s *Server) Choose(id, method string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pages[id]
	if p == nil || !s.isOpen(p) {
		return fmt.Errorf("midtransfake: there is no open page %q", id)
	}
	c := p.charge(method)
	if offered := p.request.Methods; len(offered) > 0 && !slices.Contains(offered, method) && !slices.Contains(offered, c.PaymentType) {
		return fmt.Errorf("midtransfake: page %q does not offer %s", id, method)
	}
	if earlier := s.active(p.order); earlier != nil {
		s.move(earlier, "cancel")
	}
	if answer := s.start(c); answer["transaction_status"] == nil {
		return fmt.Errorf("midtransfake: %s", answer["status_message"])
	}
	return nil
}

// charge returns the charge that the page makes for a method.
func (p *page) charge(method string) chargeRequest {
	c, card := p.request.chargeRequest, p.request.Card
	c.PaymentType = method
	switch bank, isTransfer := strings.CutSuffix(method, "_va"); {
	case isTransfer:
		c.PaymentType, c.BankTransfer.Bank = "bank_transfer", bank
	case method == "other_qris":
		c.PaymentType = "qris"
	case method == "indomaret", method == "alfamart":
		c.PaymentType, c.CStore.Store = "cstore", method
	case strings.HasPrefix(method, "card-"):
		c.PaymentType, c.Card.TokenID = "credit_card", method
		c.Card.Authentication, c.Card.SaveTokenID, c.Card.Type = card.Secure, card.SaveCard, card.Type
	}
	return c
}
