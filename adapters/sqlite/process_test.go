package sqlite_test

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/sqlite"
	"github.com/sekali-go/sekali/adapters/storetest"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

const (
	roleVariable = "SEKALI_TEST_ROLE"
	pathVariable = "SEKALI_TEST_FILE"
)

// patient lets every writer have its turn on a slow machine.
var patient = sqlite.Config{Timeout: 2 * time.Minute}

// roles are what the test binary does when it is started as another process.
var roles = map[string]func(context.Context, *sqlite.Store) error{
	"count": count,
	"hold": func(ctx context.Context, store *sqlite.Store) error {
		return errors.Join(insert(ctx, store, "acknowledged"), store.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
			if err := insertIn(ctx, tx, store, "uncommitted"); err != nil {
				return err
			}
			fmt.Println("holding")
			_, err := io.Copy(io.Discard, os.Stdin)
			return err
		}))
	},
}

func TestMain(m *testing.M) {
	role := roles[os.Getenv(roleVariable)]
	if role == nil {
		os.Exit(m.Run())
	}
	fmt.Println("ready")
	_, _ = fmt.Scanln()
	store, err := sqlite.Open(context.Background(), os.Getenv(pathVariable), patient)
	if err == nil {
		err = errors.Join(role(context.Background(), store), store.Close())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type process struct {
	*exec.Cmd
	in     io.Writer
	out    *bufio.Scanner
	stderr bytes.Buffer
}

// start returns a process that opens the file when it is given a line.
func start(t *testing.T, role, path string) *process {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	p := &process{Cmd: exec.CommandContext(t.Context(), self)}
	p.Env, p.Stderr = append(os.Environ(), roleVariable+"="+role, pathVariable+"="+path, "GORACE=atexit_sleep_ms=0"), &p.stderr
	p.in, err = p.StdinPipe()
	must(t, err)
	out, err := p.StdoutPipe()
	must(t, err)
	p.out = bufio.NewScanner(out)
	must(t, p.Start())
	p.await(t, "ready")
	return p
}

func (p *process) await(t *testing.T, line string) {
	t.Helper()
	if !p.out.Scan() || p.out.Text() != line {
		t.Fatalf("the process did not say %q: %v: %s", line, p.Wait(), &p.stderr)
	}
}

const counters, rounds = 20, 2

// count has many goroutines each add records, and raise a shared one's version in
// a transaction that reads before it writes.
func count(ctx context.Context, store *sqlite.Store) error {
	if err := insert(ctx, store, "shared"); err != nil {
		return err
	}
	raise := func(ctx context.Context, tx *sql.Tx) error {
		return sqlite.Tx(tx).Savepoint(ctx, store, func(rows engine.Rows) error {
			records, _, err := rows.Get(ctx, []operation.ID{storetest.Record(store, "shared").ID})
			if err == nil {
				_, _, err = rows.Write(ctx, []engine.Write{update(records[0])})
			}
			return err
		})
	}
	var group sync.WaitGroup
	errs := make([]error, counters)
	for i := range counters {
		group.Go(func() {
			for round := range rounds {
				errs[i] = errors.Join(errs[i], insert(ctx, store, fmt.Sprint(os.Getpid(), i, round)), store.Transact(ctx, raise))
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func TestProcessesCreateOneFileAtOnceAndTakeTurnsToWrite(t *testing.T) {
	path := newPath(t)
	others := []*process{start(t, "count", path), start(t, "count", path), start(t, "count", path)}
	for _, p := range others {
		fmt.Fprintln(p.in)
	}
	store := open(t, path, patient)
	must(t, count(t.Context(), store))
	for _, p := range others {
		if err := p.Wait(); err != nil {
			t.Errorf("%v: %s", err, &p.stderr)
		}
	}
	want := (len(others) + 1) * counters * rounds
	added, raised := value[int](t, store.DB(), "SELECT count(*) FROM sekali_operations")-1, get(t, store, "shared").Version-1
	if added != want || raised != int64(want) {
		t.Errorf("%d records were added and %d versions raised, want %d of each", added, raised, want)
	}
}

func TestKilledProcessKeepsItsCommitsAndFreesTheLock(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	p := start(t, "hold", path)
	fmt.Fprintln(p.in)
	p.await(t, "holding")
	// Neither opening nor reading needs the write lock.
	store := open(t, path, patient)
	get(t, store, "acknowledged")
	waiting := make(chan error)
	go func() { waiting <- insert(t.Context(), store, "waited") }()
	must(t, p.Process.Kill())
	_ = p.Wait()
	must(t, <-waiting)
	if get(t, store, "acknowledged") == nil || get(t, store, "uncommitted") != nil || get(t, store, "waited") == nil {
		t.Error("the file does not hold exactly the acknowledged writes")
	}
}
