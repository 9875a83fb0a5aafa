# The tests need onnxruntime, which has no build for a later Python than that of .python-version.
PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt

.PHONY: install bytecode demo test test-slow test-slow-sample lint types docs constraints

install: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) -e '.[dev]'
	touch $@

# An editable install compiles nothing, and where Python may not write bytecode every command would compile it anew.
bytecode: .venv/installed
	$(BIN)/python -m compileall -q matrix cli flows tasks deployments

demo: bytecode
	$(BIN)/dgem-matrix demo

test: .venv/installed-dev bytecode
	$(BIN)/pytest -q -n 3

test-slow: .venv/installed-dev bytecode
	$(BIN)/pytest -q -m slow

test-slow-sample: .venv/installed-dev bytecode
	$(BIN)/pytest -q -n 2 -m sampled

lint: types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=build/tree $(BIN)/lint-imports --no-cache

# mypy and import-linter need the five folders laid out as the one package that they are installed as.
types: .venv/installed-dev
	mkdir -p build/tree/dgem_matrix
	find build/tree -xtype l -delete
	ln -sf $(abspath $(wildcard matrix/*) cli flows tasks deployments) build/tree/dgem_matrix/
	$(BIN)/mypy

docs: .venv/installed-dev
	$(BIN)/python -m tests.support.manual > docs/commands.md

constraints: .venv/installed-dev
	$(BIN)/uv pip freeze --quiet --python $(BIN)/python --exclude-editable --exclude pip --exclude setuptools > constraints.txt
