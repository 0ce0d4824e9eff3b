// Package testkit has the helpers that the tests of several packages share. It imports
// none of those packages.
package testkit

import (
	"bytes"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience is far longer than any wait on a busy machine.
const patience = 2 * time.Minute

// Until waits for a condition that gives no signal, and ends the test if it never holds.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 10*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Log is text that one goroutine can read while others write it.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Has reports whether text has been written.
func (l *Log) Has(text string) bool { return strings.Contains(l.String(), text) }

// Decoded reads a document with another decoder than the product's, and keeps numbers as written.
func Decoded(t testing.TB, doc []byte) (value any) {
	t.Helper()
	in := json.NewDecoder(bytes.NewReader(doc))
	in.UseNumber()
	if err := in.Decode(&value); err != nil || !json.Valid(doc) {
		t.Fatalf("%q is not JSON: %v", doc, err)
	}
	return value
}
