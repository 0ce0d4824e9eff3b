package engine

import (
	"reflect"
	"strings"
)

// survivesJSON reports whether every value of a type comes back from JSON as it
// went in, if its text is UTF-8. The first caller can then have the provider's own
// value, which spares a tenth of a Do and is what a replay will decode.
func survivesJSON(t reflect.Type) bool {
	if reflect.PointerTo(t).NumMethod() > 0 { // It may encode itself.
		return false
	}
	switch t.Kind() {
	case reflect.Bool, reflect.String,
		reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return true
	case reflect.Struct:
		seen := map[string]bool{}
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" {
				name = field.Name
			}
			if name = strings.ToLower(name); !field.IsExported() || field.Anonymous || name == "-" || seen[name] || !survivesJSON(field.Type) {
				return false
			}
			seen[name] = true
		}
		return true
	default:
		return false
	}
}
