PYTHON ?= python3
BIN := .venv/bin
RUN := runs/demo_$(shell date +%Y-%m-%d_%H-%M-%S)

.PHONY: demo test

demo: .venv/installed
	$(BIN)/crowdnet train dataset=demo run_dir=$(RUN)
	$(BIN)/crowdnet count $(RUN)/frames/test --every 10 --model $(RUN)/model.onnx --overlay $(RUN)/overlays

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	touch $@
