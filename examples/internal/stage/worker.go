package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
)

const workerVariable = "SEKALI_EXAMPLE_WORKER"

// ErrKilled means that a worker was ended by a signal.
var ErrKilled = errors.New("the worker was killed")

// RunWorker runs this program again as a worker, and waits for it to end. A
// value on kill, which may be nil, sends it SIGKILL.
func RunWorker(ctx context.Context, task any, kill <-chan struct{}) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(task)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self) //nolint:gosec // The program runs itself.
	cmd.Env = append(os.Environ(), workerVariable+"="+string(encoded))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// Nothing is written to this pipe. Its end tells the worker that its parent has died.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err = <-ended:
	case <-kill:
		err = errors.Join(cmd.Process.Kill(), <-ended)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
		return nil
	case cmd.ProcessState.ExitCode() == killedCode():
		return ErrKilled
	}
	return fmt.Errorf("the worker failed: %w", err)
}

// killedCode is the exit code of a process that was killed.
func killedCode() int {
	if runtime.GOOS == "windows" {
		return 1
	}
	return -1
}

// BeWorker does the task and exits, if [RunWorker] started this process.
// Otherwise it returns at once. Call it first in main and in TestMain.
func BeWorker[Task any](work func(context.Context, Task) error) {
	encoded, ok := os.LookupEnv(workerVariable)
	if !ok {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(2)
	}()
	var task Task
	err := json.Unmarshal([]byte(encoded), &task)
	if err == nil {
		err = work(context.Background(), task)
	}
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	os.Exit(0)
}

// Die sends SIGKILL to this process, so that nothing more of it runs.
func Die() {
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	if err != nil {
		panic(err)
	}
	select {}
}
