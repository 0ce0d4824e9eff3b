package demo

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
)

// naive is the usual retry loop, with the usual care: it sends an idempotency key,
// and notes each paid order in a file, which outlives the process.
type naive struct {
	paid   *os.File
	url    string
	client *http.Client
}

func openNaive(path, providerURL string) (*naive, error) {
	paid, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) //nolint:gosec // It is the demo's own file.
	if err != nil {
		return nil, err
	}
	// On a reused connection net/http would add retries of its own to the loop's.
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return &naive{paid: paid, url: providerURL + "/charges", client: client}, nil
}

func (n *naive) close() error { return n.paid.Close() }

func (n *naive) pay(ctx context.Context, o order) error {
	paid, err := os.ReadFile(n.paid.Name())
	if err != nil || slices.Contains(strings.Fields(string(paid)), o.ID) {
		return err
	}
	for n.charge(ctx, o) != nil {
		if err := pause(ctx); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintln(n.paid, o.ID)
	return err
}

func (n *naive) charge(ctx context.Context, o order) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, n.url, bytes.NewReader(o.request()))
	if err != nil {
		return err
	}
	req.Header.Set("Idempotency-Key", o.ID)
	resp, err := n.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", resp.StatusCode)
	}
	return nil
}
