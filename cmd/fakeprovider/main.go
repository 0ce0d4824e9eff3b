// Fakeprovider runs a fake payment provider on this machine, to try sekali
// against. It prints its URL on the first line, and its ledger's totals when it
// is stopped.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/sekali-go/sekali/adapters/rest/restfake"
)

const usage = `Usage: fakeprovider [flags]

A fake payment provider. It keeps its ledger in memory. Without --deduplicate it
charges every request that arrives, a repeated one too.

  POST /charges                       charge; Idempotency-Key is the reference
  GET  /charges/{reference}           look a charge up
  GET  /charges/by-id/{id}            look a charge up by its own id
  POST /charges/{reference}/complete  pay a pending charge
  POST /charges/{reference}/reverse   return a paid charge's money
  GET  /statement.csv                 every charge, for "sekali audit"
  GET  /ledger                        totals, with sent_twice and charged_twice

Put "simulate": "declined", "pending" or "rejected" in a request to get that answer.

Flags:
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	addr, cfg, err := parse(args, stdout)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "fakeprovider: %v; see --help\n", err)
		return 2
	}
	if err := serve(ctx, addr, restfake.New(cfg), stdout); err != nil {
		fmt.Fprintln(stderr, "fakeprovider:", err)
		return 1
	}
	return 0
}

func parse(args []string, help io.Writer) (addr netip.AddrPort, cfg restfake.Config, err error) {
	flags := flag.NewFlagSet("fakeprovider", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	listen := flags.String("addr", "127.0.0.1:8090", "loopback `address` to listen on; port 0 picks a free one")
	lost := flags.Float64("lost", 0.05, "`share` of calls, from 0 to 1, that are charged but never answered")
	flags.Uint64Var(&cfg.Seed, "seed", 1, "decides which answers are lost")
	flags.DurationVar(&cfg.Lag, "lag", 0, "how long lookups miss a new charge, such as 2s")
	flags.DurationVar(&cfg.Latency, "latency", 0, "delay before each answer, such as 50ms")
	flags.BoolVar(&cfg.Deduplicate, "deduplicate", false, "answer a repeated reference with its first charge")
	flags.DurationVar(&cfg.ForgetAfter, "forget-after", 0, "how long --deduplicate remembers a reference, such as 24h; without it, for ever")
	flags.BoolVar(&cfg.NoLookup, "no-lookup", false, "offer no lookup by reference")
	flags.StringVar(&cfg.Token, "token", "", "bearer token to require; without it, any or none will do")

	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(help, usage)
		flags.SetOutput(help)
		flags.PrintDefaults()
		return addr, cfg, err
	case err != nil:
		return addr, cfg, err
	case flags.NArg() > 0:
		return addr, cfg, errors.New("it takes flags only")
	case !(*lost >= 0 && *lost <= 1):
		return addr, cfg, errors.New("--lost must be from 0 to 1, such as 0.05")
	case cfg.Lag < 0 || cfg.Latency < 0 || cfg.ForgetAfter < 0:
		return addr, cfg, errors.New("--lag, --latency and --forget-after cannot be negative")
	case cfg.ForgetAfter > 0 && !cfg.Deduplicate:
		return addr, cfg, errors.New("--forget-after needs --deduplicate")
	}
	cfg.CallFaults = map[restfake.Fault]float64{restfake.DropAnswer: *lost}

	if port, ok := strings.CutPrefix(*listen, "localhost:"); ok {
		*listen = "127.0.0.1:" + port
	}
	if addr, err = netip.ParseAddrPort(*listen); err != nil || !addr.Addr().IsLoopback() {
		return addr, cfg, errors.New("--addr must be a loopback address and a port, such as 127.0.0.1:8090")
	}
	return addr, cfg, nil
}

func serve(ctx context.Context, addr netip.AddrPort, provider *restfake.Provider, stdout io.Writer) error {
	listener, err := net.Listen("tcp", addr.String())
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "http://%s\n", listener.Addr())

	server := &http.Server{Handler: provider, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return json.NewEncoder(stdout).Encode(provider.Summary())
}
