PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: run demo test lint bench bench-all faults

run: .venv/installed
	$(BIN)/twodoors serve $(ARGS)

demo: .venv/installed
	$(BIN)/twodoors demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --quiet --numprocesses 3 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.serving $(ARGS)

bench-all: .venv/installed-dev
	$(BIN)/python -m benchmarks.serving all
	$(BIN)/python -m benchmarks.clients
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.analysis
	$(BIN)/python -m benchmarks.storage

faults: .venv/installed-dev
	$(BIN)/python -m tests.faults $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "twodoors needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed
