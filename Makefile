# Narrow a run, as in: make test MODULES=. PACKAGES=./engine TESTFLAGS='-run Cancel'
MODULES = $(sort $(patsubst %/go.mod,%,$(shell find . \( -name '.?*' -o -name testdata -o -name bin \) -prune -o -name go.mod -print)))
PACKAGES = ./...
TESTFLAGS =
BENCHFLAGS =

LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)/golangci-lint
# Name the directory of a ruff and a mypy of your own, to do without micromamba.
PYTHON_TOOLS ?= bin/python-tools/bin

# The race detector needs cgo, except on macOS. Go turns cgo off when it finds no C compiler.
RACE = $(if $(filter 1 darwin,$(shell go env CGO_ENABLED GOOS)),-race)
NO_RACE := NO RACE DETECTOR: it needs a C compiler, such as gcc, and CGO_ENABLED=1.

# each runs a command in every module, and fails if any run did.
each = status=0; for module in $(MODULES); do echo "== $$module"; (cd "$$module" && $(1)) || status=1; done; exit $$status

.PHONY: build test test-modules lint lint-go lint-python bench crashtest mutate bin/withpostgres

build:
	go build -o bin/ ./cmd/...

# See tools/withpostgres for where PostgreSQL comes from.
test: bin/withpostgres
	@[ -n "$(RACE)" ] || { echo "$(NO_RACE)" >&2; [ "$$CI" != true ]; }
	@bin/withpostgres $(MAKE) --no-print-directory test-modules
	@[ -n "$(RACE)" ] || echo "$(NO_RACE) The tests ran without it." >&2

test-modules:
	@$(call each,go test $(RACE) -count=1 $(PACKAGES) $(TESTFLAGS))

lint: lint-go lint-python

lint-python: $(PYTHON_TOOLS)/mypy
	$(PYTHON_TOOLS)/ruff check --no-cache examples/python
	$(PYTHON_TOOLS)/ruff format --no-cache --diff examples/python
	$(PYTHON_TOOLS)/mypy --strict --python-version 3.10 --cache-dir /dev/null examples/python

lint-go: $(LINT)
	@$(call each,go vet $(PACKAGES) && "$(CURDIR)/$(LINT)" run $(PACKAGES))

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
