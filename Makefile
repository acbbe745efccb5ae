# Every target installs what it needs first. docs/install.md has the details.

PREFIX ?= $(HOME)/.local
DESTDIR ?=
CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
PRESV := $(TARGET)/release/presv

.PHONY: build demo test lint install uninstall dist test-install bench campaign setup setup-tests
.NOTPARALLEL:

build: setup
	$(CARGO) build --release --locked

# Proves one output of PLuTo and refutes another.
demo: build
	@scripts/demo "$(PRESV)"

test: setup-tests
	$(CARGO) test --workspace --locked

lint:
	@scripts/setup lint
	@CARGO="$(CARGO)" scripts/lint

install: build
	@scripts/install "$(PRESV)" "$(DESTDIR)$(PREFIX)"

uninstall:
	@scripts/install --remove "$(DESTDIR)$(PREFIX)"

# An archive that runs from any folder.
dist: build
	@scripts/dist "$(PRESV)" "$(TARGET)/dist"

# Tries `make install`, `make dist` and `cargo install --git`, each outside the checkout.
test-install:
	@scripts/setup system-z3
	+@MAKE="$(MAKE)" CARGO="$(CARGO)" scripts/test-install "$(TARGET)"

bench: build
	"$(PRESV)" bench bench-programs
	$(CARGO) bench --locked --bench paths --bench affine

# The differential campaign at full length.
campaign: setup-tests
	$(CARGO) test --release --locked --test campaign -- --ignored --nocapture

setup:
	@scripts/setup

setup-tests:
	@scripts/setup tests
