# Narrow a run, as in: make test MODULES=. PACKAGES=./engine TESTFLAGS='-run Cancel'
MODULES = $(sort $(patsubst %/go.mod,%,$(shell find . \( -name '.?*' -o -name testdata -o -name bin \) -prune -o -name go.mod -print)))
PACKAGES = ./...
TESTFLAGS =
BENCHFLAGS =

# What "make dist" builds, and what its binaries answer to --version.
PLATFORMS = linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
VERSION = $(shell git describe --tags --always --dirty 2>/dev/null)
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)/golangci-lint
# The directory of ruff and mypy. micromamba fills the default one, if there is a micromamba.
PYTHON_TOOLS ?= bin/python-tools/bin
NO_PYTHON_TOOLS := THE PYTHON EXAMPLE IS NOT LINTED: set PYTHON_TOOLS to a directory with ruff and mypy, or install micromamba.

# The race detector needs cgo, except on macOS. Go turns cgo off when it finds no C compiler.
# SQLite's translated C has its own memory, and watching that would take most of the time.
RACE = $(if $(filter 1 darwin,$(shell go env CGO_ENABLED GOOS)),-race $(UNWATCHED))
UNWATCHED := $(foreach package,libc memory sqlite/lib,-gcflags=modernc.org/$(package)=-race=false)
NO_RACE := NO RACE DETECTOR: it needs a C compiler, such as gcc, and CGO_ENABLED=1.

# each runs a command in every module, and fails if any run did.
each = status=0; for module in $(MODULES); do echo "== $$module"; (cd "$$module" && $(1)) || status=1; done; exit $$status

.PHONY: build dist test test-modules lint lint-go lint-python lint-alerts bench crashtest mutate bin/withpostgres

build:
	go build -o bin/ ./cmd/...

# Time zones are built in, since Windows and empty containers have none.
dist:
	rm -rf dist
	@for platform in $(PLATFORMS); do \
		out=dist/sekali-$$platform; case $$platform in windows-*) out=$$out.exe; esac; echo $$out; \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -buildvcs=false -tags timetzdata \
			-ldflags '-s -w -X github.com/sekali-go/sekali/cmd/cli.stampedVersion=$(VERSION)' -o $$out ./cmd/sekali || exit; \
	done
	cd dist && $(SHA256) sekali-* > SHA256SUMS

# See tools/withpostgres for where PostgreSQL comes from.
test: bin/withpostgres
	@[ -n "$(RACE)" ] || { echo "$(NO_RACE)" >&2; [ "$$CI" != true ]; }
	@bin/withpostgres $(MAKE) --no-print-directory test-modules
	@[ -n "$(RACE)" ] || echo "$(NO_RACE) The tests ran without it." >&2

# "make lint" runs all of go vet, of which go test would repeat a part.
test-modules:
	@$(call each,go test $(RACE) -vet=off -count=1 $(PACKAGES) $(TESTFLAGS))

lint: lint-go lint-python lint-alerts

lint-alerts:
	tools/promtool.sh check rules examples/deploy/alerts.yaml
	tools/promtool.sh test rules examples/deploy/alerts_test.yaml

ifeq ($(wildcard $(PYTHON_TOOLS)/mypy)$(shell command -v micromamba),)
lint-python:
	@echo "$(NO_PYTHON_TOOLS)" >&2; [ "$$CI" != true ]
else
lint-python: $(PYTHON_TOOLS)/mypy
	$(PYTHON_TOOLS)/ruff check --no-cache examples/python
	$(PYTHON_TOOLS)/ruff format --no-cache --diff examples/python
	$(PYTHON_TOOLS)/mypy --strict --python-version 3.10 --cache-dir /dev/null examples/python
endif

# Both tools compile what they check, which with the tests' flags is done once for all.
# In a workspace, the linter analyzes the dependencies once, and not again for each module.
lint-go: $(LINT)
	@$(call each,go vet $(RACE) $(PACKAGES))
	@export GOWORK="$(CURDIR)/bin/go.work" GOFLAGS="$$(go env GOFLAGS) $(RACE)"; \
		rm -f "$$GOWORK" && go work init $(sort . $(MODULES)) && \
		$(LINT) run $(foreach module,$(MODULES),$(addprefix $(module)/,$(PACKAGES)))

bench: bin/withpostgres
	bin/withpostgres go -C bench run . $(BENCHFLAGS)

# The long run. It starts clusters of its own.
crashtest:
	go -C internal/crashtest test -v -count=1 -timeout 60m -run 'Crashes/keeps' . -long $(TESTFLAGS)

mutate: bin/withpostgres
	bin/withpostgres go -C tools run ./mutate $(TESTFLAGS)

bin/withpostgres:
	@go -C tools build -o ../$@ ./withpostgres

$(LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

bin/python-tools/bin/mypy:
	micromamba create --quiet --yes --prefix "$(CURDIR)/bin/python-tools" --channel conda-forge ruff mypy
