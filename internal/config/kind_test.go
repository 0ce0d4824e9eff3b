package config

import (
	"encoding/json"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"
)

func TestEverySettingOfAKindReachesTheEngine(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	var settings Settings
	for _, value := range reflect.ValueOf(&settings).Elem().Fields() {
		for value.Kind() != reflect.Interface && value.IsZero() {
			filled, _ := quick.Value(value.Type(), random)
			value.Set(filled)
		}
	}
	copied := reflect.ValueOf(withProvider[json.RawMessage, json.RawMessage](settings, nil))
	for field, value := range reflect.ValueOf(settings).Fields() {
		if !reflect.DeepEqual(copied.FieldByIndex(field.Index).Interface(), value.Interface()) {
			t.Errorf("withProvider does not copy Kind.%s", field.Name)
		}
	}
}
