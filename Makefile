PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-real test-package docs lint bench bench-model

demo: .venv/installed
	@$(BIN)/midthought demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest -q -n 2 -m slow

test-real: .venv/installed-dev
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[real]'
	$(BIN)/pytest -q tests/real

test-package: .venv/installed-dev
	$(BIN)/pytest -q -n 2 tests/package

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.relay
	$(BIN)/python -m benchmarks.calls
	$(BIN)/python -m benchmarks.stress
	$(BIN)/python -m benchmarks.overview
	$(BIN)/python -m benchmarks.loop_detector cost
	$(BIN)/python -m benchmarks.scan
	$(BIN)/python -m benchmarks.salvage

bench-model: .venv/installed-dev
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[real]'
	$(BIN)/python -m benchmarks.rescue --out .rescue

docs: .venv/installed-dev
	$(BIN)/python -m tests.docs.reference > docs/commands.md

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[dev]'
	@touch .venv/installed $@
