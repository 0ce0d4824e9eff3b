package demo

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestServeOpensTheDashboardOnWhatItPromises(t *testing.T) {
	t.Parallel()
	needSignals(t)
	cmd := demoProcess(t, "worker")
	cmd.Args[1], cmd.Stderr = "serve", t.Output()
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var output string
	for lines := bufio.NewScanner(stdout); !strings.Contains(output, "Ctrl-C") && lines.Scan(); {
		output += lines.Text() + "\n"
	}
	find := func(text, pattern string) string {
		t.Helper()
		match := regexp.MustCompile(pattern).FindStringSubmatch(text)
		if match == nil {
			t.Fatalf("no %s in:\n%s", pattern, text)
		}
		return match[len(match)-1]
	}
	address, token := find(output, `Open +(http://127\.0\.0\.1:\d+/)`), find(output, `Token +(\w+)`)
	send := func(method, path string, form url.Values) string {
		t.Helper()
		req, _ := http.NewRequestWithContext(t.Context(), method, address+path, strings.NewReader(form.Encode()))
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/x-www-form-urlencoded"}}
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		body, _ := io.ReadAll(res.Body)
		return string(body)
	}

	find(send("GET", "review", nil), `(?s)order-903.*?>conflict<.*order-904.*order-902.*order-901`)
	for _, step := range []struct{ search, action, form, want string }{
		{find(output, `shows (ch_\d+)`), "resolve", `step=confirm&as=committed&reason=seen&result={"status": "paid"}`, "It now stands as committed"},
		{lostOrder.ID, "check", "", "The call took effect"},
		{queuedOrder.ID, "cancel", "reason=a mistake", "No money moved"},
	} {
		path := step.action + find(send("GET", "search?q="+step.search, nil), `operation(\?id=[\w-]+)`)
		page := send("GET", path, nil)
		find(page, ">overdue<")
		form, _ := url.ParseQuery(step.form)
		form.Set("form_token", find(page, `"form_token" value="(\w+)`))
		form.Set("version", find(page, `"version" value="(\d+)`))
		find(send("POST", path, form), step.want)
	}

	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("it ended with %v", err)
	}
}
