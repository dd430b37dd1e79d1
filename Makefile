# Each target first makes a virtual environment and builds the core in it, if that is not yet done.
PYTHON ?= python3
VENV ?= .venv
ARGS ?=

PY := $(abspath $(VENV))/bin/python
BUILT := $(VENV)/.built
CORE := $(shell find fastreg -name '*.p[yx][xdi]' -o -name '*.[ch]')
SANITIZED := $(abspath build/sanitize)
# The workers fill the cores, so BLAS gets one thread unless a test asks for more.
PYTEST := OPENBLAS_NUM_THREADS=1 $(PY) -m pytest -n auto --maxprocesses=8 --dist=worksteal

.PHONY: build demo test test-slow fuzz lint examples bench sanitize wheel-check clean

build: $(BUILT)

$(BUILT): pyproject.toml setup.py $(CORE)
	$(if $(filter pyproject.toml,$?),\
	    $(PYTHON) -m venv $(VENV) && $(PY) -m pip install --quiet --editable ".[dev]",\
	    $(PY) setup.py --quiet build_ext --inplace)
	touch $@

demo: build
	$(PY) examples/demo.py

test: build
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: build
	$(PYTEST) -m slow $(ARGS)

fuzz: build
	OPENBLAS_NUM_THREADS=1 $(PY) -m tests.fuzz $(or $(ARGS),0 10000)

lint: build
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

examples: build
	mkdir -p build/examples
	cd build/examples && for example in ../../examples/*.py; do $(PY) $$example || exit; done

bench: build
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(PY) -m pytest $(or $(ARGS),benchmarks)

# Python itself is not instrumented, so the runtime is preloaded and its leak reports are off.
sanitize: build
	mkdir -p $(SANITIZED)
	tar -c --exclude='*.so' fastreg tests docs benchmarks examples *.md LICENSE \
	    pyproject.toml setup.py | tar -x -C $(SANITIZED)
	cd $(SANITIZED) && export FASTREG_SANITIZE=1 && $(PY) setup.py --quiet build_ext --inplace && \
	    LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)" \
	    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONPATH=$(SANITIZED) \
	    $(PYTEST) -m "not slow" --capture=sys $(ARGS)

# Build a wheel from the source distribution, and run the main job on it in a new environment.
wheel-check: build
	rm -rf dist build/wheel-check
	$(PY) -m build > /dev/null
	$(PYTHON) -m venv build/wheel-check
	build/wheel-check/bin/python -m pip install --quiet "$$(ls dist/*.whl)[plot]" Cython setuptools
	cd build/wheel-check && bin/python -I ../../examples/demo.py
	cd build/wheel-check && cp ../../examples/cython/* . && bin/cythonize -qi refits.pyx && \
	    bin/python run_refits.py

clean:
	rm -rf build dist fastreg/_native/*.so $(BUILT)
