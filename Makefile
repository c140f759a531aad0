PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test endure lint model bench bench-recovery system-packages

demo: $(VENV)/installed
	$(BIN)/testbed demo

# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE each would compile the source.
test: $(VENV)/installed-dev system-packages
	$(BIN)/python -m compileall -q testbed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist worksteal

endure: $(VENV)/installed-dev system-packages
	TESTBED_ENDURANCE=full $(BIN)/pytest -s tests/endurance

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Without the two limits, glibc hands each large array back to the kernel, and training takes longer.
model: $(VENV)/installed
	OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=1000000000 \
		$(BIN)/python -m testbed.pretraining --seed $(or $(SEED),0)

bench: $(VENV)/installed-dev system-packages
	$(BIN)/python -m tests.benchmarks $(TABLES)

bench-recovery: $(VENV)/installed-dev system-packages
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.benchmarks $(or $(TABLES),access links walks)

# libiio for the drivers, and its own tools and Hamlib's as independent clients of the emulator.
# iproute2 makes the two hosts of the link's test.
SYSTEM := libiio0 libiio-utils libhamlib-utils iproute2
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
system-packages:
	@if ! command -v iio_info >/dev/null || ! command -v rotctl >/dev/null || ! command -v ip >/dev/null; then \
		echo "The tests need these system packages, which apt-get will now install: $(SYSTEM)"; \
		$(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq $(SYSTEM) >/dev/null; \
	fi

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	@echo "Installing into $(VENV). torch is large, so this takes a minute or more."
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	@echo "Installing the test tools into $(VENV)."
	$(INSTALL) --editable '.[dev]'
	@touch $@
