PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# pip would compile on one core, and the libraries' own tests too.
COMPILE := -$(BIN)/python -m compileall -qq -j 0 -x '/(tests?|testing/_internal)/' .venv/lib
# Three processes fill two cores, as a browser test often waits. A library's further threads would only spin.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile
# Something of each stage from a file to a verdict, in under a minute.
QUICK := tests/ais/test_frames.py tests/features tests/detectors/test_methods.py tests/model/test_model_file.py \
	tests/events/test_jump_events.py tests/events/test_close_encounters.py tests/cases/test_case_list.py \
	tests/cases/test_changes.py tests/workspace/test_verdict_matching.py

.PHONY: run test quick bench

run: .venv/installed
	$(BIN)/trajad

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -qq trajad_core
	$(PYTEST)

quick: .venv/installed-dev
	$(PYTEST) $(QUICK)

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing. The first time takes a few minutes."
	$(INSTALL) .
	$(COMPILE)
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[cluster,dev,$*]"
	$(COMPILE)
	touch $@
