package batch

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sekali-go/sekali/internal/view"
)

// span is where a row is in a draft.
type span struct {
	offset int64
	size   int
}

// draft is a results file that takes its place only once it is whole and durable.
type draft struct {
	// Windows renames an open file only if it was opened through a Root.
	dir        *os.Root
	name, temp string
	file       *os.File
	buffer     *bufio.Writer
	size       int64
}

func newDraft(path string, mode fs.FileMode) (_ *draft, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	d := &draft{name: filepath.Base(path), temp: ".sekali-" + rand.Text()}
	if d.dir, err = os.OpenRoot(filepath.Dir(path)); err != nil {
		return nil, withoutPath(err)
	}
	if d.file, err = d.dir.OpenFile(d.temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return nil, errors.Join(withoutPath(err), d.dir.Close())
	}
	d.buffer = bufio.NewWriter(d.file)
	d.add(view.CSVRow(header...))
	return d, nil
}

// withoutPath drops the name of a temporary file from an error.
func withoutPath(err error) error { return cmp.Or(errors.Unwrap(err), err) }

func (d *draft) add(text []byte) span {
	added := span{d.size, len(text)}
	_, _ = d.buffer.Write(text) // Flush reports its error.
	d.size += int64(len(text))
	return added
}

func (d *draft) bytes(s span) ([]byte, error) {
	text := make([]byte, s.size)
	_, err := d.file.ReadAt(text, s.offset)
	return text, err
}

func (d *draft) row(s span) (row, error) {
	in := csv.NewReader(io.NewSectionReader(d.file, s.offset, int64(s.size)))
	in.FieldsPerRecord = len(header)
	cells, err := in.Read()
	if err != nil {
		return row{}, err
	}
	return decodeRow(cells)
}

func (d *draft) publish() error {
	if err := cmp.Or(d.buffer.Flush(), d.file.Sync()); err != nil {
		return withoutPath(err)
	}
	if err := d.dir.Rename(d.temp, d.name); err != nil {
		return withoutPath(err)
	}
	if dir, err := d.dir.Open("."); err == nil {
		_ = dir.Sync() // Not every system can sync a directory.
		_ = dir.Close()
	}
	return nil
}

// close deletes a draft that was not published.
func (d *draft) close() {
	_ = d.file.Close()
	_ = d.dir.Remove(d.temp)
	_ = d.dir.Close()
}
