package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	driver "modernc.org/sqlite"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/recoverytest"
	"github.com/sekali-go/sekali/operation"
)

var wantRecovery, wantWrongDatabase = recoverytest.Want, recoverytest.WantWrongDatabase

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	data, err := os.ReadFile(from)
	must(t, err)
	must(t, os.WriteFile(to, data, 0o600))
}

// backedUp returns a store that has written "kept", then a backup, and then "lost".
func backedUp(t *testing.T, path string) (store *sqlite.Store, backup string, survivor *operation.Record) {
	t.Helper()
	store, backup = open(t, path, sqlite.Config{}), newPath(t)
	must(t, insert(t.Context(), store, "kept"))
	_, err := store.DB().ExecContext(t.Context(), "VACUUM INTO ?", backup)
	must(t, err)
	must(t, store.SetRecovery(t.Context(), 0)) // It stands in for the check that comes each second.
	must(t, insert(t.Context(), store, "lost"))
	wantRecovery(t, store, "")
	return store, backup, get(t, store, "kept")
}

func TestRestoreStartsRecoveryAtTheNextOpen(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	store, backup, survivor := backedUp(t, path)
	must(t, store.Close())
	must(t, open(t, path, sqlite.Config{}).Close())
	copyFile(t, backup, path)

	for source, cause := range map[string]operation.RecoveryCause{path: operation.RecoveryLostWrite, backup: operation.RecoveryRestored} {
		store := open(t, source, sqlite.Config{})
		r := wantRecovery(t, store, cause)
		if !r.Survived.Equal(survivor.CreatedAt) || r.Until.Sub(r.Since) != engine.DefaultRecovery {
			t.Errorf("the recovery is %+v, and the newest record is from %v", r, survivor.CreatedAt)
		}
		must(t, store.SetRecovery(t.Context(), 0))
		if again := open(t, source, sqlite.Config{}).Recovery(); again.Active || !again.Since.Equal(r.Since) {
			t.Errorf("after its end, a new process finds %+v", again)
		}
	}
}

func TestShortLivedRecordHidesNoLoss(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	store, backup, _ := backedUp(t, path)
	brief := storetest.Record(store, "brief")
	brief.Retention = time.Minute
	_, _, err := store.Write(t.Context(), []engine.Write{{New: brief}})
	must(t, errors.Join(err, store.Close()))
	copyFile(t, backup, path)
	wantRecovery(t, open(t, path, sqlite.Config{ClockOffset: func() time.Duration { return 2 * time.Minute }}), operation.RecoveryLostWrite)
}

// This is what the sqlite3 program's .restore does.
func TestRestoreThroughTheBackupAPIIsKnownWhenAWriteReturns(t *testing.T) {
	t.Parallel()
	store, backup, survivor := backedUp(t, newPath(t))
	conn, err := store.DB().Conn(t.Context())
	must(t, err)
	defer conn.Close()
	must(t, conn.Raw(func(raw any) error {
		restorer, _ := raw.(interface {
			NewRestore(string) (*driver.Backup, error)
		})
		restore, err := restorer.NewRestore(backup)
		must(t, err)
		_, err = restore.Step(-1)
		return errors.Join(err, restore.Finish())
	}))
	must(t, insert(t.Context(), store, "lost"))
	if r := wantRecovery(t, store, operation.RecoveryLostWrite); !r.Survived.Equal(survivor.CreatedAt) {
		t.Errorf("the recovery is %+v, and the newest survivor is from %v", r, survivor.CreatedAt)
	}
}

func TestRestartsAndAMarkerThatIsBehindStartNoRecovery(t *testing.T) {
	t.Parallel()
	path, earlier := newPath(t), newPath(t)
	store, _, _ := backedUp(t, path)
	copyFile(t, path+"-marker", earlier)
	must(t, insert(t.Context(), store, "later"))
	execute(t, store.DB(), "CREATE TABLE orders (n); VACUUM")
	must(t, insert(t.Context(), store, "after a vacuum"))
	wantRecovery(t, store, "")
	must(t, store.Close())

	// A power cut can lose or tear the marker's last writes.
	copyFile(t, earlier, path+"-marker")
	store = open(t, path, sqlite.Config{})
	wantRecovery(t, store, "")
	must(t, store.Close())
	data, err := os.ReadFile(earlier)
	must(t, err)
	data[len(data)-25]++
	must(t, os.WriteFile(path+"-marker", data, 0o600))
	wantRecovery(t, open(t, path, sqlite.Config{}), "")
}

func TestFileThatIsDeletedOrReplacedStopsTheStore(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be removed here")
	}
	for name, change := range map[string]func(path, backup string) error{
		"deleted":     func(path, _ string) error { return os.RemoveAll(filepath.Dir(path)) },
		"replaced":    func(path, backup string) error { return os.Rename(backup, path) },
		"log deleted": func(path, _ string) error { return os.Remove(path + "-wal") },
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			store, backup, _ := backedUp(t, path)
			must(t, change(path, backup))
			err := insert(t.Context(), store, "new")
			if wantWrongDatabase(t, err, "deleted or replaced", "start again"); !errors.Is(err, engine.ErrNotWritten) {
				t.Errorf("the write gave %v", err)
			}
			_, _, err = store.Get(t.Context(), []operation.ID{{}}) // As the health check does.
			wantWrongDatabase(t, err, "deleted or replaced")
			wantWrongDatabase(t, store.Transact(t.Context(), func(context.Context, *sql.Tx) error { return nil }), "deleted or replaced")
		})
	}
}

func TestAStoreThatLosesAllItsFilesLeavesThePin(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be removed here")
	}
	for _, notice := range []func(*sqlite.Store){
		func(s *sqlite.Store) { wantWrongDatabase(t, insert(t.Context(), s, "new"), "deleted or replaced") },
		func(s *sqlite.Store) { _ = s.Close() },
	} {
		path := newPath(t)
		store, _, _ := backedUp(t, path)
		for _, suffix := range []string{"-marker", "-shm", "-wal", ""} {
			must(t, os.Remove(path+suffix))
		}
		notice(store)
		wantWrongDatabase(t, refused(t, path, sqlite.Config{}), store.Installation().String(), "sekali recover")
	}
}

func TestABackupThatTookTheMarkerAlongStartsRecovery(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	store, _, _ := backedUp(t, path)
	var state string
	must(t, store.DB().QueryRowContext(t.Context(), "SELECT recovery FROM sekali_schema").Scan(&state))
	if !strings.Contains(state, "marker_born") {
		t.Skip("this system does not say when a file was created")
	}
	must(t, store.Close())
	backup := newPath(t)
	must(t, os.CopyFS(filepath.Dir(backup), os.DirFS(filepath.Dir(path))))
	wantRecovery(t, open(t, backup, sqlite.Config{}), operation.RecoveryRestored)
	wantRecovery(t, open(t, path, sqlite.Config{}), "")
}

func TestMarkerThatOutlivesItsDatabaseIsAPin(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	store, _, _ := backedUp(t, path)
	pin := store.Installation()
	must(t, errors.Join(store.Close(), os.Remove(path)))
	wantWrongDatabase(t, refused(t, path, sqlite.Config{}), pin.String(), "sekali recover", "sekali.db-marker")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the refusal left a file: %v", err)
	}

	stranger, _, _ := backedUp(t, newPath(t))
	_, err := stranger.DB().ExecContext(t.Context(), "VACUUM INTO ?", path)
	must(t, err)
	wantWrongDatabase(t, refused(t, path, sqlite.Config{Adopt: true}), pin.String(), stranger.Installation().String())
	must(t, os.Remove(path))

	store = open(t, path, sqlite.Config{Adopt: true})
	if r := store.Recovery(); store.Installation() != pin || !r.Active || r.Cause != operation.RecoveryAdopted || !r.Until.IsZero() || !r.Survived.IsZero() {
		t.Errorf("the installation is %v, and the recovery %+v", store.Installation(), r)
	}

	must(t, errors.Join(store.Close(), os.Remove(path), os.Remove(path+"-marker")))
	wantWrongDatabase(t, refused(t, path, sqlite.Config{Installation: pin}), pin.String(), "has none")
	wantRecovery(t, open(t, path, sqlite.Config{}), "")
}
