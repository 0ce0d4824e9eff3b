package sekali_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/reconciler"
)

const module = "github.com/sekali-go/sekali/"

// goPackage is a package without its tests. Deps is all that it links.
type goPackage struct {
	ImportPath    string
	Imports, Deps []string
}

func packages(t *testing.T, pattern string) (list []goPackage) {
	t.Helper()
	files(t, os.DirFS("."), ".go") // The test cache sees this, and not what go list reads.
	cmd := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Imports,Deps", pattern)
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("go list %s found nothing: %v", pattern, err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		list = append(list, p)
	}
	return list
}

// layers go from the inside out. A package belongs to the one that names it or a
// directory above it. Other internal packages belong to whoever links them.
var layers = [][]string{
	{"operation", "migrations"},
	{"internal/fingerprint", "internal/notes"},
	{"internal/rules"},
	{"engine"},
	{"reconciler"},
	{"adapters", "internal/testdb"},
	{"internal/config", "internal/gateway", "internal/demo"},
	{"cmd"},
	{"examples"},
}

func layer(importPath string) int {
	for i, dirs := range layers {
		if slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(importPath+"/", module+dir+"/") }) {
			return i
		}
	}
	return -1
}

func TestImportsPointInward(t *testing.T) {
	for _, p := range packages(t, "./...") {
		own := layer(p.ImportPath)
		if own < 0 {
			if strings.HasPrefix(p.ImportPath, module) && !strings.HasPrefix(p.ImportPath, module+"internal/") {
				t.Errorf("%s is in no layer", p.ImportPath)
			}
			continue
		}
		for _, linked := range p.Deps {
			if layer(linked) > own {
				t.Errorf("%s links %s, which is further out", p.ImportPath, linked)
			}
		}
	}
}

// pure holds the rules and all that they import.
var pure = []string{"operation", "internal/fingerprint", "internal/rules"}

func TestTheRulesImportNothingThatDoesIO(t *testing.T) {
	// Of fmt, io, time and uuid it may use only what formats, parses and compares.
	allowed := strings.Fields(`
		bytes cmp crypto/hmac crypto/sha256 encoding/base32 encoding/base64 encoding/binary encoding/hex encoding/json errors fmt
		hash io iter maps math math/bits net/url slices sort strconv strings sync time unicode unicode/utf8
		github.com/go-json-experiment/json github.com/go-json-experiment/json/jsontext github.com/google/uuid`)
	for _, dir := range pure {
		p := packages(t, "./"+dir)[0]
		for _, imported := range p.Imports {
			if !slices.Contains(allowed, imported) && !slices.Contains(pure, strings.TrimPrefix(imported, module)) {
				t.Errorf("%s imports %s, which is not known to be free of I/O", p.ImportPath, imported)
			}
		}
	}
}

func TestTheRulesReadNoClockAndPrintNothing(t *testing.T) {
	impure := regexp.MustCompile(`\b(time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|New\w+|LoadLocation)|uuid\.New\w*|fmt\.(Print|Scan)\w*)\b`)
	for _, dir := range pure {
		tree := os.DirFS(dir)
		for _, name := range files(t, tree, ".go") {
			if use := impure.Find(read(t, tree, name)); use != nil && !strings.HasSuffix(name, "_test.go") {
				t.Errorf("%s/%s uses %s", dir, name, use)
			}
		}
	}
}

// Before a method joins either list, make sure that it cannot send a call.
func TestTheReconcilerHoldsNoWayToCall(t *testing.T) {
	for held, want := range map[reflect.Type]string{
		reflect.TypeFor[reconciler.Engine]():      "Reconciliation",
		reflect.TypeFor[*engine.Reconciliation](): "Check Closed FlagOverdue FollowHooks Kinds Purge RunHooks",
	} {
		var methods []string
		for method := range held.Methods() {
			methods = append(methods, method.Name)
		}
		if got := strings.Join(methods, " "); got != want {
			t.Errorf("%v has the methods %s, want %s", held, got, want)
		}
	}
}

func TestTheCoreLinksNoDriver(t *testing.T) {
	for _, core := range []string{"./engine", "./reconciler"} {
		for _, linked := range packages(t, core)[0].Deps {
			if regexp.MustCompile(`pgx|sqlite|opentelemetry|^net/http$`).MatchString(linked) {
				t.Errorf("%s links %s", core, linked)
			}
		}
	}
}

// go install refuses a module that has a replace.
func TestTheRootModuleHasNoReplaceAndNothingHeavy(t *testing.T) {
	unwanted := regexp.MustCompile(`(?m)^replace\b|dbos-inc|gorm\.io|jmoiron|riverqueue|go\.temporal\.io|testcontainers|chromedp|stripe-mock|golangci`)
	if found := unwanted.Find(read(t, os.DirFS("."), "go.mod")); found != nil {
		t.Errorf("go.mod has %s, which belongs in a module of its own", found)
	}
}

func TestAStoreLinksNoOtherAdapterAndNoCLI(t *testing.T) {
	// Each is a part of an import path.
	neither := []string{"stripe", "midtrans", "adapters/rest", "spf13/cobra", "progressbar", "yaml", "opentelemetry", "prometheus", module + "cmd"}
	for store, driver := range map[string]struct{ own, other string }{
		"./adapters/postgres": {own: "jackc/pgx", other: "sqlite"},
		"./adapters/sqlite":   {own: "sqlite", other: "jackc/pgx"},
	} {
		linked := packages(t, store)[0].Deps
		find := func(part string) int {
			return slices.IndexFunc(linked, func(dep string) bool { return strings.Contains(dep, part) })
		}
		if find(driver.own) < 0 {
			t.Errorf("%s does not link %s, so this test is out of date", store, driver.own)
		}
		for _, part := range append([]string{driver.other}, neither...) {
			if i := find(part); i >= 0 {
				t.Errorf("%s links %s", store, linked[i])
			}
		}
	}
}
