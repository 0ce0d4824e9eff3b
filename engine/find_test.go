package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sekali-go/sekali/adapters/enginetest"
	"github.com/sekali-go/sekali/adapters/middleware"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

func (f *fixture) find(filter engine.Filter) engine.Page {
	f.t.Helper()
	page, err := f.Engine.Find(f.t.Context(), filter)
	wantErr(f.t, err, nil)
	return page
}

// found spells the keys that a filter finds, such as "shop:k shop:k/refund".
func (f *fixture) found(filter engine.Filter) string {
	f.t.Helper()
	var keys []string
	for _, r := range f.find(filter).Records {
		keys = append(keys, r.Key.Scope+":"+r.Key.Name+r.Key.Path)
	}
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

func TestFindPagesByCursorAndEndsWithNone(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		for i := range 6 {
			f.wantDo(charge, fmt.Sprint(i), nil)
		}
		f.Advance(time.Hour)
		for limit, want := range map[int]string{0: "[6]", 2: "[2 2 2]", 4: "[4 2]", 6: "[6]", 1 << 62: "[6]"} {
			var sizes []int
			seen := map[operation.ID]bool{}
			for filter := (engine.Filter{Limit: limit}); len(sizes) == 0 || filter.Cursor != ""; {
				page := f.find(filter)
				for _, r := range page.Records {
					seen[r.ID] = true
					wantSame(t, "on the database's clock", page.Now.Sub(r.CreatedAt) >= time.Hour, true)
				}
				sizes, filter.Cursor = append(sizes, len(page.Records)), page.Next
			}
			wantSame(t, fmt.Sprint("pages of ", limit), fmt.Sprint(sizes, len(seen)), want+" 6")
		}
	})
}

func TestEveryFormOfReferenceLocatesItsOperation(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		f.wantDo(f.register(chargeKind{}), "k", nil)
		record, missing := f.wantStatus(key("k"), operation.StatusCommitted), &operation.Record{ID: f.Engine.ID(key("missing"))}
		for _, form := range []operation.ReferenceForm{"", operation.ReferenceUUID, operation.ReferenceShort} {
			record.ReferenceForm, missing.ReferenceForm = form, form
			for _, text := range []string{record.ID.String(), record.Reference(), record.ReferenceAt(7, 3)} {
				id, err := f.Engine.Locate(t.Context(), text)
				wantErr(t, err, nil)
				wantSame(t, "the ID of "+text, id, record.ID)
				wantSame(t, "a filter for "+text, f.found(engine.Filter{Reference: text}), "shop:k")
				wantSame(t, "a search for "+text, f.found(engine.Filter{Text: text}), "shop:k")
			}
			wantErr(t, f.Engine.HintEffect(t.Context(), record.Reference(), ""), nil)
			wantErr(t, f.Engine.HintEffect(t.Context(), missing.Reference(), ""), operation.ErrNotFound)
		}
		_, err := f.Engine.Locate(t.Context(), "order-42")
		wantErr(t, err, operation.ErrInvalid)
	})
}

func TestAKeyFindsWhatAClientTypedAndDerivedKeysOnRequest(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		for _, k := range []operation.Key{key("k"), key("k").Child("refund"), key("k2"), {Scope: "rival", Name: "k"}} {
			_, err := charge.Do(t.Context(), k, payment{1})
			wantErr(t, err, nil)
		}
		wrap, err := middleware.New(f.Engine, middleware.Config{
			Mode: middleware.Once(), Scope: func(*http.Request) string { return "shop" },
		})
		wantErr(t, err, nil)
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/orders", nil)
		request.Header.Set("Idempotency-Key", "k")
		wrap(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), request)

		for _, c := range []struct {
			filter engine.Filter
			want   string
		}{
			{engine.Filter{Key: "k", Scope: "shop"}, "shop:k shop:khttp"},
			{engine.Filter{Key: "k"}, "rival:k shop:k shop:khttp"},
			{engine.Filter{Key: "k", Scope: "shop", Derived: true}, "shop:k shop:k/refund shop:khttp"},
			{engine.Filter{Text: "k", KeyScopes: []string{"shop", "rival"}}, "rival:k shop:k shop:khttp"},
			{engine.Filter{Text: "k", KeyScopes: []string{"shop"}, Scope: "rival"}, "rival:k"},
		} {
			wantSame(t, fmt.Sprintf("%+v", c.filter), f.found(c.filter), c.want)
		}
	})
}

func TestTextFindsARecordOnceHoweverManyWaysItFits(t *testing.T) {
	eachStore(t, func(t *testing.T, f *fixture) {
		charge := f.register(chargeKind{})
		_, err := charge.Do(t.Context(), key("call-1"), payment{1}, engine.Subject("call-1")) // That is its provider id too.
		wantErr(t, err, nil)
		f.wantDo(charge, "call-2", nil)
		for _, text := range []string{"call-1", "call-2"} {
			wantSame(t, text, f.found(engine.Filter{Text: text, Scope: "shop"}), "shop:"+text)
		}
	})
}

func TestAFilterThatMakesNoSenseIsRefused(t *testing.T) {
	f := newFixture(t, enginetest.Config{})
	for _, filter := range []engine.Filter{
		{Limit: -1}, {MinAge: -1}, {MaxAge: -1}, {MinAge: 2, MaxAge: 1}, {Derived: true}, {Reference: "k"}, {Cursor: "2"},
		{Review: "late"}, {Statuses: []operation.Status{"failed"}}, {KeyScopes: make([]string, engine.MaxKeyScopes+1)},
	} {
		_, err := f.Engine.Find(t.Context(), filter)
		wantErr(t, err, operation.ErrInvalid)
		err = nil
		for _, err = range f.Engine.List(t.Context(), filter) {
			break
		}
		wantErr(t, err, operation.ErrInvalid)
	}
}

// A customer quotes the provider's id for a charge.
func ExampleEngine_Find() {
	ctx := context.Background()
	_, eng, closeShop := openShop(ctx)
	defer closeShop()
	charge, err := engine.Register(eng, chargeKind{Name: "charge", Provider: &enginetest.Provider[payment, receipt]{}, Retention: time.Hour})
	orPanic(err)
	_, err = charge.Do(ctx, key("pay-7"), payment{2500}, engine.Subject("order:42"))
	orPanic(err)
	quoted := "call-1"

	page, err := eng.Find(ctx, engine.Filter{Text: quoted})
	orPanic(err)
	for _, r := range page.Records {
		fmt.Println(r.Subject, r.Status)
	}
	// Output: order:42 committed
}
