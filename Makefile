# Each target sets up what it needs in .venv. DATA names a folder of real streams (docs/data.md),
# and ARGS goes to the benchmark, as in: make paper DATA=streams ARGS="--n 10 --seeds 2"
PYTHON ?= python3
BIN := .venv/bin
# Few of the installed modules are ever imported, so each is compiled when it first is.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE
CORE := setup.py imrc/_core.pyx imrc/_simd.h $(wildcard imrc/_auto/*.pyx imrc/_auto/*.h)
OPTIONS := $(if $(DATA),--data "$(DATA)") $(ARGS)

export OMP_NUM_THREADS = 1
export OPENBLAS_NUM_THREADS = 1

.PHONY: demo test lint browser floors sanitize package bench accuracy tables ablation coverage paper clean
.PRECIOUS: .venv/.%

demo: .venv/.demo
	$(BIN)/python examples/demo.py

test: .venv/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint imrc/_core.pyx imrc/_auto/*.pyx
	$(BIN)/mypy

browser: .venv/.test
	$(BIN)/python -m pytest -q -m browser

floors: .venv/.build
	.ci/floors "$(CURDIR)/$(BIN)/python" -n auto --maxprocesses 4

sanitize: .venv/.test .venv/.build
	.ci/sanitize "$(CURDIR)/$(BIN)/python"

package: .venv/.build
	.ci/package "$(CURDIR)/$(BIN)/python"

bench: .venv/.boosting .venv/.cli
	$(BIN)/python -m bench $(OPTIONS)

accuracy ablation coverage paper: .venv/.bench
	$(BIN)/python -m bench.$@ $(OPTIONS)

tables: .venv/.boosting
	$(BIN)/python -m bench.tables $(OPTIONS)

clean:
	rm -rf .venv build dist out imrc/*.so imrc/_auto/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Installs the extra of that name, and compiles the core in place.
.venv/.%: pyproject.toml $(CORE) | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@

.venv/.lint: pyproject.toml | $(BIN)/python
	$(INSTALL) cython-lint mypy ruff
	touch $@

.venv/.build: pyproject.toml | $(BIN)/python
	$(INSTALL) build "Cython>=3.1" "setuptools>=77" uv
	touch $@
