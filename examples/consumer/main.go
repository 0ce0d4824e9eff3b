// Consumer handles each message and webhook once, however often it is delivered.
// The code to copy is in consumer.go; this file stages the faults.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/examples/internal/bank"
	"github.com/sekali-go/sekali/examples/internal/stage"
)

func main() {
	stage.Main(func(ctx context.Context, database string) error {
		fake := bank.Start(restfake.Config{})
		defer fake.Close()
		return story(ctx, database, fake, os.Stdout)
	})
}

const cashback = `{"id": "event-1", "account": "7", "amount": 100}`

func story(ctx context.Context, database string, fake *bank.Fake, out io.Writer) error {
	s, err := startService(ctx, database, fake.URL)
	if err != nil {
		return err
	}
	defer s.close()

	for _, scene := range []struct {
		title   string
		deliver func(context.Context, string) (string, error)
		body    string
	}{
		{"Cashback comes by queue.", s.byQueue, cashback},
		{"The queue delivers it again.", s.byQueue, cashback},
		{"It also comes as a webhook.", s.byWebhook, cashback},
		{"Its ID comes with another amount.", s.byQueue, `{"id": "event-1", "account": "7", "amount": 900}`},
		{"A new event has the same amount.", s.byQueue, `{"id": "event-2", "account": "7", "amount": 100}`},
		{"A welcome bonus comes.", s.byWebhook, `{"id": "event-3", "account": "7", "amount": 500, "promotion": "welcome"}`},
		{"It comes again under a new ID.", s.byWebhook, `{"id": "event-4", "account": "7", "amount": 500, "promotion": "welcome"}`},
	} {
		answer, err := scene.deliver(ctx, scene.body)
		if err != nil {
			return err
		}
		total, err := s.total(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%-36s %-16s rewards: %d\n", scene.title, answer, total)
	}

	if _, err := s.app.Engine.DispatchOnce(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "The bank made %d payouts.\n", fake.Summary().Movements)
	return nil
}

// service is a consumer with its webhook on loopback.
type service struct {
	*consumer
	app     *stage.App
	webhook *httptest.Server
}

func startService(ctx context.Context, database, bankURL string) (*service, error) {
	provider, err := bank.Connect(bankURL)
	if err != nil {
		return nil, err
	}
	app, err := stage.Open(ctx, database, 0)
	if err != nil {
		return nil, err
	}
	c, err := newConsumer(ctx, app.Store, app.Engine, provider, []byte(rand.Text()))
	if err != nil {
		return nil, errors.Join(err, app.Close())
	}
	return &service{consumer: c, app: app, webhook: httptest.NewServer(c)}, nil
}

func (s *service) close() error {
	s.webhook.Close()
	return s.app.Close()
}

// message is a delivery that notes its answer.
type message struct{ body, answer string }

func (m *message) Body() []byte           { return []byte(m.body) }
func (m *message) Ack() error             { m.answer = "acknowledged"; return nil }
func (m *message) Requeue(error) error    { m.answer = "requeued"; return nil }
func (m *message) DeadLetter(error) error { m.answer = "dead letter"; return nil }

func (s *service) byQueue(ctx context.Context, body string) (answer string, err error) {
	m := &message{body: body}
	err = s.receive(ctx, m)
	return m.answer, err
}

func (s *service) byWebhook(ctx context.Context, body string) (status string, err error) {
	return s.post(ctx, body, sign(s.secret, []byte(body)))
}

func (s *service) post(ctx context.Context, body, signature string) (status string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.webhook.URL, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Signature", signature)
	response, err := s.webhook.Client().Do(request)
	if err != nil {
		return "", err
	}
	return response.Status, response.Body.Close()
}

func (s *service) total(ctx context.Context) (total int, err error) {
	err = s.store.DB().QueryRowContext(ctx, "SELECT coalesce(sum(amount), 0) FROM rewards").Scan(&total)
	return total, err
}
