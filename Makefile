PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint browser sandbox install

run: install
	$(BIN)/hackrun $(ARGS)

test: lint browser sandbox
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

browser: install
	@sh scripts/install_browser.sh

sandbox: install
	@sh scripts/install_sandbox.sh

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
