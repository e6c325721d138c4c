# Each target makes .venv and installs what it needs, so it works on a fresh clone.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/core
	$(BIN)/radiopipe demo

test: .venv/all
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadfile

lint: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/core: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

# pyradiomics, the tests' reference, is built from source: that needs a C++ compiler, but not CUDA.
.venv/all: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	CMAKE_ARGS=-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON \
		$(BIN)/pip install -q -e ".[deep,video,cluster,pyradiomics,dev]"
	touch $@ .venv/core
