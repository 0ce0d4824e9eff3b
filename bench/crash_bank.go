package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

var errNotFound = errors.New("the provider has no such payment")

// bank is how the peers reach the provider: with an ordinary http.Client.
type bank struct {
	url          string
	deduplicates bool
	client       *http.Client
}

func newBank(url string, deduplicates bool) bank {
	return bank{url, deduplicates, &http.Client{Timeout: callTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
}

func (b bank) charge(ctx context.Context, r request) (result, error) {
	body, _ := encode(r)
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, b.url+"/charges", bytes.NewReader(body))
	if err != nil {
		return result{}, err
	}
	post.Header.Set("Idempotency-Key", r.Order)
	if !b.deduplicates {
		// That header makes net/http send a POST again when its connection dies. The fake
		// needs it as a reference, but nobody would send it to a provider that ignores
		// it, so those second charges would not be a peer's fault. This stops them.
		post.GetBody = nil
	}
	return b.exchange(post)
}

func (b bank) askThenCharge(ctx context.Context, r request) (result, error) {
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, b.url+"/charges/"+r.Order, nil)
	if err != nil {
		return result{}, err
	}
	if res, err := b.exchange(get); !errors.Is(err, errNotFound) {
		return res, err
	}
	return b.charge(ctx, r)
}

func (b bank) exchange(r *http.Request) (res result, err error) {
	response, err := b.client.Do(r)
	if err != nil {
		return res, err
	}
	defer response.Body.Close()
	switch err := json.NewDecoder(response.Body).Decode(&res); response.StatusCode {
	case http.StatusOK:
		return res, err
	case http.StatusNotFound:
		return res, errNotFound
	}
	return res, fmt.Errorf("the provider answered %d", response.StatusCode)
}
