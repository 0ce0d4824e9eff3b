//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/postgres"
)

const image = "postgres:17"

// localDocker returns the engine at DOCKER_HOST, or else at the standard socket, if
// it answers. A remote one is of no use: its loopback cannot be reached from here.
func localDocker(ctx context.Context) (host string, ok bool) {
	docker, err := client.New(client.WithHostFromEnv())
	if err != nil {
		return "", false
	}
	defer docker.Close()
	if host = docker.DaemonHost(); !strings.HasPrefix(host, "unix://") {
		return "", false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err = docker.Ping(ctx, client.PingOptions{})
	return host, err == nil
}

func startContainer(ctx context.Context, host string) (*server, error) {
	log.Printf("starting a %s container", image)
	if err := errors.Join(
		os.Setenv("DOCKER_HOST", host),
		os.Setenv("TESTCONTAINERS_HOST_OVERRIDE", "127.0.0.1"),
		// The library's reaper would publish a port on every interface.
		os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"),
	); err != nil {
		return nil, err
	}
	const port = "5432/tcp"
	password := rand.Text()
	c, err := postgres.Run(ctx, image,
		postgres.WithPassword(password),
		postgres.BasicWaitStrategies(),
		// This replaces the module's own command, which turns fsync off.
		testcontainers.WithCmd("postgres", "-c", maxConnections),
		testcontainers.WithHostConfigModifier(func(config *container.HostConfig) {
			config.PortBindings = network.PortMap{network.MustParsePort(port): {{HostIP: netip.MustParseAddr("127.0.0.1")}}}
		}),
	)
	// A container that failed to start may exist all the same.
	stop := func() error { return testcontainers.TerminateContainer(c, testcontainers.StopTimeout(0)) }
	var address string
	if err == nil {
		address, err = c.PortEndpoint(ctx, port, "")
	}
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	return &server{url: serverURL(address, password), stop: stop}, nil
}
