package main

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
	"github.com/sekali-go/sekali/internal/testdb"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == workerCommand {
		main()
		return
	}
	os.Exit(m.Run())
}

func output(t *testing.T, args string, more ...string) []string {
	t.Helper()
	var out bytes.Buffer
	if err := run(t.Context(), append(strings.Fields(args), more...), &out); err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(out.String()), "\n")
}

func TestEveryWorkloadPrintsALineForEachOfItsSystems(t *testing.T) {
	for _, w := range workloads {
		for store, want := range map[string][]string{"postgres": w.postgres, "sqlite": w.sqlite} {
			if len(want) == 0 {
				continue
			}
			t.Run(w.name+"/"+store, func(t *testing.T) {
				t.Parallel()
				if store == "postgres" {
					testdb.Server(t)
				}
				var got []string
				for _, text := range output(t, "-json -callers 3 -duration 20ms -records 10 -scopes 2 -workload", w.name, "-stores", store) {
					var fields map[string]any
					var l line
					if json.Unmarshal([]byte(text), &fields) != nil || json.Unmarshal([]byte(text), &l) != nil {
						t.Fatalf("not a line of JSON: %s", text)
					}
					if names := strings.Join(slices.Sorted(maps.Keys(fields)), " "); names != "callers ops_per_sec p50_ms p99_ms store system workload" {
						t.Errorf("members = %s", names)
					}
					hasLatency := w.name != "reconcile" || l.System != "sekali"
					if l.Workload != w.name || l.Store != store || l.Callers != 3 || l.OpsPerSec <= 0 || l.P99 < l.P50 || (l.P50 > 0) != hasLatency {
						t.Errorf("line = %s", text)
					}
					got = append(got, l.System)
				}
				if !slices.Equal(got, want) {
					t.Errorf("systems = %v, want %v", got, want)
				}
			})
		}
	}
}

func TestFeaturesReachTheRecords(t *testing.T) {
	t.Parallel()
	o, err := parseOptions([]string{"-features", "all", "-duration", "10ms"})
	if err != nil {
		t.Fatal(err)
	}
	_, err = runTrial(t.Context(), o, line{System: "sekali", Store: "sqlite", Callers: 2}, func(ctx context.Context, trial *trial) error {
		if err := runNew(ctx, trial); err != nil {
			return err
		}
		// A recovery writes each record once more, and a success keeps no trace of resend.
		n, err := trial.number(ctx, "SELECT count(*) FROM sekali_operations WHERE metadata IS NOT NULL AND check_at IS NOT NULL AND version > 2")
		if n != trial.issued.Load() || trial.kind().ResendWithin == 0 {
			t.Errorf("%d of %d records show every feature", n, trial.issued.Load())
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestTableHasEveryRowWithARatio(t *testing.T) {
	t.Parallel()
	testdb.Server(t)
	lines, rows := output(t, "table -runs 1 -duration 5ms -soak 20ms -callers 2"), 0
	for _, h := range tableHeats {
		for _, row := range h.rows {
			cells := strings.Split(lines[2+rows], "|")
			if rows++; len(cells) != 9 || strings.TrimSpace(cells[1]) != row.label || strings.TrimSpace(cells[5]) == "" {
				t.Errorf("the row of %s is %q", row.label, cells)
			}
		}
	}
	if last := lines[len(lines)-1]; len(lines) != rows+4 || !strings.Contains(last, "with a purge") {
		t.Errorf("%d lines end with %q", len(lines), last)
	}
}

func TestHandWrittenPeersPayARepeatedKeyOnce(t *testing.T) {
	o, err := parseOptions(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range []line{{System: "handwritten", Store: "sqlite"}, {System: "handwritten", Store: "postgres"}, {System: "tuned", Store: "postgres"}} {
		t.Run(l.System+"/"+l.Store, func(t *testing.T) {
			if l.Store == "postgres" {
				testdb.Server(t)
			}
			_, err := runTrial(t.Context(), o, l, func(ctx context.Context, trial *trial) error {
				err := trial.exec(ctx, totalTable...)
				h, opening := trial.openPeer(ctx, addPaidSQL)
				if err := errors.Join(err, opening); err != nil {
					return err
				}
				h.before = addToTotal
				for _, pay := range []func(context.Context, payment) (result, error){h.pay, h.payLocally} {
					p := trial.fresh()
					first, err := pay(ctx, p)
					if again, replaying := pay(ctx, p); err != nil || replaying != nil || again != first {
						t.Errorf("a repeat gave %v, %v after %v, %v", again, replaying, first, err)
					}
				}
				if updates, err := trial.number(ctx, "SELECT sum(paid) FROM orders"); updates != 2 {
					t.Errorf("two payments made %d updates: %v", updates, err)
				}
				return trial.check(ctx, h.target(nil))
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestASystemThatLosesOrRepeatsOperationsGetsNoFigure(t *testing.T) {
	o, err := parseOptions([]string{"-duration", "10ms"})
	if err != nil {
		t.Fatal(err)
	}
	for name, records := range map[string]bool{"calls and records nothing": false, "calls twice": true} {
		_, err := runTrial(t.Context(), o, line{System: "sekali", Store: "sqlite", Callers: 2}, func(ctx context.Context, trial *trial) error {
			honest, err := trial.open(ctx)
			if err != nil {
				return err
			}
			return trial.measure(ctx, target{paid: honest.paid, do: func(ctx context.Context, p payment) error {
				if _, err := trial.charge(ctx, p.request); !records {
					return err
				}
				return honest.do(ctx, p)
			}}, trial.fresh)
		})
		if err == nil || !strings.Contains(err.Error(), "the database has") {
			t.Errorf("a system that %s: error = %v", name, err)
		}
	}
}

func TestARunLeavesNoSchema(t *testing.T) {
	testdb.Server(t)
	var gone, kept database
	for _, d := range []*database{&gone, &kept} {
		if err := d.create(t.Context(), "postgres"); err != nil {
			t.Fatal(err)
		}
	}
	defer kept.close()
	if err := gone.close(); err != nil {
		t.Fatal(err)
	}
	left, err := kept.texts(t.Context(), "SELECT nspname FROM pg_namespace WHERE nspname IN ($1, $2)", gone.schema, kept.schema)
	if err != nil || !slices.Equal(left, []string{kept.schema}) {
		t.Errorf("schemas = %v, %v; want only %s", left, err, kept.schema)
	}
}

func TestPayloadsHaveTheStatedSizesAndDiffer(t *testing.T) {
	for _, size := range []int{minPayload, 140, maxPayload} {
		seen := map[string]bool{}
		for n := range int64(5) {
			p := newPayment(1, n, size, 1)
			req, _ := json.Marshal(p.request)
			res, _ := json.Marshal(answer(p.request))
			if len(req) != size || len(res) != size+110 {
				t.Errorf("-payload %d gives a request of %d bytes and a result of %d", size, len(req), len(res))
			}
			seen[p.key], seen[string(req)], seen[string(res)] = true, true, true
		}
		if len(seen) != 15 {
			t.Errorf("-payload %d gives payments that repeat", size)
		}
	}
}

func TestTheTableGivesMediansAndRatios(t *testing.T) {
	ours := medians([]line{{System: "sekali", OpsPerSec: 900, P99: 1}, {OpsPerSec: 100, P99: 2}, {OpsPerSec: 300, P99: 9}})
	var out bytes.Buffer
	if err := report(&out, &options{}, []line{ours, {System: "dbos", OpsPerSec: 120, bytes: 800}}, false); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(strings.Fields(out.String()), " "), "0 sekali 300 - 2.00 - - 0 dbos 120 - - 800 2.50×"; got != want {
		t.Errorf("table = %q, want %q", got, want)
	}
}

func TestAChartAndAProfileAreWritten(t *testing.T) {
	svg, profile := filepath.Join(t.TempDir(), "chart.svg"), filepath.Join(t.TempDir(), "cpu")
	output(t, "-stores sqlite -callers 1,2 -duration 10ms -chart", svg, "-cpuprofile", profile)
	var drawn struct {
		Rects []struct{} `xml:"rect"`
	}
	data, _ := os.ReadFile(svg)
	if err := xml.Unmarshal(data, &drawn); err != nil || len(drawn.Rects) != 5 || bytes.Contains(data, []byte("%!")) {
		t.Errorf("want a background and four bars, got %v:\n%s", err, data)
	}
	if info, err := os.Stat(profile); err != nil || info.Size() == 0 {
		t.Errorf("no profile: %v", err)
	}
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for args, want := range map[string]string{
		"-workload old": `"old"`, "-callers 1,0": `"0"`, "-payload 10": "-payload", "-runs 0": "-runs",
		"-systems dbos -stores sqlite": "none of these", "crash -payments 10": "-payments",
	} {
		if err := run(t.Context(), strings.Fields(args), &bytes.Buffer{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want one with %s", args, err, want)
		}
	}
}

func TestTheLedgerIsAddedUpByOrder(t *testing.T) {
	charge := func(order string, movements int) restfake.Entry {
		return restfake.Entry{Body: json.RawMessage(`{"order":"` + order + `"}`), Movements: movements}
	}
	ledger := []restfake.Entry{charge("a", 1), charge("a", 1), charge("b", 2), charge("c", 1), charge("d", 0)}
	if got, err := judge(ledger, []string{"a", "b"}, 6); err != nil || got != (tally{twice: 2, unpaid: 1, uncharged: 3}) {
		t.Errorf("tally = %+v, %v", got, err)
	}
	if _, err := judge(ledger, []string{"d"}, 6); err == nil {
		t.Error("a payment that is paid without a charge went unnoticed")
	}
}

// The provider has no lookup, so only a repeat can learn of the charge.
func TestOnlyAKindThatMayRepeatFinishesWithoutALookup(t *testing.T) {
	testdb.Server(t)
	for system, want := range map[string]string{"sekali -stuck-after 6s": "0 1 0", "sekali-resend-within": "0 0 0"} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			lines := output(t, "crash -providers no-lookup -runs 1 -payments 3 -clients 1 -kills 1 -lost 0 -systems "+system)
			if got := strings.Join(strings.Fields(lines[1])[2:], " "); got != want {
				t.Errorf("counts = %q, want %s", got, want)
			}
		})
	}
}

// One client is killed in mid-call, so the counts are exact.
func TestAKillAfterAChargeIsCountedAtTheProvider(t *testing.T) {
	testdb.Server(t)
	for system, want := range map[string]string{"dbos": "1 0 0", "sekali": "0 0 0"} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			lines := output(t, "crash -providers plain -runs 1 -payments 3 -clients 1 -kills 1 -lost 0 -systems", system)
			if got := strings.Join(strings.Fields(lines[1]), " "); got != system+" plain "+want {
				t.Errorf("row = %q, want counts %s", got, want)
			}
		})
	}
}
