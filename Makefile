PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-cluster lint

# auto, 12, 13 or no
CUDA = auto
HAS_NVIDIA := $(wildcard /proc/driver/nvidia/version)$(shell command -v nvidia-smi)
WANTS_CUDA := $(if $(filter auto,$(CUDA)),$(HAS_NVIDIA),$(filter-out no,$(CUDA)))
# It has no stamp, since the driver and the cards can change. With nothing to do it takes a second.
ADD_CUDA := $(if $(WANTS_CUDA),@$(BIN)/peakflow install-cuda $(addprefix --cuda=,$(filter-out auto,$(CUDA))) \
	|| echo "make: going on without installing CUDA. CUDA=no skips this step" >&2)

run: .venv/installed
	$(ADD_CUDA)
	$(BIN)/peakflow run $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup -m "not slow" $(ARGS)

# The slow tests: real servers, workers and Slurm, with kills and restarts, whole fake nodes, and the report in Chromium.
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

# The development tools bring NVRTC 13, which the driver or a card may be too old for.
.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(ADD_CUDA)
	touch $@ .venv/installed
