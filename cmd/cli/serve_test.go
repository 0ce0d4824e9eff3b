//go:build unix

package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/adapters/stripe/stripefake"
	"github.com/sekali-go/sekali/internal/testdb"
)

// servers starts two on PostgreSQL. On SQLite both are the same one.
func (f *fixture) servers() (a, b *server) {
	a = f.startServer()
	if b = a; f.db.Postgres {
		b = f.startServer()
	}
	return a, b
}

func stopBoth(a, b *server) {
	if a.stop(); b != a {
		b.stop()
	}
}

func TestServeAnswersWithEveryStatus(t *testing.T) {
	each(t, func(f *fixture) {
		var holding atomic.Bool
		held, release := make(chan struct{}), make(chan struct{})
		f.serve(restfake.Config{AfterCharge: func(restfake.Entry) {
			if holding.Swap(false) {
				close(held)
				select {
				case <-release:
				case <-f.Context().Done():
				}
			}
		}})
		f.configure("aliases: [pay]")
		f.extend("  payout: {adapter: stripe-payment, retention: 1h, secret: sk_test_x, base_url: %q}", f.url)
		in := f.addClients("charge")
		f.extend("max_payload_bytes: 4096")
		a, b := f.servers()

		a.as("").get(200, "/healthz")
		first := a.post(200, "charge?subject=order:1&exclusive=true", "paid", charge(1))
		replay := b.post(200, "charge?subject=order:1&exclusive=true", "paid", charge(1))
		want(f, "the replay", replay.body+replay.header.Get("Idempotent-Replayed"), first.body+"true")
		b.post(422, "charge", "paid", charge(2))
		b.post(409, "charge?subject=order:1&exclusive=true", "second-card", charge(1)).has("subject-taken")
		a.post(402, "charge", "declined", charge(3, "declined"))
		want(f, "the notifications", [2]any{in.await("paid"), in.await("declined")}, [2]any{"committed", "failed"})

		a.post(400, "charge", "bad", `{"amount":`)
		a.post(400, "charge", "", charge(4))
		a.as("wrong").post(401, "charge", "bad", charge(4))
		a.post(403, "payout", "bad", charge(4))
		a.post(404, "loan", "bad", charge(4))
		a.post(413, "charge", "bad", `"`+strings.Repeat("x", 5000)+`"`)
		b.get(404, "/v1/operations?key=bad")
		for _, path := range []string{"/" + first.op().ID, "?key=paid", "?subject=order:1"} {
			b.get(200, "/v1/operations"+path).has(first.op().Reference)
			b.as("rival-token").get(404, "/v1/operations"+path)
		}

		f.fake.FailCalls(restfake.RateLimit)
		refused := a.post(503, "charge", "cancelled", charge(5)).has("no-effect").op()
		b.as("rival-token").send(404, http.MethodPost, "/v1/operations/"+refused.ID+"/cancel", "")
		b.send(200, http.MethodPost, "/v1/operations/"+refused.ID+"/cancel", "")
		a.post(410, "charge", "cancelled", charge(5))

		pending := a.post(202, "charge", "pending", charge(6, "pending"))
		b.get(200, pending.header.Get("Location")).has(`"detail":"pending"`)
		f.fake.Complete(pending.op().Reference, restfake.Paid)
		b.post(200, "charge", "pending", charge(6, "pending"), "Prefer", "wait=60")

		f.fake.FailCalls(restfake.Hold)
		a.post(202, "charge", "unknown", charge(7)).has(`"detail":"unknown"`)
		f.fake.Release()
		want(f, "the late call", in.await("unknown"), "committed")

		a.post(202, "charge", "queued", charge(8), "Prefer", "respond-async")
		want(f, "the queued call", in.await("queued"), "committed")

		holding.Store(true)
		a.post(202, "charge", "slow", charge(9), "Prefer", "wait=1")
		<-held
		b.post(409, "charge", "slow", charge(9)).has("in-progress")
		close(release)
		b.await("slow", `"committed"`)

		stopBoth(a, b)
		f.wantLedger(7, 5)
	})
}

// No lookup falls due by itself, so only a webhook can settle what is pending.
const providerKinds = `  pay: &pay {adapter: %s, retention: forever, backoff: {min: 1h}, base_url: %q, %s}
  refund: {<<: *pay, adapter: %s}`

func TestServeTakesAndRefundsAStripePayment(t *testing.T) {
	each(t, func(f *fixture) {
		fake := stripefake.New(stripefake.Config{})
		f.extend(providerKinds, "stripe-payment", f.host(fake), "secret: sk_test_x, webhook_secret: whsec_test", "stripe-refund")
		in := f.addClients("pay, refund")
		a, b := f.servers()

		request := fmt.Sprintf(`{"amount":2500,"currency":"usd","payment_method":%q}`, stripefake.Authenticates)
		payment := a.post(202, "pay", "p", request).has(`"instructions":{"client_secret":"pi_`).has(`"next_action":{`).op()
		if shown := f.sekali(exitOK, "ops", "show", payment.ID, "--payloads", "--json"); strings.Contains(shown.String(), "_secret_") {
			f.Errorf("the client secret is stored: %s", shown)
		}
		b.post(503, "refund", "r", `{"payment":"p","amount":500}`)

		b.send(400, http.MethodPost, "/webhooks/pay", "{}", "Stripe-Signature", "t=1,v1=00")
		b.send(404, http.MethodPost, "/webhooks/charge", "{}")
		must(f, fake.Complete(payment.ProviderID))
		must(f, fake.Deliver(b.webhook("pay"), fake.TakeEvents()...))
		want(f, "the payment", in.await("p"), "committed")

		a.post(400, "refund", "raw", `{"payment_intent":"`+payment.ProviderID+`"}`)
		fake.Fail(stripefake.CreateRefund, stripefake.DropAnswer)
		refund := b.post(200, "refund", "r", `{"payment":"p","amount":500}`).op()
		moved := fake.Movements()
		want(f, "the movements", fmt.Sprint(len(moved), moved[0].Amount, moved[1].Amount), "2 2500 500")

		must(f, fake.Reject(refund.ProviderID))
		must(f, fake.Deliver(a.webhook("pay"), fake.TakeEvents()...))
		b.await("r", `"review":"conflict"`)
		stopBoth(a, b)
	})
}

func TestServeTakesAndRefundsAMidtransPayment(t *testing.T) {
	each(t, func(f *fixture) {
		fake := midtransfake.New(midtransfake.Config{})
		f.extend(providerKinds, "midtrans-charge", f.host(fake), "secret: "+midtransfake.ServerKey, "midtrans-refund")
		in := f.addClients("pay, refund")
		a, b := f.servers()

		payment := a.post(202, "pay", "p", `{"payment_type":"gopay","transaction_details":{"gross_amount":50000}}`).has(`"actions"`).op()
		b.send(400, http.MethodPost, "/webhooks/pay", `{"order_id":"`+payment.Reference+`","signature_key":"00"}`)
		must(f, fake.Pay(payment.Reference))
		for _, event := range fake.Notifications() {
			b.as("").send(200, http.MethodPost, "/webhooks/pay", string(event))
		}
		want(f, "the payment", in.await("p"), "committed")

		fake.FailCalls(midtransfake.DropAnswer)
		refund := b.post(200, "refund", "r", `{"payment":"p","amount":20000}`).op()
		a.post(200, "refund", "r", `{"payment":"p","amount":20000}`)
		stopBoth(a, b)
		want(f, "the charge", fake.Ledger()[payment.Reference].Amount, 50000)
		want(f, "the refund", fake.Ledger()[refund.Reference], midtransfake.Entry{Requests: 1, Movements: 1, Amount: 20000})
	})
}

func TestServeDrainsOnTheFirstSignalAndExitsOnTheSecond(t *testing.T) {
	t.Parallel()
	for _, signals := range [][]syscall.Signal{{syscall.SIGTERM}, {syscall.SIGTERM, syscall.SIGTERM}, {syscall.SIGHUP, syscall.SIGHUP}} {
		if signal.Ignored(signals[0]) {
			continue // The server would inherit that, as under nohup.
		}
		f := newFixture(t, testdb.SQLite(t))
		charged, release := f.holdCalls()
		f.addClients("charge")
		s := f.startServer()
		status := make(chan int, 1)
		go func() {
			a, _ := s.try(http.MethodPost, "/v1/charge", charge(1), "Idempotency-Key", "k")
			status <- a.status
		}()
		<-charged
		for _, sent := range signals {
			f.signal(s.process, sent)
			s.logs("stopping")
		}
		if len(signals) == 2 && signals[1] == syscall.SIGTERM {
			s.exits(exitInterrupted)
			want(f, "detail", f.list()["k"].Detail, "in-flight")
		} else {
			release()
			s.exits(exitOK)
			want(f, "status", <-status, 200)
		}
	}
}

func TestARollingRestartUnderLoadLeavesNothingUnknown(t *testing.T) {
	each(t, func(f *fixture) {
		f.serve(restfake.Config{Latency: 50 * time.Millisecond})
		f.configure("backoff: {min: 1h}") // No lookup repairs what a stop has left.
		f.extend(clients + "    kinds: [charge]")
		pool := make([]atomic.Pointer[server], 2)
		for i := range pool {
			pool[i].Store(f.startServer())
		}

		var (
			keys    atomic.Int64
			enough  atomic.Bool
			callers sync.WaitGroup
			paid    = make(chan struct{})
		)
		for caller := range 24 {
			// A third leave their calls to a dispatcher.
			prefer, accepted := "", http.StatusOK
			if caller%3 == 0 {
				prefer, accepted = "respond-async", http.StatusAccepted
			}
			callers.Go(func() {
				for ; !enough.Load(); time.Sleep(20 * time.Millisecond) {
					key := fmt.Sprint(prefer, keys.Add(1))
					for try := caller; f.Context().Err() == nil; try++ {
						a, err := pool[try%2].Load().try(http.MethodPost, "/v1/charge", charge(1), "Idempotency-Key", key, "Prefer", prefer)
						if err == nil && a.status != accepted {
							f.Errorf("key %s: %d %s", key, a.status, a.body)
						}
						if err == nil {
							break
						}
					}
					select {
					case paid <- struct{}{}:
					default:
					}
				}
			})
		}
		f.Cleanup(func() { enough.Store(true); callers.Wait() })
		for round := range 4 {
			for range 50 {
				<-paid
			}
			pool[round%2].Load().stop()
			pool[round%2].Store(f.startServer())
		}
		enough.Store(true)
		callers.Wait()
		stopBoth(pool[0].Load(), pool[1].Load())

		ops, committed := f.list(), 0
		for _, o := range ops {
			if o.State == "committed" {
				committed++
			} else if o.Detail != "queued" {
				f.Errorf("key %s is %s", o.Key, o.Detail)
			}
			// A new process looks up the queued work that it finds, and nothing else needs a lookup.
			if !strings.HasPrefix(o.Key, "respond-async") {
				want(f, "lookups", f.fake.Entry(o.Reference).Lookups, 0)
			}
		}
		want(f, "operations", len(ops), int(keys.Load()))
		f.wantLedger(committed, committed)
	})
}

func TestServeTakesItsCertificateAndBoundFromTheConfig(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	charged, release := f.holdCalls()
	f.addClients("charge")
	f.extend("tls: {cert_file: cert.pem, key_file: key.pem}\nmax_requests: 1\n" + withAdmin)
	f.sekali(exitBadInput, "config", "check").says("cert.pem")
	f.sekali(exitBadInput, "serve").says("cert.pem")
	f.wantNoFile()
	f.sekali(exitOK, "migrate")

	lender := httptest.NewTLSServer(nil) // Its certificate is for 127.0.0.1.
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(f, err)
	f.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	f.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())

	s := f.startServer()
	s.url, s.client.Transport = strings.Replace(s.url, "http", "https", 1), &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	s.post(202, "charge", "first", charge(1), "Prefer", "wait=1")
	<-charged
	s.admin("https", s.client).get(200, "/metrics")
	s.post(503, "charge", "second", charge(2)).has("overloaded")
	release()
	s.stop()
	f.wantLedger(1, 1)
}

func TestARenamedKindWorksUnderBothNamesForAClientThatListsTheOldOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.configure("aliases: [pay]")
	f.extend(clients + "    kinds: [pay]")
	s := f.startServer()
	first := s.post(200, "pay", "k", charge(1))
	want(f, "the replay", s.post(200, "charge", "k", charge(1)).body, first.body)
	s.get(200, "/v1/operations?key=k")
	s.stop()
	f.wantLedger(1, 1)
}

func TestKindsOfALimitGroupShareItsLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	f.configure("limit_group: bank", "limit: {per_second: 0.001}")
	const payout = `  payout: {adapter: rest, retention: forever, at_most_once: true, call: {url: "%s/charges", succeeded: [200]}, limit_group: bank%s}`
	f.extend(payout+"\n"+clients+"    kinds: [charge, payout]", f.url, "")
	s := f.startServer()
	s.post(200, "charge", "first", charge(1))
	s.post(503, "payout", "second", charge(1)).has("provider-unavailable")
	s.stop()
	f.wantLedger(1, 1)

	f.configure("limit_group: bank")
	f.extend(payout, f.url, ", limit: {in_flight: 1}")
	f.sekali(exitBadInput, "config", "check").says(`kinds.payout: its limit or breaker differs from that of limit_group "bank"`)
}
