package codec

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// CheckStorable refuses a request type with a field that JSON would leave out. A
// dispatcher would send that field as zero, and requests that differ in it would
// replay each other's answers.
func CheckStorable[Req any]() error {
	return new(fieldWalk).check(reflect.TypeFor[Req](), true, "")
}

// fieldWalk goes through a type as encoding/json does.
type fieldWalk struct {
	seen []visit
	// dynamic says that the type has an interface, so that only a value can tell.
	dynamic bool
}

type visit struct {
	reflect.Type
	addressable bool
}

func (w *fieldWalk) check(t reflect.Type, addressable bool, path string) error {
	if slices.Contains(w.seen, visit{t, addressable}) || marshalsItself(t, addressable) {
		return nil
	}
	w.seen = append(w.seen, visit{t, addressable})
	switch t.Kind() {
	case reflect.Interface:
		w.dynamic = true
	case reflect.Pointer, reflect.Slice:
		return w.check(t.Elem(), true, path)
	case reflect.Array, reflect.Map:
		return w.check(t.Elem(), addressable && t.Kind() == reflect.Array, path)
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsNoData(t, field) {
				continue
			}
			if !isWritten(field) {
				return fmt.Errorf("the request's field %s%s is unexported, so it would be neither stored nor compared; "+
					"export it, or tag it `json:\"-\"` if the call does not depend on it", path, field.Name)
			}
			if err := w.check(field.Type, addressable, path+field.Name+"."); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkInterfaces checks the type of each value that an interface in v holds. v has
// been written as JSON, so it has no cycle.
func (w *fieldWalk) checkInterfaces(v reflect.Value) (err error) {
	if !v.IsValid() || marshalsItself(v.Type(), v.CanAddr()) {
		return nil
	}
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		if v.Kind() == reflect.Interface && !v.IsNil() {
			err = w.check(v.Elem().Type(), false, "")
		}
		if err == nil {
			err = w.checkInterfaces(v.Elem())
		}
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, element := range v.Seq2() {
			if err = w.checkInterfaces(element); err != nil {
				break
			}
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			if !holdsNoData(v.Type(), v.Type().Field(i)) {
				err = w.checkInterfaces(v.Field(i))
			}
		}
	}
	return err
}

func marshalsItself(t reflect.Type, addressable bool) bool {
	implements := func(t reflect.Type) bool {
		return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	}
	return implements(t) || addressable && implements(reflect.PointerTo(t))
}

// isWritten reports whether encoding/json writes a field, or the fields inside it.
func isWritten(field reflect.StructField) bool {
	t := field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return field.IsExported() || field.Anonymous && t.Kind() == reflect.Struct
}

// protobufInternals are the fields that protoc-gen-go adds to a message for its runtime.
var protobufInternals = []string{"state", "sizeCache", "unknownFields"}

func holdsNoData(owner reflect.Type, field reflect.StructField) bool {
	if slices.Contains(protobufInternals, field.Name) {
		if _, isMessage := reflect.PointerTo(owner).MethodByName("ProtoReflect"); isMessage {
			return true
		}
	}
	return field.Name == "_" || field.Tag.Get("json") == "-" || field.Type.Size() == 0
}
