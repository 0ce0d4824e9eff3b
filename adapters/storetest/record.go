package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var recordCases = []testCase{
	{"EveryFieldRoundTrips", everyFieldRoundTrips},
	{"EachFlagIsKeptApart", eachFlagIsKeptApart},
	{"ExtremeValuesRoundTrip", extremeValuesRoundTrip},
	{"PayloadsKeepTheirBytes", payloadsKeepTheirBytes},
	{"PayloadsAreKeptOrErased", payloadsAreKeptOrErased},
	{"TextStaysText", textStaysText},
	{"TimesMoveToTheStoresClock", timesMoveToTheStoresClock},
	{"GetAnswersInOrder", getAnswersInOrder},
	{"InstallationBelongsToTheDatabase", installationBelongsToTheDatabase},
	{"EndedContextStopsEveryCall", endedContextStopsEveryCall},
}

// fill gives every field, however deep, a value that no other has, so that a
// field added to the record is tested with no change here.
func (f *fixture) fill(v reflect.Value, count *int) {
	*count++
	n := *count
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(in(time.Duration(n) * (11*day + time.Microsecond)).UTC()))
	case v.Type() == reflect.TypeFor[*operation.Sealed](): // The engine's own: no store sees it.
	case v.Type() == reflect.TypeFor[operation.Entry](): // Which codes it has depends on its event.
		v.Set(reflect.ValueOf(operation.Entry{
			At: in(time.Duration(n) * day).UTC(), Attempt: n, Reason: fmt.Sprint("text ", n), Repeats: n,
			Event: operation.EventVerdict, Source: operation.FromLookup, Verdict: operation.Pending, Earlier: true,
		}))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem(), count)
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			f.fillField(field, value, count)
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			f.fill(v.Index(i), count)
		}
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("text ", n))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(n))
	case v.CanUint():
		v.SetUint(uint64(n%255 + 1)) //nolint:gosec // It is positive.
	default:
		f.Fatalf("the suite cannot fill a %s", v.Type())
	}
}

func (f *fixture) fillField(field reflect.StructField, v reflect.Value, count *int) {
	if field.Name == "Newer" { // It holds JSON.
		v.SetBytes(fmt.Appendf(nil, `{"later":%d}`, *count))
		return
	}
	f.fill(v, count)
}

// withFixed returns next with the fields that old got at insert.
func withFixed(next operation.Record, old *operation.Record) *operation.Record {
	next.ID, next.Key, next.Kind, next.Subject = old.ID, old.Key, old.Kind, old.Subject
	next.Retention, next.CreatedAt = old.Retention, old.CreatedAt
	return &next
}

// sizes are those of a lone write and of a batch, which stores may treat apart.
var sizes = []int{1, 3}

func everyFieldRoundTrips(f *fixture) {
	count := 0
	filled := func(r *operation.Record) {
		f.fill(reflect.ValueOf(r).Elem(), &count)
		r.CreatedAt = operation.Origin()
	}
	for _, size := range sizes {
		records := make([]*operation.Record, size)
		for i := range records {
			records[i] = f.record("", filled)
		}
		f.insert(records...)
		f.wantStored(records...)
		listed, _, err := f.store.List(f.Context(), engine.Filter{Kind: records[0].Kind})
		f.must(err)
		f.wantNames("List", listed, records[0].Key.Name)
		for _, r := range listed {
			f.wantSame(r, records[0])
		}

		emptied := func(r *operation.Record) { *r = operation.Record{} }
		for _, e := range []edit{filled, emptied} {
			writes := make([]engine.Write, size)
			for i, old := range records {
				writes[i] = change(old, e)
				writes[i].New.ID = old.ID
				records[i] = withFixed(*writes[i].New, old)
			}
			f.apply(writes...)
			f.wantStored(records...)
		}
	}
}

func eachFlagIsKeptApart(f *fixture) {
	var records []*operation.Record
	for field := range reflect.TypeFor[operation.Notes]().Fields() {
		records = append(records, f.record(field.Name, func(r *operation.Record) {
			f.fillField(field, reflect.ValueOf(&r.Notes).Elem().FieldByIndex(field.Index), new(int))
		}))
	}
	f.insert(records...)
	f.wantStored(records...)
}

func extremeValuesRoundTrip(f *fixture) {
	for _, size := range sizes {
		var records []*operation.Record
		for i, owner := range []operation.Token{math.MinInt64, math.MaxInt64, 0}[:size] {
			records = append(records, f.record(fmt.Sprint(size, i), func(r *operation.Record) {
				r.Owner, r.Version, r.Attempt, r.Retention = owner, math.MaxInt64-1, math.MaxInt32, operation.Forever
				r.ExpiresAt = in(100*365*day + time.Microsecond)
			}))
		}
		f.insert(records...)
		f.wantStored(records...)
		for _, r := range records {
			w := change(r)
			f.apply(w)
			f.wantStored(w.New)
		}
	}
}

func payloadsKeepTheirBytes(f *fixture) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	payloads := [][]byte{
		[]byte(`{ "b":1.0e0, "a":"\u0000\u00e9",  "a":10000000000000000000001 }` + "\r\n"),
		[]byte("null"), []byte("NULL"), []byte("0"), []byte(`""`), []byte("{}"), []byte(`\x41`), {0},
		everyByte, bytes.Repeat(everyByte, 4096),
	}
	var (
		records []*operation.Record
		swaps   []engine.Write
	)
	for i, payload := range payloads {
		request := func(r *operation.Record) { r.Request = payload }
		f.wantStored(f.add(fmt.Sprint("lone ", i), request))
		records = append(records, f.record(fmt.Sprint("batched ", i), request))
	}
	f.insert(records...)
	f.wantStored(records...)
	for _, r := range records {
		swaps = append(swaps, change(r, func(r *operation.Record) { r.Request, r.Result = nil, r.Request }))
	}
	f.apply(swaps...)
	for _, w := range swaps {
		f.wantStored(w.New)
	}
}

func payloadsAreKeptOrErased(f *fixture) {
	for _, size := range sizes {
		records := make([]*operation.Record, size)
		for i := range records {
			records[i] = f.add(fmt.Sprint(size, i))
		}
		for _, e := range []edit{
			func(r *operation.Record) { r.Result = []byte(`"first"`) },
			func(r *operation.Record) { r.Status = operation.StatusCommitted },
			func(r *operation.Record) { r.Result = []byte(`"other"`) },
			func(r *operation.Record) { r.Request = nil },
			func(r *operation.Record) { r.Result = nil },
			func(r *operation.Record) { r.Request = []byte(`"again"`) },
		} {
			writes := make([]engine.Write, size)
			for i, old := range records {
				writes[i] = change(old, e)
				records[i] = writes[i].New
			}
			f.apply(writes...)
			f.wantStored(records...)
		}
	}
}

func textStaysText(f *fixture) {
	texts := []string{
		`'; DROP TABLE sekali_operations; --`, `"a","b"`, `{a,b}`, `\`, `\x41`, "NULL", "null", "$1", "?1", "%", "_",
		"a", "A", "a ", " a", "1", "01", "1.0", "\u00e9", "e\u0301", "\u2028", strings.Repeat("💸", 63),
	}
	var batch []*operation.Record
	for _, text := range texts {
		awkward := func(r *operation.Record) {
			r.Key.Scope, r.Kind, r.Subject, r.ProviderID, r.Notes.Handle = text, text, text, text, text+"\x00"
		}
		f.wantStored(f.add(text, awkward))
		batch = append(batch, f.record(text, awkward, func(r *operation.Record) { r.Key.Path = text }))
	}
	f.insert(batch...)
	f.wantStored(batch...)

	// No record can hold the last two, so a search for them finds nothing.
	for i, text := range append(texts, "a\x00", "\xff") {
		var want []string
		if i < len(texts) {
			want = []string{text, text}
		}
		for _, filter := range []engine.Filter{{Scope: text}, {Kind: text}, {Subject: text}, {ProviderID: text}} {
			f.wantNames(filter, f.list(filter), want...)
		}
	}
}

func timesMoveToTheStoresClock(f *fixture) {
	for i := range 4 {
		// The steps cross both yearly changes of any time zone's clocks.
		start := f.now()
		f.db.Advance(100 * day)
		r := f.record(fmt.Sprint(i), func(r *operation.Record) {
			r.Deadline, r.SettledAt, r.CheckAt = in(time.Microsecond), in(0), in(-100*day)
			r.DispatchAt, r.HookAt, r.ExpiresAt = in(100*day), in(200*day), in(300*day)
		})
		before := f.now()
		now := f.insert(r)
		if after := f.now(); now.Before(before) || now.After(after) || now.Nanosecond()%1000 != 0 {
			f.Errorf("Write's clock is %v, want whole microseconds from %v to %v", now, before, after)
		}
		if moved := before.Sub(start); moved < 100*day || moved > 100*day+30*time.Minute {
			f.Errorf("the clock moved by %v, want 100 days", moved)
		}
		f.wantStored(r)

		w := change(r, func(r *operation.Record) { r.Deadline = now.Add(200 * day).UTC() })
		if later := f.apply(w); later.Before(now) || later.After(f.now()) {
			f.Errorf("an update's clock is %v, after an insert at %v", later, now)
		}
		f.wantStored(w.New)
	}
}

func getAnswersInOrder(f *fixture) {
	a, b, missing := f.add("a"), f.add("b"), f.record("missing")
	expired := f.add("expired", expiresIn(time.Hour))
	f.db.Advance(2 * time.Hour)
	for _, want := range [][]*operation.Record{{}, {missing}, {a, b}, {b, a}, {b, missing, expired, a, b}} {
		ids := make([]operation.ID, len(want))
		for i, r := range want {
			ids[i] = r.ID
		}
		got, now, err := f.store.Get(f.Context(), ids)
		f.must(err)
		foundNone := len(want) == 1 && now.IsZero()
		if len(got) != len(want) || !expired.Expired(now) && !foundNone {
			f.Fatalf("Get gave %d records for %d IDs, at %v", len(got), len(want), now)
		}
		for i := range want {
			if want[i] != missing {
				f.wantSame(got[i], want[i])
			} else if got[i] != nil {
				f.Errorf("a missing ID gave %q", got[i].Key.Name)
			}
		}
	}
}

func installationBelongsToTheDatabase(f *fixture) {
	own := f.store.Installation()
	if own == (operation.Installation{}) || own != f.db.Open(f).Installation() {
		f.Error("two stores on one database must share an installation that is not zero")
	}
	if own == f.create(f.T).Open(f).Installation() {
		f.Error("two databases share an installation")
	}
	f.must(f.store.CanWrite(f.Context()))
}

func endedContextStopsEveryCall(f *fixture) {
	kept, fresh := f.add("kept", dueIn(engine.WorkCheck, -time.Hour), expiresIn(-time.Hour)), f.record("fresh")
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	errs := make([]error, 6)
	_, _, errs[0] = f.store.Write(ctx, []engine.Write{{New: fresh}})
	_, _, errs[1] = f.store.Get(ctx, []operation.ID{kept.ID})
	_, _, errs[2] = f.store.List(ctx, engine.Filter{})
	_, _, errs[3] = f.store.Tally(ctx, engine.Filter{}, 0)
	_, _, errs[4] = f.store.Lease(ctx, checks(1))
	_, errs[5] = f.store.Purge(ctx, 1)
	if slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, context.Canceled) }) {
		f.Errorf("Write, Get, List, Tally, Lease and Purge gave %v", errs)
	}
	f.wantAbsent(fresh)
	f.wantStored(kept)
}
