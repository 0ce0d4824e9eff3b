package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is standard error during long work. On a terminal it keeps a bar below
// whatever is written to it. Elsewhere it logs a line now and then.
type progress struct {
	out io.Writer
	log *slog.Logger

	mu  sync.Mutex
	bar *progressbar.ProgressBar // Nil while there is none.
}

func (p *program) newProgress() *progress {
	screen := &progress{out: p.stderr}
	screen.log = slog.New(p.plainHandler(screen))
	return screen
}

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

// unknownTotal is for work whose end cannot be told.
const unknownTotal = -1

const (
	drawEvery = 100 * time.Millisecond
	// Without a terminal, only work of at least minLogged steps is logged.
	logEvery  = 5 * time.Second
	minLogged = 10_000
)

// count is show for work that only counts up.
func (p *progress) count(what string, total int, done *atomic.Int64) (hide func()) {
	return p.show(what, total, func() (int, int) { return int(done.Load()), 0 })
}

// show tells how far the work has come, until hide is called.
func (p *progress) show(what string, total int, counts func() (done, unsettled int)) (hide func()) {
	if total == 0 {
		return func() {}
	}
	every := logEvery
	if p.isTerminal() {
		p.mu.Lock()
		defer p.mu.Unlock()
		every, p.bar = drawEvery, progressbar.NewOptions(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(20),
			progressbar.OptionShowCount(), progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetSpinnerChangeInterval(0))
	}

	hidden := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for tick := time.Tick(every); ; {
			select {
			case <-tick:
				p.draw(what, total, counts)
			case <-hidden:
				return
			}
		}
	})
	return func() {
		close(hidden)
		drawing.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.erase()
		p.bar = nil
	}
}

func (p *progress) draw(what string, total int, counts func() (done, unsettled int)) {
	done, unsettled := counts()
	if unsettled > 0 {
		what += fmt.Sprint(", ", unsettled, " not settled")
	}
	switch {
	case p.isTerminal():
		p.mu.Lock()
		defer p.mu.Unlock()
		_ = p.bar.Set(done)
		p.bar.Describe(what)
	case total >= minLogged:
		p.log.Info(fmt.Sprint(done, " of ", total, " ", what))
	case done >= minLogged:
		p.log.Info(fmt.Sprint(done, " ", what))
	}
}
