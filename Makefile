# Ray, ONNX Runtime and scikit-image, which the tests use, have no builds for a later Python.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
RUN := runs/demo_$(shell date +%Y-%m-%d_%H-%M-%S)
COUNTING := footage live outputs overlay rtsp site_file status summary tracking zones

.PHONY: demo lint test test-counting

demo: .venv/installed
	$(BIN)/crowdnet train dataset=demo run_dir=$(RUN)
	$(BIN)/crowdnet count $(RUN)/frames/test --every 10 --model $(RUN)/model.onnx --overlay $(RUN)/overlays

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# Counting alone, without torch, on $(PYTHON) and on today's releases of the libraries that it needs.
test-counting:
	$(PYTHON) -m venv --clear build/counting
	build/counting/bin/pip install --group counting pytest pytest-xdist hypothesis openpyxl
	build/counting/bin/pip install --no-deps --editable .
	build/counting/bin/pytest tests/test_counting_install.py
	build/counting/bin/pip install --group summaries
	build/counting/bin/pytest --numprocesses 2 $(COUNTING:%=tests/test_%.py)

.venv/installed-dev: EXTRAS := [dev]
.venv/installed .venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".$(EXTRAS)"
	touch $@
