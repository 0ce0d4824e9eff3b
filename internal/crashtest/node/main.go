//go:build linux

// Command node is one process of the crash test: a worker, a reconciler, a
// dispatcher or the providers. Its argument is a plan.Node as JSON, and it serves on descriptor 4.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sekali-go/sekali/internal/crashtest/plan"
)

func main() {
	var config plan.Node
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &config) != nil {
		log.Fatal("this program is started by the crash test; see docs/crashtest.md")
	}
	slog.SetLogLoggerLevel(slog.LevelError)
	go reportFailedWrites()
	if config.Role == plan.Provider {
		log.Fatal(serve(newTap(config.Load).routes()))
	}
	log.Fatal(runShop(config))
}

// reportFailedWrites tells of each write that the limit on file size refuses.
func reportFailedWrites() {
	failed := make(chan os.Signal, 1)
	signal.Notify(failed, syscall.SIGXFSZ)
	for range failed {
		fmt.Println(plan.WriteFailed)
	}
}

// fromCaller marks the context of a request, which background work does not have.
type fromCaller struct{}

func serve(handler http.Handler) error {
	listener, err := net.FileListener(os.NewFile(4, "listener"))
	if err != nil {
		return err
	}
	fmt.Println(plan.Ready)
	callers := func(net.Listener) context.Context { return context.WithValue(context.Background(), fromCaller{}, true) }
	return (&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, BaseContext: callers}).Serve(listener)
}
