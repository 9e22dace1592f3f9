# `make demo` and `make test` each set up what they need.
PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint benchmark lock programs bytecode

demo: .venv/product
	$(BIN)/titerwatch demo $(ARGS)

# Neighbouring tests stay in one process, and share their fixtures. Three leave no core for BLAS's own threads.
test: lint bytecode programs rigs/node/node_modules
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/tools bytecode programs rigs/node/node_modules
	$(BIN)/python -m benchmarks $(ARGS)

# As an install does. Under PYTHONDONTWRITEBYTECODE, each command and worker would compile the source anew.
bytecode: .venv/tools
	$(BIN)/python -m compileall -q titerwatch

lock: .venv/tools
	$(BIN)/pip freeze --exclude-editable > requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/tools: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

rigs/node/node_modules: rigs/node/package-lock.json
	cd rigs/node && npm ci --no-audit --no-fund
	touch $@

programs:
	SUDO=$(SUDO) sh rigs/install-programs.sh
