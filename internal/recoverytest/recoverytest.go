// Package recoverytest checks what a store makes of a database that may have lost records.
package recoverytest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/internal/testkit"
	"github.com/sekali-go/sekali/operation"
)

// Await returns a store's recovery once it is active, or once it is not.
func Await(t testing.TB, store engine.Store, active bool) operation.Recovery {
	t.Helper()
	testkit.Until(t, fmt.Sprintf("the recovery's Active is %t", active), func() bool { return store.Recovery().Active == active })
	return store.Recovery()
}

// Want checks what a store says at once: that it is in a recovery with this
// cause or, if cause is empty, that it has never been in one.
func Want(t testing.TB, store engine.Store, cause operation.RecoveryCause) operation.Recovery {
	t.Helper()
	r := store.Recovery()
	if r.Cause != cause || r.Active != (cause != "") {
		t.Fatalf("the recovery is %+v, want the cause %q", r, cause)
	}
	return r
}

// WantWrongDatabase checks that err is [engine.ErrWrongDatabase], and holds each text.
func WantWrongDatabase(t testing.TB, err error, naming ...string) {
	t.Helper()
	for _, text := range naming {
		if !errors.Is(err, engine.ErrWrongDatabase) || !strings.Contains(err.Error(), text) {
			t.Fatalf("error = %v, want a wrong database with %q", err, text)
		}
	}
}
