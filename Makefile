PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs wheel-check dev

demo: .venv/.demo
	$(BIN)/python examples/demo.py

# Two test processes, so each keeps to one thread.
test: .venv/.test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: .venv/.lint .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs .venv/.test
	$(BIN)/sphinx-build -W --keep-going -q -b html docs docs/_build/html

wheel-check: .venv/.lint
	$(BIN)/python .ci/check_install.py

dev: .venv/.test .venv/.lint .venv/.docs .venv/.benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

# .venv/.NAME records that the extra NAME is installed.
.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@
