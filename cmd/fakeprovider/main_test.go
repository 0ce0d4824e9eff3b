package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
)

func TestPrintsItsURLFirstAndItsLedgerLast(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, stdout := io.Pipe()
	code := make(chan int, 1)
	go func() {
		defer stdout.Close()
		code <- run(ctx, []string{"--addr", "127.0.0.1:0", "--lost", "1"}, stdout, t.Output())
	}()
	lines := bufio.NewScanner(output)
	if !lines.Scan() || !strings.HasPrefix(lines.Text(), "http://127.0.0.1:") {
		t.Fatalf("first line = %q", lines.Text())
	}
	url := lines.Text()

	for range 2 {
		req, _ := http.NewRequest(http.MethodPost, url+"/charges", strings.NewReader(`{"amount":500}`))
		req.Header.Set("Idempotency-Key", "r1")
		if resp, err := http.DefaultClient.Do(req); err == nil {
			resp.Body.Close()
			t.Error("the answer was not lost")
		}
	}
	var stderr strings.Builder
	taken := []string{"--addr", strings.TrimPrefix(url, "http://")}
	if got := run(ctx, taken, io.Discard, &stderr); got != 1 || !strings.Contains(stderr.String(), taken[1]) {
		t.Errorf("on a port in use: exit %d, %q", got, &stderr)
	}

	stop()
	if !lines.Scan() || !strings.HasSuffix(lines.Text(), `"sent_twice":1,"charged_twice":1}`) {
		t.Errorf("last line = %q", lines.Text())
	}
	if got := <-code; got != 0 {
		t.Errorf("exit %d", got)
	}
}

func TestFlagsSetTheFake(t *testing.T) {
	addr, cfg, err := parse(nil, io.Discard)
	if err != nil || addr.String() != "127.0.0.1:8090" || cfg.CallFaults[restfake.DropAnswer] != 0.05 {
		t.Errorf("defaults = %v, %+v, %v", addr, cfg, err)
	}
	addr, cfg, err = parse(strings.Fields("--addr localhost:0 --seed 7 --lag 2s --latency 5ms --token t"), io.Discard)
	if err != nil || addr.String() != "127.0.0.1:0" ||
		cfg.Seed != 7 || cfg.Lag != 2*time.Second || cfg.Latency != 5*time.Millisecond || cfg.Token != "t" {
		t.Errorf("got %v, %+v, %v", addr, cfg, err)
	}
	_, cfg, err = parse(strings.Fields("--deduplicate --forget-after 1h --no-lookup"), io.Discard)
	if err != nil || !cfg.Deduplicate || cfg.ForgetAfter != time.Hour || !cfg.NoLookup {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestBadFlagIsRefusedByName(t *testing.T) {
	for args, want := range map[string]string{
		"--addr :8090":        "loopback",
		"--addr 0.0.0.0:8090": "loopback",
		"--addr [::]:8090":    "loopback",
		"--addr 127.0.0.1":    "a port",
		"--lost 5":            "--lost",
		"--lost NaN":          "--lost",
		"--lag -1s":           "--lag",
		"--forget-after 1h":   "needs --deduplicate",
		"--latency 5":         "-latency",
		"--lots 1":            "-lots",
		"8090":                "flags only",
	} {
		if _, _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want %q", args, err, want)
		}
	}
}
