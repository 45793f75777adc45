PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
DESK_HOME := $(or $(NIGHTDESK_HOME),$(HOME)/.nightdesk)

.PHONY: run test lint agents synapse dev demo package bench crashes

run: $(VENV)/.runtime
	@for log in audit sentinel-events; do ln -sfn "$(DESK_HOME)/logs/$$log.jsonl" logs/$$log.jsonl; done
	@exec $(BIN)/nightdesk run

test: dev
	tests/isolate.sh $(BIN)/python -m pytest -q -n auto $(ARGS)

demo: $(VENV)/.runtime
	@$(BIN)/python -m demo

bench: dev
	tests/isolate.sh $(BIN)/python -m tests.bench $(ARGS)

crashes: dev
	tests/isolate.sh $(BIN)/python -m tests.crashes $(ARGS)

package:
	PYTHON=$(PYTHON) tests/package.sh

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The agent CLIs that the end-to-end tests drive. Needs npm.
agents:
	npm install --no-audit --no-fund --no-package-lock --prefix .agents $$(cat tests/e2e/agents.txt)

# The Matrix server that the tests run. Its dependencies would clash with ours.
synapse:
	$(PYTHON) -m venv .synapse
	.synapse/bin/python -m pip install --quiet --disable-pip-version-check matrix-synapse==1.163.2

dev: $(VENV)/.dev

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nightdesk needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.runtime
