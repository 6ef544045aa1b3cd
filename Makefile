PYTHON ?= python3
BIN := venv/bin

.PHONY: install demo demo-stop test e2e e2e-long real-charts docs

install: venv/installed

# Pulumi.yaml names this folder, so `pulumi` and the tests use the same libraries.
venv/installed: requirements.txt requirements-dev.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "gpucluster needs Python 3.10 or later. Set PYTHON.")'
	$(PYTHON) -m venv venv || { echo "On Debian and Ubuntu, install python3-venv first."; exit 1; }
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt -e .
	touch $@

demo: install
	@$(BIN)/python -m lab.demo

demo-stop: install
	@$(BIN)/python -m lab.demo stop

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -q

# One lab runs at a time, so a demo that is still up goes first.
e2e: demo-stop
	$(BIN)/pytest -v --durations=15 -m "not long" tests/e2e

e2e-long: demo-stop
	$(BIN)/pytest -v --durations=15 -m long tests/e2e

real-charts: demo-stop
	GPUCLUSTER_REAL_CHARTS="$(CHARTS)" $(BIN)/pytest -v tests/charts tests/e2e/test_site.py

docs: install
	$(BIN)/python -m components.config.reference
