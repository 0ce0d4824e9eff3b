package operation

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

func FuzzAnIDIsReadFromItsOwnDigits(f *testing.F) {
	f.Add("01234567-89ab-8def-8123-456789abcdef")
	f.Add("0123456789ABCDEF0123456789abcdef-a1b2c3")
	f.Add("0123456789abcdef0123456789abcdef-")
	f.Fuzz(func(t *testing.T, text string) {
		digits := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "-", "")) }
		if id, err := ParseID(text); err != nil && (!errors.Is(err, ErrInvalid) || id != ID{}) {
			t.Fatalf("%q gave %s, %v", text, id, err)
		} else if err == nil && !strings.Contains(digits(text), digits(id.String())) {
			t.Fatalf("%q was read as %s", text, id)
		}

		r := Record{ID: Installation{}.ID(Key{Scope: "shop", Name: text}), Retention: Forever, Notes: Notes{Retired: len(text)}}
		for _, form := range []string{r.ID.String(), r.Reference()} {
			if id, err := ParseID(form); err != nil || id != r.ID {
				t.Fatalf("%q gave %s, %v; want %s", form, id, err, r.ID)
			}
		}
	})
}

func FuzzDifferentStepsNeverShareAKey(f *testing.F) {
	f.Add("refund", "7", "refund,7")
	f.Add("a", "b", "a/b")
	f.Add(";a", "", "%3Ba")
	f.Add("\x00", "\xff", "é")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		parent := Key{Scope: "shop", Name: "pay-1"}
		steps := map[ID][][]string{Installation{}.ID(parent): nil}
		add := func(key Key, path ...[]string) {
			id := Installation{}.ID(key)
			if other, taken := steps[id]; taken && !reflect.DeepEqual(other, path) {
				t.Fatalf("%q and %q share the key %q", other, path, key.Path)
			}
			steps[id] = path
			if err := key.Validate(); err != nil && len(key.Path) <= maxPathBytes {
				t.Fatalf("%q: %v", path, err)
			}
		}
		for _, x := range []string{a, b, c} {
			add(parent.Child(x), []string{x})
			for _, y := range []string{a, b, c} {
				add(parent.Child(x, y), []string{x, y})
				add(parent.Child(x).Child(y), []string{x}, []string{y})
				if x != "" && x[0] != '/' {
					add(Key{Scope: parent.Scope, Name: parent.Name, Path: x}.Child(y), nil, []string{x}, []string{y})
				}
			}
		}
	})
}
