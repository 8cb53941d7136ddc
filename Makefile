PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-cluster lint

run: .venv/installed
	$(BIN)/peakflow run $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

# A real server and workers, with kills and restarts. It takes about four minutes.
test-cluster: .venv/installed-dev
	$(BIN)/pytest tests/cluster $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/installed
