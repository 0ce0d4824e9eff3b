package gateway_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/gateway"
	"github.com/sekali-go/sekali/internal/testdb"
	"github.com/sekali-go/sekali/operation"
)

func eachStore(t *testing.T, test func(*testing.T, enginetest.Config)) {
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, enginetest.Config{}) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, enginetest.Config{PostgresURL: testdb.Server(t)}) })
}

func TestAFinalAnswerIsReplayedByteForByteEvenOnceFlagged(t *testing.T) {
	t.Parallel()
	eachStore(t, func(t *testing.T, env enginetest.Config) {
		f := newFixture(t, setup{env: env})
		f.provider.Script(enginetest.Succeed, enginetest.Decline)
		for _, c := range []struct {
			status int
			key    string
			later  operation.Verdict
		}{{200, "committed", operation.Declined}, {402, "declined", operation.Succeeded}} {
			first := f.postTo("/v1/charge", c.key, `{"amount":5,"note":"<é>"}`).want(c.status, c.key).wantHeader("Idempotent-Replayed", "")
			f.provider.Finish(key(c.key), c.later)
			must(f.Engine.Check(t.Context(), f.Engine.ID(key(c.key))))
			if flagged := f.get(first.path()); flagged.text("review") != "conflict" {
				t.Fatalf("not flagged: %s", flagged.body)
			}
			for _, prefer := range []string{"", "respond-async", "wait=60"} {
				again := f.postTo("/v1/charge", `"`+c.key+`"`, "\uFEFF{\"note\": \"<\\u00e9>\",\r\n \"amount\": 5}\r\n", "Prefer", prefer).
					want(c.status, c.key).wantHeader("Idempotent-Replayed", "true").wantHeader("X-Idempotency-Key", c.key).
					wantHeader("X-Original-Request-Time", first.text("created_at")[:19]+"Z")
				if again.body != first.body || strings.Contains(first.body, "review") || !strings.Contains(first.body, `"result":{"amount":5,"note":"<é>"}`) {
					t.Fatalf("first %s\nthen  %s", first.body, again.body)
				}
			}
		}
		f.wantCalls(2)
	})
}

func TestALostAnswerIs202UntilALookupSettlesIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	f.provider.Script(enginetest.LoseAnswer)
	f.provider.FailLookups(errors.New("down"))
	unknown := f.post("k").want(202, "unknown")
	unknown.wantHeader("Location", unknown.path())
	f.post("k").want(202, "unknown")
	f.provider.FailLookups(nil)
	f.Advance(time.Hour)
	f.post("k").want(200, "committed")
	f.wantCalls(1)
}

func TestTheSameKeyTriesAgainAfterNoEffect(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	f.provider.Script(enginetest.Refuse)
	f.post("k").want(503, "no-effect").wantHeader("Retry-After", "1")
	f.post("k").want(200, "committed").wantHeader("Idempotent-Replayed", "")
	f.wantCalls(2)
}

func TestAnOpenBreakerIs503WithNothingStored(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{charge: kind{Breaker: engine.Breaker{Failures: 1, Cooldown: time.Hour}}})
	f.provider.Script(enginetest.Refuse)
	f.post("first").want(503, "no-effect")
	f.post("second").want(503, "provider-unavailable")
	f.get("/v1/operations?key=second").want(404, "not-found")
}

func TestADatabaseThatFailsIs503Never202(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{env: enginetest.Config{Engine: engine.Config{WriteRetry: time.Millisecond}}})
	f.closeStore()
	for _, prefer := range []string{"", "respond-async", "wait=0", "wait=60", "respond-async, wait=60"} {
		f.post("k", "Prefer", prefer).want(503, "unavailable")
	}
	f.wantCalls(0)
}

func TestACallThatCouldNotBeRecordedIs202(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{env: enginetest.Config{Engine: engine.Config{WriteRetry: time.Millisecond}}})
	answered := f.postLater("held")
	receive(t, f.arrived)
	f.closeStore()
	f.release()
	receive(t, answered).want(202, "in-flight")
}

func TestBadInputIsRefusedWithNothingStored(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	for _, body := range []string{
		"", "\uFEFF", "{", five + five, `{"amount":1,"Amount":9}`, `{"amount":"5"}`, `{"amuont":5}`, "{\"note\":\"\xff\"}", strings.Repeat("[", 500_000),
	} {
		f.postTo("/v1/charge", "k", body).want(400, "invalid-request")
		f.postTo("/v1/charge", "k", body, "Prefer", "respond-async").want(400, "invalid-request")
	}
	for _, query := range []string{
		"exclusive=true", "subject=s&exclusive=1", "subject=s&exclusve=true", "subject=", "subject=a&subject=b", "subject=%zz",
		"subject=s;exclusive=true", "subject=%00", "subject=" + strings.Repeat("s", 256),
	} {
		f.postTo("/v1/charge?"+query, "k", five).want(400, "invalid-request")
	}
	f.postTo("/v1/refund?subject=s&exclusive=true", "k", five, as(refundsToken)...).want(400, "invalid-request")
	f.post(strings.Repeat("k", 256)).want(400, "invalid-key")
	for _, mediaType := range []string{"", "application/x-www-form-urlencoded", "application/json; charset=utf-16"} {
		f.post("k", "Content-Type", mediaType).want(415, "wrong-media-type")
	}
	f.post("k", "Content-Encoding", "gzip").want(415, "wrong-media-type")
	chunked := f.request(http.MethodPost, "/v1/charge", "", "Idempotency-Key", "k")
	chunked.Body, chunked.ContentLength = io.NopCloser(strings.NewReader(strings.Repeat(" ", 1<<20)+five)), -1
	f.send(chunked).want(413, "too-large")
	f.wantNothingStored()
	f.post("k", "Content-Type", "Application/JSON; charset=UTF-8").want(200, "committed")
}

func TestADuplicateInFlightIs409OrWaits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	first := f.postLater("held")
	receive(t, f.arrived)
	waiting := f.postLater("held", "Prefer", "wait=60")
	f.post("held").want(409, "in-progress").wantHeader("Retry-After", "1")
	f.post("held", "Prefer", "respond-async").want(202, "in-flight")
	for _, prefer := range []string{"", "wait=0", "respond-async"} {
		f.postTo("/v1/charge", "held", `{"amount":6}`, "Prefer", prefer).want(422, "mismatch")
	}
	f.release()
	body := receive(t, first).want(200, "committed").body
	if receive(t, waiting).want(200, "committed").wantHeader("Idempotent-Replayed", "true").body != body {
		t.Fatal("the answers differ")
	}
	f.wantCalls(1)
}

// slowWrites holds writes back until hold is closed, and counts reads.
type slowWrites struct {
	engine.Store
	hold  atomic.Pointer[chan struct{}]
	reads atomic.Int64
}

func (s *slowWrites) Write(ctx context.Context, writes []engine.Write) ([]bool, time.Time, error) {
	if hold := s.hold.Load(); hold != nil {
		<-*hold
	}
	return s.Store.Write(ctx, writes)
}

func (s *slowWrites) Get(ctx context.Context, ids []operation.ID) ([]*operation.Record, time.Time, error) {
	defer s.reads.Add(1)
	return s.Store.Get(ctx, ids)
}

func TestAWaitThatEndsNeverAnswersWithAnotherRequestsOperation(t *testing.T) {
	t.Parallel()
	var store slowWrites
	f := newFixture(t, setup{wrapStore: func(s engine.Store) engine.Store { store.Store = s; return &store }})
	f.provider.Script(enginetest.Pend)
	f.postTo("/v1/charge", "k", `{"amount":6}`).want(202, "pending")
	hold := make(chan struct{})
	store.hold.Store(&hold)
	before := store.reads.Load()
	answered := f.postLater("k", "Prefer", "wait=0")
	eventually(t, func() bool { return store.reads.Load() > before+1 || len(answered) > 0 })
	close(hold)
	receive(t, answered).want(422, "mismatch")
}

func TestRespondAsyncStoresAndSendsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	for range 2 {
		f.post("k", "Prefer", "respond-async").want(202, "queued").wantHeader("Preference-Applied", "respond-async")
	}
	f.wantCalls(0)
	f.Drain()
	f.post("k", "Prefer", "respond-async").want(200, "committed").wantHeader("Preference-Applied", "")

	must(f.charge.Cancel(t.Context(), key("early")))
	f.post("early", "Prefer", "respond-async").want(410, "cancelled")
	f.wantCalls(1)
}

func TestAWaitEndsWithTheFinalAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	f.provider.Script(enginetest.Pend)
	pending, queued := f.postLater("pending", "Prefer", "wait=60"), f.postLater("queued", "Prefer", "respond-async, wait=60")
	eventually(t, func() bool { return f.status("pending") == "pending" && f.status("queued") == "queued" })
	f.provider.Finish(key("pending"), operation.Declined)
	must(f.Engine.Check(t.Context(), f.Engine.ID(key("pending"))))
	f.Drain()
	receive(t, pending).want(402, "declined").wantHeader("Idempotent-Replayed", "")
	receive(t, queued).want(200, "committed").wantHeader("Preference-Applied", "wait=60")
	f.wantCalls(2)
}

func TestAWaitThatRunsOutLeavesTheCallRunningAndCounted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{gateway: gateway.Config{MaxRequests: 1}})
	f.post("held", "Prefer", "wait=0").want(202, "in-flight").wantHeader("Preference-Applied", "wait=0")
	receive(t, f.arrived)
	f.post("other").want(503, "overloaded")
	f.release()
	eventually(t, func() bool { return f.post("held").status == 200 })
	f.wantCalls(1)
}

func TestPreferIsReadAsItsRFCSays(t *testing.T) {
	t.Parallel()
	f := newFixture(t, setup{})
	f.post("k").want(200, "committed")
	for prefer, applied := range map[string]string{
		"WAIT = 7": "wait=7", `wait="7";x=1`: "wait=7", "wait=7, wait=8": "wait=7", "return=minimal,wait=7": "wait=7",
		"wait=61": "wait=60", "wait=99999999999999999999999": "wait=60", "wait=-1": "", "wait=soon": "", "wait": "", `x="a, wait=7"`: "",
	} {
		f.post("k", "Prefer", prefer).want(200, "committed").wantHeader("Preference-Applied", applied)
	}
	f.post("queued", "Prefer", "wait=0, Respond-Async").want(202, "queued").wantHeader("Preference-Applied", "respond-async, wait=0")
}

func TestInstructionsGoOnlyToTheOwnerOfAPendingOperationAndAreNotStored(t *testing.T) {
	t.Parallel()
	var trouble atomic.Int64
	fetch := func(_ context.Context, r *operation.Record) (any, error) {
		switch trouble.Load() {
		case 1:
			return "s3cret", errors.New("down")
		case 2:
			panic("s3cret")
		case 3:
			return make(chan int), nil
		case 4:
			return (*payment)(nil), nil
		}
		return "s3cret of " + r.ProviderID, nil
	}
	f := newFixture(t, setup{gateway: gateway.Config{Instructions: map[string]gateway.Instructions{"refund": fetch}}})
	owner := as(refundsToken)
	f.provider.Script(enginetest.Pend, enginetest.Pend)
	pending := f.postTo("/v1/refund?subject=s", "k", five, owner...).want(202, "pending")
	for _, a := range []answer{pending, f.get(pending.path(), owner...), f.get("/v1/operations?key=k", owner...)} {
		if a.wantHeader("Cache-Control", "no-store").text("instructions") != "s3cret of call-1" {
			t.Fatalf("no instructions: %s", a.body)
		}
	}
	without := []answer{
		f.post("other kind").want(202, "pending"), f.postTo("/v1/refund", "paid", five, owner...).want(200, "committed"),
		f.get("/v1/operations?key=paid", owner...), f.get("/v1/operations?subject=s", owner...),
		f.get(pending.path()), f.get(pending.path(), as(rivalToken)...),
	}
	for range 4 {
		trouble.Add(1)
		without = append(without, f.get(pending.path(), owner...).want(200, "pending"))
	}
	trouble.Store(0)
	without = append(without, f.cancel(pending, owner...).want(202, "pending"), f.get(pending.path(), owner...))
	for _, a := range without {
		if strings.Contains(a.body, "instructions") {
			t.Errorf("instructions in %s", a.body)
		}
	}
	stored := must(f.Engine.Get(t.Context(), f.Engine.ID(key("k"))))
	if log := f.log.String(); strings.Contains(log+string(stored.Result), "s3cret") || strings.Count(log, "could not fetch instructions") != 3 {
		t.Fatalf("stored %s, logged %s", stored.Result, log)
	}
}
