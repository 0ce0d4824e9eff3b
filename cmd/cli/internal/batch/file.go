// Package batch performs the operations of a CSV or JSON Lines file. [Check] reads
// the whole file and sends nothing; a [Runner] then performs what was checked.
package batch

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"sync/atomic"
	"time"

	"github.com/sekali-go/sekali/cmd/cli/internal/sheet"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/config"
	"github.com/sekali-go/sekali/internal/view"
	"github.com/sekali-go/sekali/operation"
)

const (
	// lineSlack is what a line may have beyond its request.
	lineSlack = 64 << 10
	// maxLines bounds the memory that finding duplicate keys takes.
	maxLines = 20_000_000
	// maxProblems is how many bad lines end a check.
	maxProblems = 20
)

// Kind is the part of an [engine.Handle] that a file needs.
type Kind interface {
	Validate(operation.Key, json.RawMessage, ...engine.Option) (operation.Fingerprint, error)
	Do(context.Context, operation.Key, json.RawMessage, ...engine.Option) (engine.Result[json.RawMessage], error)
	Peek(context.Context, operation.Key, json.RawMessage, ...engine.Option) (engine.Result[json.RawMessage], error)
	Check(context.Context, operation.Key) (engine.Result[json.RawMessage], error)
	Get(context.Context, operation.Key) (engine.Result[json.RawMessage], error)
	Retention() time.Duration
}

// Input is a file to check.
type Input struct {
	io.Reader
	// Name is what errors call it.
	Name  string
	Kind  Kind
	Scope string
	// ID is the engine's.
	ID func(operation.Key) operation.ID
	// MaxPayloadBytes is the engine's limit on a request.
	MaxPayloadBytes int
	// Exclusive makes each line compete for its subject.
	Exclusive bool
	// Money and Columns are the kind's, and DecimalMark is as for [sheet.Number].
	Money       view.MoneyFields
	Columns     config.Columns
	DecimalMark string
	// Progress is set to each line as it is checked.
	Progress *atomic.Int64
}

// File is a private copy of the lines that passed the check, so that what is
// sent is what was checked, whatever becomes of the original.
type File struct {
	// Operations counts the distinct keys, and Duplicates the further lines with one of them.
	Operations, Duplicates int
	// Totals adds up the operations' amounts, and NoAmount counts those that have none.
	Totals   view.Totals
	NoAmount int
	// Shape shows how a CSV file's columns make a request, and TitleLines counts the
	// lines that were skipped above its header.
	Shape      json.RawMessage
	TitleLines int

	kind      Kind
	scope     string
	id        func(operation.Key) operation.ID
	maxLine   int
	exclusive bool
	money     view.MoneyFields
	// lines is the number of the last line that is an operation.
	lines  int32
	uses   firstUses
	sample keySample
	// spool has the original's line numbers, and a blank line for each duplicate.
	spool *os.File
}

// BadFileError says why a file is refused.
type BadFileError struct{ error }

// Check reads all of the input. A file with a bad line gets a [*BadFileError].
func Check(in Input) (*File, error) {
	spool, err := os.CreateTemp("", "sekali-run-*.jsonl")
	if err != nil {
		return nil, fmt.Errorf("making a private copy of %s (TMPDIR says where): %w", in.Name, err)
	}
	// Without a name, it is gone even after kill -9. Windows refuses, and Close tries again.
	_ = os.Remove(spool.Name())

	f := &File{
		kind: in.Kind, scope: in.Scope, id: in.ID, maxLine: in.MaxPayloadBytes + lineSlack, exclusive: in.Exclusive, money: in.Money,
		uses: firstUses{}, spool: spool,
	}
	if err := f.fill(in); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close deletes the copy.
func (f *File) Close() {
	_ = f.spool.Close()
	_ = os.Remove(f.spool.Name())
}

// firstUses holds, for each key, its first line and the request there. Both are
// cut hashes, so that a million keys take some 50 MB however long they are.
type firstUses map[[12]byte]firstUse

type firstUse struct {
	request [8]byte
	number  int32
}

func shortID(id operation.ID) [12]byte { return [12]byte(id[4:]) }

// numberOf returns the first line that has an operation, or zero if none has.
func (f *File) numberOf(id operation.ID) int32 { return f.uses[shortID(id)].number }

func (f *File) fill(in Input) error {
	var problems []error
	// refuse reports whether an error is the file's own fault.
	refuse := func(err error) bool {
		_, bad := errors.AsType[*sheet.Error](err)
		problems = append(problems, fmt.Errorf("%s: %w", in.Name, err))
		return bad
	}
	lines, err := f.source(in)
	if err != nil {
		lines = func(yield func(numbered, error) bool) { yield(numbered{}, err) }
	}
	out := bufio.NewWriter(f.spool)
	for l, err := range lines {
		if err == nil {
			err = f.add(l, out, in.MaxPayloadBytes)
		}
		if err != nil && !refuse(err) {
			return fmt.Errorf("reading %s: %w", in.Name, err)
		}
		if len(problems) == maxProblems || l.number > maxLines {
			problems = append(problems, fmt.Errorf("%s: the rest was not checked", in.Name))
			break
		}
		in.Progress.Store(int64(l.number))
	}
	if len(problems) > 0 {
		return &BadFileError{errors.Join(problems...)}
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("making a private copy of %s (TMPDIR says where): %w", in.Name, err)
	}
	return nil
}

// add checks a line, and copies it to out under its own number.
func (f *File) add(l numbered, out *bufio.Writer, maxPayloadBytes int) (err error) {
	var first bool
	switch {
	case l.number > maxLines:
		err = fmt.Errorf("a file may have %d lines; split it", maxLines)
	case len(l.text) >= f.maxLine:
		err = f.errLongLine(maxPayloadBytes)
	default:
		first, err = f.check(l.text, int32(l.number)) //nolint:gosec // maxLines bounds it.
	}
	if err != nil {
		return &sheet.Error{Line: l.number, Err: err}
	}
	if !first {
		f.Duplicates++
		return nil
	}
	for f.lines++; int(f.lines) < l.number; f.lines++ {
		_ = out.WriteByte('\n') // Flush reports its error.
	}
	f.Operations++
	_, _ = out.Write(bytes.Trim(l.text, " \t\r"))
	_ = out.WriteByte('\n')
	return nil
}

// check judges a line, and reports whether it is the first with its key.
func (f *File) check(text []byte, number int32) (first bool, err error) {
	l, err := parseLine(text)
	if err != nil {
		return false, err
	}
	fingerprint, err := f.kind.Validate(f.key(l), l.request, f.option(l))
	if err != nil {
		return false, err
	}
	key, request := shortID(f.id(f.key(l))), [8]byte(fingerprint[:])
	use, used := f.uses[key]
	if !used {
		f.uses[key] = firstUse{request, number}
		if f.Shape != nil {
			f.sample.add(l.key, number)
		}
		money := f.money.Of(l.request)
		if f.Totals.Add(money); money.Amount == "" {
			f.NoAmount++
		}
	} else if use.request != request {
		return false, fmt.Errorf("the key %q is also on line %d, with another request", l.key, use.number)
	}
	return !used, nil
}

func (f *File) key(l line) operation.Key { return operation.Key{Scope: f.scope, Name: l.key} }

func (f *File) option(l line) engine.Option {
	if f.exclusive {
		return engine.Exclusive(l.subject)
	}
	return engine.Subject(l.subject)
}

func (f *File) scanner(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, lineSlack), f.maxLine)
	return lines
}

// place is where a line is in the copy.
type place struct {
	offset       int64
	size, number int32
}

// places yields the place of each operation in order, and ends after an error.
func (f *File) places() iter.Seq2[place, error] {
	return func(yield func(place, error) bool) {
		lines := f.scanner(io.NewSectionReader(f.spool, 0, 1<<62))
		for at := (place{number: 1}); lines.Scan(); at.number++ {
			at.size = int32(len(lines.Bytes())) //nolint:gosec // The scanner bounds it.
			if at.size > 0 && !yield(at, nil) {
				return
			}
			at.offset += int64(at.size) + 1
		}
		if err := lines.Err(); err != nil {
			yield(place{}, errCopy(err))
		}
	}
}

func (f *File) read(at place) (line, error) {
	text := make([]byte, at.size)
	if _, err := f.spool.ReadAt(text, at.offset); err != nil {
		return line{}, errCopy(err)
	}
	return parseLine(text)
}

func errCopy(err error) error { return fmt.Errorf("reading the private copy of the file: %w", err) }
