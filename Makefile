PYTHON ?= python3
BIN := .venv/bin
# pip would turn every module into bytecode, on one core, which doubles its time. Python does that on import.
PIP := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint .ci/constraints.txt
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install dev run test lint kafka reference

install: .venv/installed
	@$(BIN)/streamnb compile

dev: .venv/dev

run: .venv/installed
	@$(BIN)/streamnb compile --no-mail
	@$(BIN)/python examples/demo.py

test: dev install
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/installed
	$(BIN)/python -m tests.command_reference

kafka: dev
	$(BIN)/python -m tests.kafka.broker

.venv/installed: pyproject.toml .ci/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "streamnb needs Python 3.11 or later: try make PYTHON=python3.11")'
	@echo "Installing streamnb and its dependencies into .venv"
	@$(PYTHON) -m venv .venv
	@$(PIP) --editable .
	@touch $@

.venv/dev: .venv/installed
	@echo "Installing the tools for tests and lint"
	@$(PIP) --editable '.[dev]'
	@$(BIN)/python -m compileall -qq -j0 .venv/lib
	@touch $@
