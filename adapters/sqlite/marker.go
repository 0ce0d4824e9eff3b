package sqlite

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/sekali-go/sekali/adapters/internal/recovery"
	"github.com/sekali-go/sekali/operation"
)

// markerSuffix names the marker after its database.
const markerSuffix = "-marker"

// marker is a small file beside the database, which a backup of the database leaves
// out. It holds a header, and then the receipts of the latest commits of any process.
// A database that lacks one of those, or is found beside another marker, was restored.
//
// A receipt is written after its commit and is not flushed. A crash can therefore leave
// the marker behind the database, and never ahead of it.
type marker struct {
	path string

	mu   sync.RWMutex
	file *os.File
}

// header is the marker's first entry. The database stores its Token too.
type header struct {
	Installation operation.Installation
	Token        [16]byte
}

// An entry is a header or a receipt, and a checksum that shows a torn one.
const (
	entryData = 40
	entrySize = entryData + crc32.Size
)

func writeEntry(file io.WriterAt, index int, value any) error {
	entry := make([]byte, entryData, entrySize)
	_, _ = binary.Encode(entry, binary.BigEndian, value) // Both types fit.
	_, err := file.WriteAt(binary.BigEndian.AppendUint32(entry, crc32.ChecksumIEEE(entry)), int64(index*entrySize))
	return err
}

// readEntry returns the zero value for an entry that is missing or torn.
func readEntry[T any](file io.ReaderAt, index int) (value T) {
	var entry [entrySize]byte
	_, err := file.ReadAt(entry[:], int64(index*entrySize))
	if err == nil && crc32.ChecksumIEEE(entry[:entryData]) == binary.BigEndian.Uint32(entry[entryData:]) {
		_, _ = binary.Decode(entry[:], binary.BigEndian, &value) // Both types fit.
	}
	return value
}

// pin returns the installation that the marker was made for, if there is a marker.
func (m *marker) pin() (operation.Installation, error) {
	file, err := os.Open(m.path)
	if errors.Is(err, fs.ErrNotExist) {
		return operation.Installation{}, nil
	} else if err != nil {
		return operation.Installation{}, err
	}
	defer file.Close()
	return readEntry[header](file, 0).Installation, nil
}

// open opens or creates the file, unless the one that is open is still at its path.
func (m *marker) open(database fs.FileInfo) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.file != nil {
		if open, err := m.file.Stat(); err == nil && isAt(m.path, open) == nil {
			return nil
		}
	}
	file, err := os.OpenFile(m.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	shareAccess(file, database)
	_ = m.file.Close()
	m.file = file
	return nil
}

func (m *marker) header() header {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return readEntry[header](m.file, 0)
}

// claim starts the marker anew if it is not the installation's. The caller holds the
// database's write lock, so that all processes agree on one token.
func (m *marker) claim(installation operation.Installation) error {
	if m.header().Installation == installation {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	h := header{Installation: installation}
	_, _ = rand.Read(h.Token[:]) // It never fails.
	return errors.Join(m.file.Truncate(0), writeEntry(m.file, 0, h), m.file.Sync())
}

// replant writes the header again if the marker has been deleted. A process that has
// lost its database is likely to be restarted, and the next one must find the pin.
func (m *marker) replant(database fs.FileInfo) {
	h := m.header()
	if h.Installation == (operation.Installation{}) {
		return
	}
	file, err := os.OpenFile(m.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return // It is still there, or its directory is gone.
	}
	shareAccess(file, database)
	_ = errors.Join(writeEntry(file, 0, h), file.Sync(), file.Close())
}

// born returns when the file was created, where the system says so. A copy differs in it.
func (m *marker) born() string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return birthTime(m.file)
}

// keep stores a commit's receipts. If that fails, the marker is only behind.
func (m *marker) keep(receipts recovery.Receipts) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for slot, r := range receipts {
		if r != (recovery.Receipt{}) {
			_ = writeEntry(m.file, 1+slot, r)
		}
	}
}

// Receipts implements [recovery.Database].
func (m *marker) Receipts() (receipts recovery.Receipts) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for slot := range receipts {
		receipts[slot] = readEntry[recovery.Receipt](m.file, 1+slot)
	}
	return receipts
}

// DropReceipts implements [recovery.Database].
func (m *marker) DropReceipts() {
	m.mu.RLock()
	defer m.mu.RUnlock()
	_ = m.file.Truncate(entrySize) // If it fails, the same loss is found again.
}

func (m *marker) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = m.file.Close() // Nothing in it is owed to a caller.
}
