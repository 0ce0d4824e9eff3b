//go:build linux

package crashtest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/plan"
	"github.com/sekali-go/sekali/internal/crashtest/scratch"
)

// waitLimit bounds each wait for something that has to happen. It is long, so that
// a busy machine is not mistaken for a fault.
const waitLimit = 3 * time.Minute

// process is a child that can be started again and again.
type process struct {
	t      testing.TB
	dir    *scratch.Dir
	binary string
	config plan.Node
	// listener stays open here, so no other program can get its port between two starts.
	listener *os.File
	url      string

	// busy is held by the fault that is at work on it, and guards the next three.
	busy   sync.Mutex
	cmd    *exec.Cmd
	ready  chan struct{}
	ended  chan struct{}
	paused atomic.Bool

	lastLine     atomic.Value
	failedWrites atomic.Int64
	// open has the payments whose requests it has not answered, by request.
	open sync.Map
}

func newProcess(t testing.TB, dir *scratch.Dir, binary string, config plan.Node) *process {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	p := &process{t: t, dir: dir, binary: binary, config: config, url: "http://" + listener.Addr().String()}
	p.listener, err = listener.File()
	must(t, err)
	t.Cleanup(func() {
		p.kill()
		_ = p.listener.Close()
	})
	must(t, p.start())
	return p
}

func (p *process) start() error {
	config, err := json.Marshal(p.config)
	if err != nil {
		return err
	}
	cmd := p.dir.Command(syscall.SIGKILL, p.binary, string(config))
	cmd.ExtraFiles = append(cmd.ExtraFiles, p.listener)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	ready, ended := make(chan struct{}), make(chan struct{})
	p.cmd, p.ready, p.ended = cmd, ready, ended
	go func() {
		defer close(ended)
		var last []string
		for lines := bufio.NewScanner(output); lines.Scan(); {
			switch line := lines.Text(); {
			case line == plan.Ready:
				close(ready)
			case line == plan.WriteFailed:
				p.failedWrites.Add(1)
			case strings.Contains(line, "panic"):
				p.t.Errorf("a %s says: %s", p.config.Role, line)
			default:
				last = append(last[max(0, len(last)-40):], line)
				p.lastLine.Store(line)
			}
		}
		err := cmd.Wait()
		if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
			p.t.Errorf("a %s ended by itself: %v\n%s", p.config.Role, err, strings.Join(last, "\n"))
		}
	}()
	return nil
}

func (p *process) awaitReady() error {
	select {
	case <-p.ready:
		return nil
	case <-p.ended:
		return errors.New("a " + p.config.Role + " ended while it started")
	case <-time.After(waitLimit):
		return fmt.Errorf("a %s did not start: %v", p.config.Role, p.lastLine.Load())
	}
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // If it has ended, that has been reported.
		<-p.ended
	}
}

// stopped asks the kernel whether the process stands still.
func (p *process) stopped() bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	return bytes.Contains(stat, []byte(") T "))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
