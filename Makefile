# Each target sets up what it needs in .venv, so Python 3.11 or newer and make are enough.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

FIRE := rddl:Wildfire_MDP_ippc2014

demo: .venv/has-rddl .venv/has-minigrid
	$(BIN)/mdp-transfer compare gym:Taxi-v4 --discount 0.95
	$(BIN)/mdp-transfer transfer $(FIRE)/10 --source $(FIRE)/1 --source $(FIRE)/2 --method relational

# The second run has the JIT off, so that an index out of bounds in a kernel raises.
test: .venv/has-dev
	$(BIN)/pytest -q -n auto
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -q -n auto -m "not compiled"

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/has-dev
	$(BIN)/python docs/write_api.py

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
