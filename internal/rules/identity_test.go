package rules_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	op "github.com/sekali-go/sekali/operation"
)

// IDs and references are stored, and providers hold them: if these values
// change, a retry after an upgrade pays again.
func TestIDsAndReferencesNeverChange(t *testing.T) {
	for k, want := range map[op.Key]string{
		key:                       "e4305c32-488d-8ded-bcc7-99859efe93d8",
		{Scope: "a:b", Name: "c"}: "b5ff3387-6928-81d6-8a0c-20b0eff8036f",
		{Scope: "a", Name: "b:c"}: "6d1f4c57-40d8-890b-8d93-6d5664c096ef",
		{Scope: "shop", Name: strings.Repeat("é", 100)}: "e4eb4212-d301-8810-9d47-8e954a3907b4",
		key.Child("refund", "r/1"):                      "e4b756ba-369e-8a77-9805-fcda4ea24569",
	} {
		equal(t, "ID", installation.ID(k).String(), want)
	}
	const prefix = "e4305c32488d8dedbcc799859efe93d8-"
	equal(t, "forever", started(t, forever).Reference(), prefix+"85378a")
	equal(t, "first", started(t).Reference(), prefix+"267c49")
	equal(t, "second", started(t).call(op.NoEffect).start().Reference(), prefix+"267c4a")
}

func TestAnIDIsAVersion8UUIDInItsScopesBucket(t *testing.T) {
	buckets := map[uint8]bool{}
	for i := range 100 {
		id := installation.ID(op.Key{Scope: key.Scope, Name: strconv.Itoa(i)})
		equal(t, "version", uuid.UUID(id).Version(), 8)
		equal(t, "variant", uuid.UUID(id).Variant(), uuid.RFC4122)
		equal(t, "bucket", id.Bucket(), installation.ID(key).Bucket())
		buckets[installation.ID(op.Key{Scope: strconv.Itoa(i), Name: key.Name}).Bucket()] = true
	}
	if len(buckets) < 64 {
		t.Errorf("100 scopes fall in %d buckets", len(buckets))
	}
	equal(t, "shared with another installation", op.Installation{1}.ID(key) == installation.ID(key), false)
}

func TestParseIDReadsIDsAndReferences(t *testing.T) {
	s := started(t)
	text, err := s.ID.MarshalText()
	matches(t, err, nil)
	for _, text := range []string{string(text), s.ID.String(), s.Reference()} {
		id, err := op.ParseID(text)
		matches(t, err, nil)
		equal(t, text, id, s.ID)
	}
	for _, text := range []string{"", "pay-1", s.Reference() + "0"} {
		_, err := op.ParseID(text)
		matches(t, err, op.ErrInvalid)
	}
}

func TestScopesAndKeysAreOneTo255BytesOfText(t *testing.T) {
	for _, good := range []string{"k", strings.Repeat("k", 255), "a b/'é😀"} {
		matches(t, op.Key{Scope: good, Name: good}.Validate(), nil)
	}
	for bad, cause := range map[string]string{
		"": "empty", strings.Repeat("k", 256): "256 bytes", strings.Repeat("😀", 200): "800 bytes",
		"a\xff": "UTF-8", "a\x00": "control", "a\n": "control", "a\x7f": "control", "a\u0085": "control",
	} {
		for what, k := range map[string]op.Key{"scope": {Scope: bad, Name: "k"}, "key": {Scope: "s", Name: bad}} {
			err := k.Validate()
			matches(t, err, op.ErrInvalid)
			if !strings.Contains(err.Error(), what) || !strings.Contains(err.Error(), cause) {
				t.Errorf("error = %q, want it to name %q and %q", err, what, cause)
			}
		}
	}
}

func TestDerivedKeysNeverCollide(t *testing.T) {
	parts := []string{"", "a", "/", ",", ";", "a/a", "a,a", ";a", "%2F", "\x00", "\xff"}
	under := func(path string) op.Key { return op.Key{Scope: key.Scope, Name: key.Name, Path: path} }
	parents := []op.Key{key, under("a"), under("a/a"), under("a,a")}
	seen := map[op.ID]bool{installation.ID(op.Key{Scope: key.Scope, Name: key.Name + "/a"}): true}
	add := func(k op.Key) {
		t.Helper()
		matches(t, k.Validate(), nil)
		equal(t, k.Path+" is taken", seen[installation.ID(k)], false)
		seen[installation.ID(k)] = true
	}
	for _, parent := range parents {
		add(parent)
		for _, a := range parts {
			add(parent.Child(a))
			equal(t, "first byte", parent.Child(a).Path[0], '/')
			for _, b := range parts {
				add(parent.Child(a, b))
				add(parent.Child(a).Child(b))
			}
		}
	}
	equal(t, "path", under("http:x/y").Child("a b", "é").Child("c").Path, "/;http:x%2Fy/a%20b,%C3%A9/c")
	matches(t, key.Child(strings.Repeat("a", 4096)).Validate(), op.ErrInvalid)
}

func TestADeadAttemptKeepsItsReferenceUntilTheNextStarts(t *testing.T) {
	s := started(t)
	seen := map[string]bool{}
	for range 100 {
		reference := s.Reference()
		equal(t, reference+" is used again", seen[reference], false)
		seen[reference] = true
		equal(t, "reference", s.call(op.Unknown).call(op.NoEffect).Reference(), reference)
		s.start()
	}
}

func TestAnExpiredKeyGetsANewReference(t *testing.T) {
	at := func(when time.Time) option { return func(s *story) { s.now = when } }
	for offset := time.Duration(0); offset < retention; offset += 5 * time.Hour {
		first := started(t, at(epoch.Add(offset))).call(op.Succeeded)
		equal(t, "same reference", started(t, at(first.ExpiresAt)).Reference() == first.Reference(), false)
	}
	equal(t, "same for another retention", started(t, retains(day)).Reference() == started(t).Reference(), false)

	// A record that a failover lost meets the provider's own de-duplication.
	equal(t, "a minute later", started(t, at(epoch.Add(time.Minute))).Reference(), started(t).Reference())
	equal(t, "forever", started(t, forever, at(epoch.Add(999*day))).Reference(), started(t, forever).Reference())
}
