package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/sekali-go/sekali/cmd/cli/internal/batch"
)

// progress is standard error during a run. On a terminal it keeps a bar below
// whatever is written to it.
type progress struct {
	out io.Writer

	mu  sync.Mutex
	bar *progressbar.ProgressBar // Nil while there is none.
}

func newProgress(out io.Writer) *progress { return &progress{out: out} }

func (p *progress) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	return p.out.Write(text)
}

func (p *progress) erase() {
	if p.bar != nil {
		fmt.Fprint(p.out, "\r\x1b[2K") // The bar's own Clear would leave an echoed ^C behind.
	}
}

func (p *progress) isTerminal() bool {
	file, ok := p.out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// show draws the bar of settled lines until hide is called.
func (p *progress) show(counts func() batch.Counts) (hide func()) {
	total := counts().Operations
	if !p.isTerminal() || total == 0 {
		return func() {}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(20),
		progressbar.OptionShowCount(), progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish())

	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-tick:
				p.draw(counts())
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.erase()
		p.bar = nil
	}
}

func (p *progress) draw(c batch.Counts) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var note string
	if c.Unsettled > 0 {
		note = fmt.Sprint(c.Unsettled, " not settled")
	}
	_ = p.bar.Set(c.Settled())
	p.bar.Describe(note)
}
