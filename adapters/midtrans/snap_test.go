package midtrans_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/midtrans"
	"github.com/sekali-go/sekali/adapters/midtrans/midtransfake"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

// open runs a payment on a page, and requires it to be pending with the page's URL.
func (f *fixture) open(name string, request midtrans.SnapRequest) midtrans.Charge {
	f.t.Helper()
	res, err := f.pages.Do(f.t.Context(), key(name), request)
	wantError(f.t, err, operation.ErrPending)
	if res.Value.Token == "" || !strings.HasSuffix(res.Value.RedirectURL, res.Value.Token) {
		f.t.Fatalf("the result lacks the page: %+v", res.Value)
	}
	return res.Value
}

func TestACustomerTriesSeveralMethodsAndIsRefunded(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	first := f.open("pay", page())
	for _, method := range []string{midtransfake.CardDenied, "bca_va", midtransfake.CardDenied, "gopay"} {
		f.pass(time.Hour)
		must(t, f.fake.Choose(first.Token, method))
		f.notify()
		f.wantRecord("pay", operation.StatusPending, "")
		if again := f.open("pay", page()); again.Token != first.Token {
			t.Fatalf("after %s there is another page", method)
		}
	}
	must(t, f.fake.Pay(first.OrderID))
	f.notify()
	f.wantRecord("pay", operation.StatusCommitted, "")
	f.wantEntry(first.OrderID, midtransfake.Entry{Movements: 1, Amount: 50000, Status: "settlement"})

	paid, err := f.pages.Get(t.Context(), key("pay"))
	must(t, err)
	_, err = f.refunds.Do(t.Context(), key("refund"), midtrans.RefundRequest{TransactionID: paid.Value.TransactionID})
	must(t, err)
	f.wantEntry(f.record("refund").Reference(), midtransfake.Entry{Requests: 1, Movements: 1, Amount: 50000})
}

func TestACustomerWhoWalksAwayIsDeclinedWhenThePageExpires(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.open("never came", page())
	must(t, f.fake.Choose(f.open("denied", page()).Token, midtransfake.CardDenied))
	must(t, f.fake.Choose(f.open("did not scan", page()).Token, "gopay"))
	late := f.open("pays late", page())
	f.pass(23 * time.Hour)
	must(t, f.fake.Choose(late.Token, "bca_va"))
	names := []string{"never came", "denied", "did not scan"}
	for _, name := range names {
		f.wantRecord(name, operation.StatusPending, "")
	}

	f.pass(3 * time.Hour)
	f.notify()
	for _, name := range names {
		f.wantRecord(name, operation.StatusDeclined, "")
	}
	f.wantRecord("pays late", operation.StatusPending, "") // An account number outlasts its page.
	must(t, f.fake.Pay(late.OrderID))
	f.notify()
	f.wantRecord("pays late", operation.StatusCommitted, "")
}

func TestCancelClosesThePageAndWhatWasBegunOnIt(t *testing.T) {
	held := page()
	held.CreditCard = &midtrans.SnapCard{Type: "authorize"}
	f := newFixture(t, midtransfake.Config{})
	for method, status := range map[string]string{"": "", "bca_va": "expire", midtransfake.CardDenied: "deny", midtransfake.CardAccepted: "cancel"} {
		for _, fault := range []midtransfake.Fault{midtransfake.None, midtransfake.DropAnswer, midtransfake.DropRequest} {
			name := "pay " + method + " " + string(fault)
			opened := f.open(name, held)
			if method != "" {
				must(t, f.fake.Choose(opened.Token, method))
			}
			f.fake.FailCalls(fault, fault, fault)
			_, err := f.pages.Cancel(t.Context(), key(name))
			if f.fake.Heal(); fault == midtransfake.None {
				must(t, err)
			}
			f.pass(time.Minute)
			f.notify()
			_, _ = f.pages.Check(t.Context(), key(name))
			f.wantRecord(name, operation.StatusCancelled, "")
			f.wantEntry(opened.OrderID, midtransfake.Entry{Status: status})
		}
	}
}

// A process looks for forgotten calls before it cancels what was queued before its start.
func TestAPageThatANewerProcessClosesIsNotTakenForAForgottenOne(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	_, err := f.pages.Submit(t.Context(), key("pay"), page())
	must(t, err)
	f.pass(0)
	must(t, f.fake.Choose(f.open("pay", page()).Token, "bca_va"))

	f.pass(time.Second)
	f.env = f.env.Another()
	f.registerKinds()
	_, _ = f.pages.Cancel(t.Context(), key("pay"))
	f.pass(time.Minute)
	f.wantRecord("pay", operation.StatusCancelled, "")
}

func TestACustomerWhoPaysJustAsWeCancelEndsRightly(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	// The customer acts once, just before a request that each round counts one further.
	var countdown atomic.Int64
	var act atomic.Pointer[func()]
	f.pages = register(f, "raced", midtrans.Snap(clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if countdown.Add(-1) == 0 {
			(*act.Load())()
		}
		f.fake.ServeHTTP(w, r)
	}))))
	ends := map[operation.Status]int{}
	for _, begun := range []bool{false, true} {
		for _, pays := range []bool{false, true} {
			for before := range int64(7) {
				name := newReference()
				order := f.open(name, page()).OrderID
				if begun {
					must(t, f.fake.Choose(order, "bca_va"))
				}
				act.Store(new(func() {
					if _ = f.fake.Choose(order, "gopay"); pays {
						_ = f.fake.Pay(order)
					}
				}))
				countdown.Store(before + 1)
				_, err := f.pages.Cancel(t.Context(), key(name))
				countdown.Store(0)
				_ = f.fake.Pay(order) // Whatever can still be paid, is.
				if moved := f.fake.Ledger()[order].Movements; err == nil && moved > 0 || errors.Is(err, operation.ErrCommitted) && moved == 0 {
					t.Fatalf("Cancel said %v, and money moved %d times", err, moved)
				}
				f.notify()
				want := []operation.Status{operation.StatusCancelled, operation.StatusCommitted}[f.fake.Ledger()[order].Movements]
				f.wantRecord(name, want, "")
				ends[want]++
			}
		}
	}
	if len(ends) != 2 {
		t.Errorf("the races all ended alike: %v", ends)
	}
}

func TestAPaymentThatStatusDoesNotShowYetIsNotCancelled(t *testing.T) {
	f := newFixture(t, midtransfake.Config{StatusLag: time.Minute})
	must(t, f.fake.Pay(f.open("pay", page()).OrderID))
	_, err := f.pages.Cancel(t.Context(), key("pay"))
	wantError(t, err, operation.ErrUnresolved)
	f.pass(2 * time.Minute)
	f.wantRecord("pay", operation.StatusCommitted, "")
}

func TestALostPageIsMadeAgainUnderItsOrder(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.fake.FailCalls(midtransfake.DropAnswer)
	lost, err := f.pages.Do(t.Context(), key("pay"), page())
	wantError(t, err, operation.ErrNoEffect)
	if order := f.open("pay", page()).OrderID; order != lost.Record.Reference() {
		t.Errorf("the order is %s, and the lost page's was %s", order, lost.Record.Reference())
	}
}

func TestAPageThatALateRequestReplacedCanBeCancelled(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.fake.FailCalls(midtransfake.Hold)
	_, err := f.pages.Do(t.Context(), key("pay"), page())
	wantError(t, err, operation.ErrNoEffect)
	handedOut := f.open("pay", page())
	f.fake.Release()
	_, err = f.pages.Cancel(t.Context(), key("pay"))
	must(t, err)
	if f.fake.Choose(handedOut.Token, "gopay") == nil {
		t.Error("the page that was handed out can still be paid")
	}
}

func TestAnotherAccountNeverClosesAPage(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	attempt := snapAttempt{Reference: f.open("pay", page()).OrderID, Request: page(), Handle: f.record("pay").Notes.Handle}
	must(t, f.fake.Pay(attempt.Reference))
	later := func() time.Time { return time.Now().Add(48 * time.Hour) }
	other, err := midtrans.NewClient(midtrans.Config{
		BaseURL: serve(t, midtransfake.New(midtransfake.Config{ServerKey: "other", Now: later})), ServerKey: "other",
	})
	must(t, err)
	out, err := midtrans.Snap(other).Cancel(t.Context(), attempt)
	wantVerdict(t, "Cancel", out, err, unknown)
}

func TestAPageForAnOrderThatIsPaidIsNeverRefused(t *testing.T) {
	for name, wording := range map[string]string{"by its wording": "order_id", "by status": "it"} {
		f := newFixture(t, midtransfake.Config{})
		snap := midtrans.Snap(clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			f.fake.ServeHTTP(answer, r)
			w.WriteHeader(answer.Code)
			_, _ = w.Write(bytes.ReplaceAll(answer.Body.Bytes(), []byte("transaction_details.order_id"), []byte(wording)))
		})))
		attempt := snapAttempt{Reference: f.open("pay", page()).OrderID, Request: page()}
		must(t, f.fake.Pay(attempt.Reference))
		var err error
		attempt.Handle, err = snap.Prepare(t.Context(), attempt)
		must(t, err)
		out, err := snap.Call(t.Context(), attempt)
		wantVerdict(t, name, out, err, succeeded)

		f.fake.FailLookups(midtransfake.ErrorBefore)
		if _, err := snap.Prepare(t.Context(), attempt); errors.Is(err, operation.ErrInvalid) || err != nil && !errors.Is(err, engine.ErrNotSent) {
			t.Errorf("%s, with no status: %v", name, err)
		}
	}
}

func TestAPageThatMidtransRefusesIsDeclined(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	request := page()
	request.CustomField1 = strings.Repeat("x", 20<<10)
	_, err := f.pages.Do(t.Context(), key("too large"), request)
	wantError(t, err, operation.ErrDeclined)
}

func TestAForgottenPageIsFoundByItsReference(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	snap, attempt := midtrans.Snap(f.client), snapAttempt{Reference: f.open("pay", page()).OrderID, Request: page()}
	if out, _ := snap.FindByReference(t.Context(), attempt); out.Verdict != absent {
		t.Errorf("an unused page is %v", out.Verdict)
	}
	must(t, f.fake.Choose(attempt.Reference, midtransfake.CardDenied))
	found, err := snap.FindByReference(t.Context(), attempt)
	wantVerdict(t, "after a denial", found, err, pending)

	// Without its token, only its expiry closes it.
	attempt.Handle = found.Handle
	out, err := snap.Cancel(t.Context(), attempt)
	wantVerdict(t, "Cancel", out, err, unknown)
	f.ahead.Add(int64(25 * time.Hour))
	out, err = snap.Cancel(t.Context(), attempt)
	wantVerdict(t, "Cancel after the expiry", out, err, closed)
	out, err = snap.FindByReference(t.Context(), snapAttempt{Reference: attempt.Reference, Request: page()})
	wantVerdict(t, "after the expiry", out, err, declined)
}

func TestEachAnswerToAPagesCancelHasItsVerdict(t *testing.T) {
	refusal := func(status int, message string) canned {
		return canned{http: status, body: `{"error_messages":["` + message + `"]}`}
	}
	expiryYear := regexp.MustCompile(`"expires":"\d+`)
	attempt := snapAttempt{Reference: "ref", Request: page()}
	var err error
	attempt.Handle, err = midtrans.Snap(clientOf(t, midtransfake.New(midtransfake.Config{}))).Prepare(t.Context(), attempt)
	must(t, err)
	for name, row := range map[string]struct {
		answer        canned
		open, expired operation.Verdict
	}{
		"cancelled":   {canned{http: 200, body: `{"canceled_at":"2025-06-03T13:09:39Z"}`}, closed, closed},
		"already":     {refusal(409, "token already canceled"), closed, closed},
		"not found":   {refusal(404, "token not found"), closed, closed},
		"other words": {refusal(400, "token has expired"), unknown, closed},
		"in progress": {refusal(400, "Transaction is on progress"), unknown, unknown},
		"401":         {refusal(401, "Access denied"), unknown, unknown},
		"500":         {refusal(500, "token already canceled"), unknown, unknown},
		"a proxy's":   {canned{http: 404, body: "{}"}, unknown, unknown},
	} {
		inBothStyles(t, name, map[string]canned{"cancel": row.answer, "expire": bare(404), "status": bare(404)}, func(t *testing.T, client *midtrans.Client) {
			for year, want := range map[string]operation.Verdict{"2999": row.open, "1999": row.expired} {
				attempt.Handle = expiryYear.ReplaceAllString(attempt.Handle, `"expires":"`+year)
				out, err := midtrans.Snap(client).Cancel(t.Context(), attempt)
				wantVerdict(t, "Cancel of a page until "+year, out, err, want)
			}
		})
	}
}

func TestAPageIsCancelledWithTheBareKeyIfBasicIsRefused(t *testing.T) {
	f := newFixture(t, midtransfake.Config{})
	f.pages = register(f, "bare", midtrans.Snap(clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasSuffix(r.URL.Path, "/cancel"):
		case r.Header.Get("Authorization") == midtransfake.ServerKey:
			r.SetBasicAuth(midtransfake.ServerKey, "")
		default:
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, "{}")
			return
		}
		f.fake.ServeHTTP(w, r)
	}))))
	order := f.open("pay", page()).OrderID
	_, err := f.pages.Cancel(t.Context(), key("pay"))
	must(t, err)
	f.wantEntry(order, midtransfake.Entry{})
}
