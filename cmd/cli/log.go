package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// logger returns a log that keeps every event.
func (p *program) logger(out io.Writer) *slog.Logger {
	if p.json {
		return slog.New(slog.NewJSONHandler(safeJSONWriter{out}, nil))
	}
	return slog.New(slog.NewTextHandler(out, nil))
}

// serviceLogger is logger for a command that runs unattended. What a webhook or a
// user's hook logs by default then has the same form.
func (p *program) serviceLogger() *slog.Logger {
	log := p.logger(p.stderr)
	if p.ownsProcess {
		slog.SetDefault(log)
	}
	return log
}

// safeJSONWriter takes whole lines of JSON, as a log writes them.
type safeJSONWriter struct{ out io.Writer }

func (w safeJSONWriter) Write(line []byte) (int, error) {
	_, err := w.out.Write(safeJSON(line))
	return len(line), err
}

// maxRepeats is how often a brief log passes one message on.
const maxRepeats = 3

// briefLogger returns a log for a person who is waiting for a summary. Unless
// they ask for all, it drops what is below level and what repeats.
func (p *program) briefLogger(out io.Writer, level slog.Level) *slog.Logger {
	if p.verbose {
		return p.logger(out)
	}
	return slog.New(&briefHandler{Handler: p.plainHandler(out), level: level, seen: map[string]int{}})
}

func (p *program) plainHandler(out io.Writer) slog.Handler {
	if p.json {
		return p.logger(out).Handler()
	}
	return plainHandler{p.logger(out).Handler(), out}
}

// plainHandler writes a record as the command writes its errors.
type plainHandler struct {
	slog.Handler
	out io.Writer
}

func (h plainHandler) Handle(_ context.Context, record slog.Record) error {
	var attrs []string
	for attr := range record.Attrs {
		text := attr.Value.String()
		if attr.Value.Kind() == slog.KindTime {
			text = attr.Value.Time().UTC().Format(time.RFC3339)
		}
		attrs = append(attrs, attr.Key+": "+text)
	}
	line := record.Message
	if attrs != nil {
		line += " (" + strings.Join(attrs, ", ") + ")"
	}
	_, err := fmt.Fprintln(h.out, "sekali:", safe(line))
	return err
}

type briefHandler struct {
	slog.Handler
	level slog.Level

	mu   sync.Mutex
	seen map[string]int
}

func (h *briefHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h *briefHandler) Handle(ctx context.Context, record slog.Record) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.seen[record.Message]++
	switch seen := h.seen[record.Message]; {
	case seen > maxRepeats:
		return nil
	case seen == maxRepeats:
		record = record.Clone()
		record.Add("note", "--verbose shows any more of these")
	}
	return h.Handler.Handle(ctx, record)
}
