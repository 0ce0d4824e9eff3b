package telemetry_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

type provider = enginetest.Provider[string, string]

func TestEachAnswerAndVerdictIsCounted(t *testing.T) {
	each(t, func(p *process) {
		ctx, bank := p.Context(), &provider{}
		charge := p.register(kind{Provider: bank.WithCancel()})
		p.wantMetrics(map[string]float64{`requests_total{kind="charge",method="do",outcome="mismatch"}`: 0})

		bank.Script(enginetest.Succeed, enginetest.Decline, enginetest.Pend, enginetest.Refuse, enginetest.LoseAnswer, enginetest.LoseRequest)
		for _, name := range []string{"paid", "declined", "pending", "refused", "found", "lost", "paid", "paid", ""} {
			_, _ = charge.Do(ctx, key(name), "5 usd", engine.Exclusive(name))
		}
		_, _ = charge.Do(ctx, key("paid"), "6 usd")
		_, _ = charge.Do(ctx, key("second card"), "5 usd", engine.Exclusive("paid"))
		_, _ = charge.Cancel(ctx, key("pending"))
		_, _ = charge.Do(ctx, key("pending"), "5 usd")
		_, _ = charge.Submit(ctx, key("later"), "5 usd")
		_, _ = charge.SubmitMany(ctx, []engine.Submission[string]{{Key: key("later"), Request: "5 usd"}})
		ended, cancel := context.WithCancel(ctx)
		cancel()
		_, _ = charge.Do(ended, key("left"), "5 usd")

		want := map[string]float64{
			`requests_total{kind="charge",method="submit",outcome="stored"}`: 2,
			`replays_total{kind="charge",method="submit"}`:                   1,
			`replays_total{kind="charge",method="do"}`:                       3,
			`request_duration_seconds_count{kind="charge",method="do"}`:      13,
			`provider_duration_seconds_count{kind="charge",step="call"}`:     6,
			`verdicts_total{kind="charge",step="lookup",verdict="absent"}`:   1,
			`verdicts_total{kind="charge",step="cancel",verdict="closed"}`:   1,
		}
		for outcome, n := range map[string]float64{
			"committed": 4, "declined": 1, "pending": 1, "no-effect": 1, "unresolved": 1, "invalid": 1,
			"mismatch": 1, "subject-taken": 1, "cancelled": 1, "abandoned": 1, "error": 0,
		} {
			want[fmt.Sprintf(`requests_total{kind="charge",method="do",outcome=%q}`, outcome)] = n
		}
		for verdict, n := range map[string]float64{"succeeded": 1, "declined": 1, "pending": 1, "no-effect": 1, "unknown": 2} {
			want[fmt.Sprintf(`verdicts_total{kind="charge",step="call",verdict=%q}`, verdict)] = n
		}
		p.wantMetrics(want)
	})
}

func TestAnswersWithoutAPayloadHaveOutcomesOfTheirOwn(t *testing.T) {
	each(t, func(p *process) {
		ctx, bank := p.Context(), &provider{}
		charge := p.register(kind{Provider: bank})
		p.wantMetrics(map[string]float64{`requests_total{kind="charge",method="do",outcome="unreadable"}`: 0})

		keyed, err := engine.New(p.store, engine.Config{
			EncryptionKeys: []engine.EncryptionKey{{ID: "k", Secret: []byte(strings.Repeat("ab", 16))}},
		})
		p.must(err)
		defer keyed.Close(ctx)
		sealing, err := engine.Register(keyed, kind{Name: "charge", Provider: bank, Retention: operation.Forever})
		p.must(err)
		bank.Script(enginetest.Succeed, enginetest.Decline, enginetest.Succeed)
		for _, name := range []string{"paid", "declined", "sealed"} {
			_, _ = sealing.Do(ctx, key(name), "5 usd")
			if name != "sealed" {
				_, err = p.engine.Redact(ctx, engine.Redaction{Scope: "shop", Key: name})
				p.must(err)
			}
			_, _ = charge.Do(ctx, key(name), "5 usd")
		}
		p.wantMetrics(map[string]float64{
			`requests_total{kind="charge",method="do",outcome="redacted"}`:   2,
			`requests_total{kind="charge",method="do",outcome="unreadable"}`: 1,
			`requests_total{kind="charge",method="do",outcome="error"}`:      0,
		})
	})
}

func TestBreakersAreCountedWithoutTheirScopes(t *testing.T) {
	each(t, func(p *process) {
		bank := &provider{}
		charge := p.register(kind{Provider: bank, Aliases: []string{"pay"}, Breaker: engine.Breaker{Failures: 1, Cooldown: time.Hour, PerScope: true}})
		bank.Script(enginetest.Refuse, enginetest.Refuse)
		for _, scope := range []string{"tenant-1", "tenant-2", "tenant-3", "tenant-1"} {
			_, _ = charge.Do(p.Context(), operation.Key{Scope: scope, Name: "a"}, "5 usd")
		}
		p.wantMetrics(map[string]float64{
			`breakers{kind="charge",state="open"}`: 2, `breakers{kind="charge",state="closed"}`: 1, `breakers{kind="charge",state="half-open"}`: 0,
			`requests_total{kind="charge",method="do",outcome="unavailable"}`: 1,
		})
		if page := p.page(); strings.Contains(page, "tenant") || strings.Contains(page, `"pay"`) {
			p.Errorf("a scope or an alias is a label:\n%s", page)
		}
	})
}

func TestTheBacklogIsTheDatabasesAndDrainsToZero(t *testing.T) {
	each(t, func(p *process) {
		ctx, bank := p.Context(), &provider{}
		charge := p.register(kind{Provider: bank})
		bank.Script(enginetest.LoseAnswer, enginetest.LoseAnswer, enginetest.Pend)
		bank.FailLookups(errDown)
		for _, name := range []string{"a", "b", "pending"} {
			_, _ = charge.Do(ctx, key(name), "5 usd")
		}
		_, err := charge.Submit(ctx, key("queued"), "5 usd")
		p.must(err)
		p.db.Advance(2 * time.Hour)

		stranger := p.another() // It has no kinds.
		stranger.wantMetrics(map[string]float64{`checks_due{kind="charge"}`: 4, `backlog_readable`: 1})
		p.reconcile()
		backlog := func(state string) string { return fmt.Sprintf(`backlog{kind="charge",state=%q}`, state) }
		stranger.wantMetrics(map[string]float64{
			backlog("unknown"): 2, backlog("pending"): 1, backlog("queued"): 1, backlog("overdue"): 3, backlog("conflict"): 0, backlog("owes-hook"): 0,
		})
		if age := stranger.scrape()[`backlog_oldest_seconds{kind="charge",state="unknown"}`]; age < 7200 || age > 10800 {
			p.Errorf("the oldest is %v s old, want two hours", age)
		}

		bank.FailLookups(nil)
		bank.Finish(key("pending"), operation.Succeeded)
		p.db.Advance(48 * time.Hour)
		_, err = p.engine.DispatchOnce(ctx)
		p.must(err)
		p.reconcile()
		p.wantMetrics(map[string]float64{
			backlog("unknown"): 0, backlog("pending"): 0, backlog("queued"): 0, backlog("overdue"): 0,
			`backlog_oldest_seconds{kind="charge",state="unknown"}`: 0, `checks_due{kind="charge"}`: 0,
		})
		if page := stranger.page(); strings.Contains(page, "charge") {
			p.Errorf("a kind that has drained keeps its last value:\n%s", page)
		}
	})
}

func TestAFailingDatabaseDoesNotLookLikeAnEmptyBacklog(t *testing.T) {
	each(t, func(p *process) {
		charge := p.register(kind{Provider: &provider{}})
		p.wantMetrics(map[string]float64{`backlog_readable`: 1, `backlog{kind="charge",state="unknown"}`: 0})
		store, _ := p.store.(io.Closer)
		p.must(store.Close())
		_, _ = charge.Submit(p.Context(), key("a"), "5 usd")
		_, _ = charge.Do(p.Context(), key("a"), "5 usd")

		p.wantMetrics(map[string]float64{
			`backlog_readable`: 0, `breakers{kind="charge",state="closed"}`: 1,
			`requests_total{kind="charge",method="do",outcome="error"}`:     1,
			`requests_total{kind="charge",method="submit",outcome="error"}`: 1,
		})
		for series := range p.scrape() {
			if strings.HasPrefix(series, "backlog") && series != "backlog_readable" || strings.HasPrefix(series, "checks_due") {
				p.Errorf("%s is still exposed", series)
			}
		}
	})
}

func TestRecoveryIsAGauge(t *testing.T) {
	each(t, func(p *process) {
		p.wantMetrics(map[string]float64{"recovery": 0})
		_, err := p.engine.Recover(p.Context(), 0)
		p.must(err)
		p.wantMetrics(map[string]float64{"recovery": 1})
		_, err = p.engine.EndRecovery(p.Context())
		p.must(err)
		p.wantMetrics(map[string]float64{"recovery": 0})
	})
}

func TestAReversalCountsOnceHoweverOftenItIsSeen(t *testing.T) {
	each(t, func(p *process) {
		provider := &enginetest.Provider[string, string]{}
		charge := p.register(kind{Provider: provider})
		_, err := charge.Do(p.Context(), key("k"), "")
		p.must(err)
		p.wantMetrics(map[string]float64{`reversals_total{kind="charge"}`: 0})
		provider.Finish(key("k"), operation.Reversed)
		for range 2 {
			_, err = charge.Check(p.Context(), key("k"))
			p.must(err)
		}
		p.wantMetrics(map[string]float64{`reversals_total{kind="charge"}`: 1})
	})
}
