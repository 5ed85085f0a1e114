PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
#: The folder that holds the labelled logs: `corpus/`, `cases/` and their like.
DATA ?= ../shared
REPLAY = $(BIN)/python $(DATA)/tools/replay_jobs.py $(DATA)/jobs --command $(abspath $(BIN))/runvitals

# The tests start the command hundreds of times, and use little of torch: compile on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test quick replay bench forecaster check-deploy clean

# Watch LOGS, or without them run the demo. ARGS go to the command.
run: $(VENV)/.run
	@set -f; exec $(BIN)/runvitals $(if $(LOGS),watch $(LOGS),demo) $(ARGS)

# Many tests wait for processes, so there are more workers than CI has cores.
test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	RUNVITALS_TEST_DATA=$(abspath $(DATA)) $(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

quick: $(VENV)/.dev
	$(BIN)/pytest -q -n 3 --dist worksteal -m "not slow" $(ARGS)

# Replay recorded jobs under the daemon, with their processes seen and unseen. It needs root.
replay: $(VENV)/.dev
	export XDG_STATE_HOME=$$(mktemp -d); trap 'rm -r "$$XDG_STATE_HOME"' EXIT; \
	$(REPLAY) & seen=$$!; $(REPLAY) --unseen; unseen=$$?; wait $$seen && exit $$unseen

# Speed and cost against their targets. It needs mtail. ARGS may name parts, such as `speed`.
bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(DATA) $(ARGS)

# Train the shipped weights again, on a GPU if there is one.
forecaster: $(VENV)/.dev
	mkdir -p build/field && tar -xf $(DATA)/field/open.tar.xz -C build/field
	$(BIN)/python -m benchmarks.forecast.rebuild $(DATA)/corpus $(DATA)/corpus-[23] build/field $(ARGS)

# Build the image and scan a log in it; have a real API server accept the manifests.
check-deploy:
	deploy/checks/image.sh
	deploy/checks/manifests.sh

clean:
	rm -rf $(VENV)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"runvitals needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --disable-pip-version-check -e .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q --disable-pip-version-check --no-compile -c constraints.txt -e '.[dev,train]'
	@touch $@ $(VENV)/.run
