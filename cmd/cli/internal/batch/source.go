package batch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"strings"

	"github.com/sekali-go/sekali/cmd/cli/internal/sheet"
)

// numbered is a line of JSON Lines, with its line in the input.
type numbered struct {
	number int
	text   []byte
}

// source yields the lines of the input that are not blank. A [*sheet.Error] is a fault
// of the file, and may be followed by more lines.
func (f *File) source(in Input) (iter.Seq2[numbered, error], error) {
	text := sheet.Decode(in)
	if !isCSV(in.Name, text) {
		return f.jsonLines(text, in.MaxPayloadBytes), nil
	}
	t, err := openTable(text, in, f.maxLine)
	if err != nil {
		return nil, err
	}
	f.Shape, f.TitleLines = t.shape(), len(t.Above)
	return t.lines(), nil
}

// isCSV goes by a file's name, and else by how it starts.
func isCSV(name string, text *bufio.Reader) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".csv", ".tsv":
		return true
	case ".jsonl", ".ndjson", ".json":
		return false
	}
	start, _ := text.Peek(text.Size()) // A later read gets its error too.
	start = bytes.TrimSpace(start)
	return len(start) > 0 && start[0] != '{' && start[0] != '['
}

func (f *File) jsonLines(text *bufio.Reader, maxPayloadBytes int) iter.Seq2[numbered, error] {
	return func(yield func(numbered, error) bool) {
		lines, number := f.scanner(text), 0
		for lines.Scan() {
			if number++; len(bytes.Trim(lines.Bytes(), " \t\r")) > 0 && !yield(numbered{number, lines.Bytes()}, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(numbered{}, &sheet.Error{Line: number + 1, Err: f.errLongLine(maxPayloadBytes)})
		} else if err != nil {
			yield(numbered{}, err)
		}
	}
}

func (f *File) errLongLine(maxPayloadBytes int) error {
	return fmt.Errorf("the line is over %d bytes long, and a request's limit is %d", f.maxLine, maxPayloadBytes)
}
