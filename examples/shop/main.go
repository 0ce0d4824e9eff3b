// Shop takes an order's payment on a hosted page, hears of it by webhook, and
// refunds it. The code to copy is in shop.go; this file plays the customer and Midtrans.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/examples/internal/stage"
	"github.com/sekali-go/sekali/reconciler"
)

func main() {
	stage.Main(func(ctx context.Context, database string) error {
		return story(ctx, database, midtransfake.New(midtransfake.Config{}), os.Stdout)
	})
}

func story(ctx context.Context, database string, fake *midtransfake.Server, out io.Writer) error {
	provider := httptest.NewServer(fake)
	defer provider.Close()
	client, err := midtrans.NewClient(midtrans.Config{BaseURL: provider.URL, ServerKey: midtransfake.ServerKey})
	if err != nil {
		return err
	}
	app, err := stage.Open(ctx, database, 0)
	if err != nil {
		return err
	}
	defer app.Close()
	s, err := newShop(ctx, app.Store, app.Engine, client)
	if err != nil {
		return err
	}
	rec, err := reconciler.New(app.Engine, reconciler.Config{})
	if err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, "INSERT INTO orders (id, rupiah) VALUES ('1', 150000), ('2', 80000)"); err != nil {
		return err
	}
	p := &play{ctx: ctx, shop: s, fake: fake, reconciler: rec, out: out}

	page := p.openPage("1")
	p.report("The customer checks out, and is sent to the payment page.", "1")
	p.need(fake.Choose(page, midtransfake.CardDenied))
	p.report("Their card is denied.", "1")
	if p.openPage("1") != page {
		p.need(errors.New("the order has a second page"))
	}
	p.report("They check out again, and get the same page.", "1")
	p.need(fake.Pay(page))
	p.report("They pay with GoPay, and Midtrans calls the webhook.", "1")

	fake.FailCalls(midtransfake.DropAnswer)
	p.post("/orders/1/refund", nil, http.StatusOK)
	p.report("The shop refunds it, and Midtrans's answer is lost.", "1")
	p.post("/orders/1/refund", nil, http.StatusOK)
	p.report("The shop asks for the refund again.", "1")

	page = p.openPage("2")
	p.need(fake.Pay(page))
	p.report("Another customer pays.", "2")
	p.need(fake.Chargeback(page))
	p.report("Their bank takes the money back.", "2")

	movements := 0
	for _, entry := range fake.Ledger() {
		movements += entry.Movements
	}
	fmt.Fprintf(out, "Midtrans made %d payments and refunds in all.\n", movements)
	return p.failure
}

// play acts on the shop from outside, and keeps what went wrong.
type play struct {
	ctx        context.Context
	shop       *shop
	fake       *midtransfake.Server
	reconciler *reconciler.Reconciler
	out        io.Writer
	failure    error
}

func (p *play) need(err error) { p.failure = errors.Join(p.failure, err) }

func (p *play) post(url string, body []byte, want int) http.Header {
	w := httptest.NewRecorder()
	p.shop.routes().ServeHTTP(w, httptest.NewRequestWithContext(p.ctx, http.MethodPost, url, bytes.NewReader(body)))
	if w.Code != want {
		p.need(fmt.Errorf("%s answered %d, not %d", url, w.Code, want))
	}
	return w.Header()
}

// openPage checks out, and returns the token in the page's URL.
func (p *play) openPage(order string) string {
	return path.Base(p.post("/orders/"+order+"/pay", nil, http.StatusSeeOther).Get("Location"))
}

// report delivers Midtrans's notifications, makes one pass of what a service keeps
// running with Reconciler.Run, and prints the order's state.
func (p *play) report(what, order string) {
	for _, notification := range p.fake.Notifications() {
		p.post("/webhooks/midtrans", notification, http.StatusOK)
	}
	_, err := p.reconciler.Once(p.ctx)
	p.need(err)
	var state string
	p.need(p.shop.db.QueryRowContext(p.ctx, "SELECT state FROM orders WHERE id = ?", order).Scan(&state))
	fmt.Fprintf(p.out, "%-60s order %s is %s\n", what, order, state)
}
