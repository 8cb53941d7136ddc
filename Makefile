PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-cluster lint

NVIDIA := $(wildcard /proc/driver/nvidia/version)$(shell command -v nvidia-smi)

run: .venv/installed $(if $(NVIDIA),.venv/installed-cuda)
	$(BIN)/peakflow run $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup -m "not slow" $(ARGS)

# The slow tests: real servers, workers and Slurm, with kills and restarts, and whole fake nodes.
test-cluster: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m slow $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Checked first, since a .venv of too old a Python would stay and fail each later try.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "peakflow needs Python 3.11 or newer: name one, as in make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

# If this fails, it says why, and OpenCL measures the cards.
.venv/installed-cuda: .venv/installed
	-$(BIN)/peakflow install-cuda && touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/installed
