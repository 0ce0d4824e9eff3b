// Package browsertest drives the dashboard in Chromium. It is a module of its own,
// so that sekali's users do not depend on chromedp.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// findChromium returns the browser's path. Without one it skips the test, or fails
// it where CI is true.
func findChromium(t *testing.T) string {
	t.Helper()
	if path := os.Getenv("SEKALI_TEST_CHROMIUM"); path != "" {
		return path
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "NO BROWSER: the dashboard was not tested in one. Install chromium, or name it in SEKALI_TEST_CHROMIUM."
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	// The go command hides all that a passing package prints.
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer terminal.Close()
		fmt.Fprintln(terminal, missing)
	}
	t.Skip(missing)
	return ""
}

// browser is a tab that is worked by keyboard alone. Each page that it loads has to
// leave the console empty, fit the window, and have a name for each control.
type browser struct {
	*testing.T
	ctx   context.Context
	shots int

	mu       sync.Mutex
	problems []string
}

func newBrowser(t *testing.T, width int64, scheme string) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.WSURLReadTimeout(time.Minute))
	if os.Geteuid() == 0 { // Chromium has no sandbox for root.
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	b := &browser{T: t, ctx: ctx}
	b.must(chromedp.Listen(ctx, b.note))
	b.must(chromedp.Do(ctx, chromedp.EmulateViewport(width, 800)))
	_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	b.must(err)
	return b
}

// note keeps what reaches the console, which a breach of the page's policy does too.
func (b *browser) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *log.EventEntryAdded:
		// A page's own status is checked as it loads.
		ownStatus := e.Entry.Source == log.EntrySourceNetwork && strings.Contains(e.Entry.URL, prefix)
		if !ownStatus && e.Entry.Level != log.EntryLevelVerbose {
			b.problems = append(b.problems, e.Entry.URL+": "+e.Entry.Text)
		}
	case *runtime.EventConsoleAPICalled, *runtime.EventExceptionThrown:
		b.problems = append(b.problems, fmt.Sprintf("a script ran: %+v", e))
	}
}

func (b *browser) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *browser) eval(script string) string {
	b.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
	b.must(err)
	return text
}

// flaws lists what is wrong with a page, one thing a line.
const flaws = `(() => {
	const root = document.documentElement, all = selector => [...document.querySelectorAll(selector)];
	const light = colour => {
		const [r, g, b] = colour.match(/[\d.]+/g).map(c => c / 255).map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const ground = e => (c => c == "rgba(0, 0, 0, 0)" && e.parentElement ? ground(e.parentElement) : c)(getComputedStyle(e).backgroundColor);
	const faint = e => (ratio => Math.max(ratio, 1 / ratio) < 4.5)(light(getComputedStyle(e).color) / light(ground(e)));
	const named = e => e.labels?.length || e.ariaLabel || e.matches("a, button") && e.textContent.trim();
	return [
		root.scrollWidth > root.clientWidth && "it scrolls sideways, to " + root.scrollWidth,
		all("h1").length != 1 && "it needs one h1",
		light(ground(document.body)) < 0.5 != matchMedia("(prefers-color-scheme: dark)").matches && "it ignores the colour scheme",
		...all("script, img, iframe, [onerror], [onfocus]").map(e => "text became markup: " + e.outerHTML),
		...all("a, button, select, textarea, input:not([type=hidden]), svg:not([aria-hidden])").filter(e => !named(e)).map(e => "no name: " + e.outerHTML),
		...all("body *").filter(e => [...e.childNodes].some(n => n.data?.trim()) && faint(e)).map(e => "too faint: " + e.outerHTML),
	].filter(Boolean).join("\n");
})()`

// load waits for the page that a step leads to, and inspects it.
func (b *browser) load(status int64, step chromedp.Action[chromedp.Void]) *browser {
	b.Helper()
	response, err := chromedp.RunResponse(b.ctx, step)
	b.must(err)
	// Autofocus waits for a frame.
	_, err = chromedp.Run(b.ctx, chromedp.Evaluate[chromedp.Void](`new Promise(requestAnimationFrame)`, chromedp.EvalAwaitPromise))
	b.must(err)
	if dir := os.Getenv("SEKALI_TEST_SCREENSHOTS"); dir != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.must(err)
		b.shots++
		b.must(os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%02d.png", strings.ReplaceAll(b.Name(), "/", "-"), b.shots)), png, 0o600))
	}
	found := b.eval(flaws)
	b.mu.Lock()
	found += strings.Join(b.problems, "\n")
	b.mu.Unlock()
	if response.Status != status || found != "" {
		b.Fatalf("%s: status %d, want %d\n%s\n%s", response.URL, response.Status, status, found, b.eval("document.body.innerText"))
	}
	return b
}

func (b *browser) open(status int64, url string) *browser {
	b.Helper()
	return b.load(status, chromedp.Navigate(url))
}

func (b *browser) enter(status int64) *browser {
	b.Helper()
	return b.load(status, chromedp.KeyEvent(kb.Enter))
}

func (b *browser) press(keys string) *browser {
	b.Helper()
	b.must(chromedp.Do(b.ctx, chromedp.KeyEvent(keys)))
	return b
}

func (b *browser) paste(text string) *browser {
	b.Helper()
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	b.must(err)
	return b
}

// tabTo presses Tab until the control whose name starts with name has the focus, and shows it.
func (b *browser) tabTo(name string) *browser {
	b.Helper()
	var passed []string
	for range 40 {
		b.press(kb.Tab)
		focused := b.eval(`(e => getComputedStyle(e).outlineStyle == "none" ? "(no ring)" :
			(e.ariaLabel || (e.labels?.[0] ?? e).textContent).trim())(document.activeElement)`)
		if strings.HasPrefix(focused, name) {
			return b
		}
		passed = append(passed, focused)
	}
	b.Fatalf("Tab does not reach %q, only %q", name, passed)
	return b
}

func (b *browser) says(texts ...string) {
	b.Helper()
	page := b.eval(`document.body.innerText + [...document.querySelectorAll("main :is(input, textarea)")].map(e => "\n" + e.value)`)
	for _, text := range texts {
		if !strings.Contains(page, text) {
			b.Fatalf("the page does not say %q:\n%s", text, page)
		}
	}
}
