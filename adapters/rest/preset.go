package rest

import (
	"bytes"
	"embed"
	"io/fs"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

//go:embed presets
var presetFiles embed.FS

// preset is one file of presets/.
type preset struct {
	Config `yaml:",inline"`
	// Needs lists the keys that the user has to give.
	Needs []string `yaml:"needs"`
	// DeduplicatesFor is the window that the provider documents. It turns nothing on.
	DeduplicatesFor string `yaml:"deduplicates_for"`
	Layout          `yaml:",inline"`
}

// Layout is what a preset knows of its provider's requests. The command line reads
// spreadsheets and adds up totals by it. All names are dotted paths.
type Layout struct {
	AmountField   string `yaml:"amount_field"`
	CurrencyField string `yaml:"currency_field"`
	CSV           struct {
		// Text has the strings whose names are not in lower case.
		Numbers, Booleans, Text []string
	} `yaml:"csv"`
}

// Presets returns the values that [Config.Preset] can have, in order.
func Presets() []string {
	names, _ := fs.Glob(presetFiles, "presets/*.yaml") // Only a bad pattern fails.
	for i, name := range names {
		names[i] = strings.TrimSuffix(strings.TrimPrefix(name, "presets/"), ".yaml")
	}
	slices.Sort(names)
	return names
}

// DeduplicatesFor returns how long the preset's provider says that it remembers a
// key, as the config file would spell resend_within. It is empty if none is stated,
// and "never" if the provider takes no key.
func (p *Provider) DeduplicatesFor() string { return p.deduplicatesFor }

// Layout returns the preset's layout. It is zero if there is no preset.
func (p *Provider) Layout() Layout { return p.layout }

// withPreset returns the user's settings over those of their preset, if they name one.
func (c *checker) withPreset(own Config) (merged preset) {
	for _, field := range slices.Backward(own.Match) {
		own.MatchPairs = slices.Concat([]Pair{{Request: field, Answer: field}}, own.MatchPairs)
	}
	if own.Match != nil && own.MatchPairs == nil {
		own.MatchPairs = []Pair{}
	}
	// Calls that go to a sandbox must not be looked up at the preset's live host.
	if u, err := url.Parse(own.Call.URL); own.BaseURL == "" && err == nil && u.Host != "" {
		own.BaseURL = u.Scheme + "://" + u.Host
	}
	if own.Preset == "" {
		return preset{Config: own}
	}

	file, err := presetFiles.ReadFile("presets/" + own.Preset + ".yaml")
	if err != nil {
		c.refuse("preset", "must be one of: %s", strings.Join(Presets(), ", "))
		return merged
	}
	in := yaml.NewDecoder(bytes.NewReader(file))
	in.KnownFields(true)
	if err := in.Decode(&merged); err != nil {
		c.refuse("preset", "cannot be read: %v", err)
	}

	// These settings exclude each other, so the user's choice displaces the preset's.
	otherAuth := own.Auth.Bearer != "" || own.Auth.Basic != Basic{} ||
		own.has("headers.Authorization") || own.has("call.headers.Authorization")
	if otherAuth {
		merged.Auth = Auth{}
	}
	if own.Lookup.Object != "" || own.Lookup.List != "" {
		merged.Lookup.Object, merged.Lookup.List = "", ""
	}
	for _, key := range merged.Needs {
		below, ofAuth := strings.CutPrefix(key, "auth.")
		form, _, _ := strings.Cut(below, ".")
		replaced := ofAuth && (otherAuth || own.has("auth")) && !own.has("auth."+form)
		if !replaced && !own.has(key) && !own.has("call."+key) {
			c.refuse(key, "is required by the preset %s", own.Preset)
		}
	}
	override(reflect.ValueOf(&merged.Config).Elem(), reflect.ValueOf(own))
	return merged
}

// override copies what own sets into base. Sections and maps are merged key by key.
// A list is replaced whole, also by an empty one.
func override(base, own reflect.Value) {
	switch {
	case own.IsZero():
	case own.Kind() == reflect.Struct:
		for i := range own.NumField() {
			override(base.Field(i), own.Field(i))
		}
	case own.Kind() == reflect.Map && !base.IsNil():
		merged, _ := base.Interface().(map[string]string)
		entries, _ := own.Interface().(map[string]string)
		maps.DeleteFunc(merged, func(name, _ string) bool { return hasName(entries, name) })
		maps.Copy(merged, entries)
	default:
		base.Set(own)
	}
}

func hasName(entries map[string]string, name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(entries)), func(key string) bool { return strings.EqualFold(key, name) })
}

// has reports whether the setting with this dotted key is given.
func (c Config) has(key string) bool {
	v := reflect.ValueOf(c)
	for name := range strings.SplitSeq(key, ".") {
		if entries, ok := v.Interface().(map[string]string); ok {
			return hasName(entries, name)
		}
		t := v.Type()
		i := slices.IndexFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("yaml") == name })
		if i < 0 {
			return false
		}
		v = v.Field(i)
	}
	return !v.IsZero()
}
