package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// process is a running worker. The end of its context kills it.
type process struct {
	*os.Process
	// ended gives the worker's failure, or nil, once it is gone.
	ended <-chan error
}

func (d *demo) startWorker(ctx context.Context, args []string) (*process, error) {
	cmd := exec.CommandContext(ctx, d.workerCommand[0], slices.Concat(d.workerCommand[1:], args)...) //nolint:gosec // The program names itself.
	var stderr strings.Builder
	cmd.Stderr, cmd.WaitDelay = &stderr, 10*time.Second
	// Nothing is written to this pipe. Its end tells the worker that the demo has died.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start a worker: %w", err)
	}
	ended := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		if err != nil {
			err = fmt.Errorf("the worker failed: %w: %s", err, strings.TrimSpace(stderr.String()))
		}
		ended <- err
	}()
	return &process{cmd.Process, ended}, nil
}

// runWorker runs a worker to the end of the list.
func (d *demo) runWorker(ctx context.Context, args []string) error {
	worker, err := d.startWorker(ctx, args)
	if err != nil {
		return err
	}
	return <-worker.ended
}

// killWorker runs a worker until the provider has charged fatalOrder, and kills it.
// The provider withholds its answer until the process is gone.
func (d *demo) killWorker(ctx context.Context, p *provider, args []string) (pid int, err error) {
	worker, err := d.startWorker(ctx, args)
	if err != nil {
		return 0, err
	}
	select {
	case err := <-worker.ended:
		return 0, errors.Join(fmt.Errorf("the worker ended before %s was charged", fatalOrder.ID), err)
	case <-p.charged:
	}
	err = worker.Kill()
	<-worker.ended //nolint:errcheck // It says that the worker was killed.
	p.release()
	if err != nil {
		return 0, fmt.Errorf("kill the worker: %w", err)
	}
	return worker.Pid, nil
}
