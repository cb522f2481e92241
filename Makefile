PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# The installed sites are copies, so a change to one means installing again.
INSTALLED_FROM := pyproject.toml $(wildcard sites/*/*)

.PHONY: demo test lint sites docs

demo: .venv/runtime
	$(BIN)/gsmloc demo

test: .venv/dev
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

sites: .venv/runtime
	$(BIN)/python sites/regenerate.py

docs: .venv/dev
	$(BIN)/cog -r docs/commands.md

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/runtime: $(INSTALLED_FROM) | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: $(INSTALLED_FROM) | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/runtime
