PYTHON ?= python$(shell cat .python-version)
export PYTHON

BIN := $(CURDIR)/.venv/bin
IN_VENV := PATH="$(BIN):$$PATH"
PIP := $(IN_VENV) pip install --quiet --constraint constraints.txt
CPP := $(shell find core plugins tests -name '*.cpp' -o -name '*.hpp')
NATIVE := CMakeLists.txt $(shell find core plugins -name '*.?pp' -o -name '*.cmake' -o -name CMakeLists.txt)

.PHONY: demo test core-tests setup lint format check-wheel bench gpu sanitize hard-use docs

demo: setup
	$(IN_VENV) ptk demo

test: setup core-tests
	$(IN_VENV) ctest --test-dir build/core-tests --output-on-failure
	$(IN_VENV) OMP_WAIT_POLICY=passive pytest --numprocesses auto --maxprocesses 8 --dist loadfile

core-tests: .venv/.tools
	$(IN_VENV) cmake -S tests/core -B build/core-tests -G Ninja --log-level=WARNING
	$(IN_VENV) cmake --build build/core-tests

sanitize: .venv/.tools
	$(IN_VENV) cmake -S tests/core -B build/sanitized -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Debug \
	  -DCMAKE_CXX_FLAGS="-O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
	$(IN_VENV) cmake --build build/sanitized --target core_tests
	build/sanitized/core_tests

hard-use: setup
	$(IN_VENV) pytest tests/hard_use --numprocesses 2 --fuzz-seconds 600 --kills 50 -rP

docs: setup
	$(IN_VENV) python docs/tools/commands.py > docs/commands.md
	$(IN_VENV) mkdocs build --strict --quiet

setup: .venv/.built

.venv/pyvenv.cfg: .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { echo "Python 3.14 is needed: make PYTHON=/path/to/it"; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/.tools: .venv/pyvenv.cfg constraints.txt
	@sh core/cmake/system-libraries.sh
	$(PIP) pip scikit-build-core pybind11 cmake ninja 'patchelf; sys_platform == "linux"'
	@touch $@

.venv/.built: .venv/.tools pyproject.toml plugins/dela/pyproject.toml $(NATIVE)
	@echo "Installing the Python packages and compiling. The first time, this takes a few minutes."
	$(PIP) --no-build-isolation --config-settings build-dir=build/python --editable '.[dev]'
	$(PIP) --no-build-isolation --no-deps --editable plugins/dela
	@touch $@

.venv/.peers: .venv/.built
	$(PIP) --no-build-isolation --config-settings build-dir=build/python --editable '.[bench]'
	@touch $@

bench: .venv/.peers
	$(IN_VENV) python -m benchmarks $(ARGS)

gpu: .venv/.peers
	$(IN_VENV) python -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "torch finds no CUDA device")'
	$(IN_VENV) pytest -m cuda
	$(IN_VENV) python -m benchmarks layers networks training commands --device cuda $(ARGS)

lint: setup
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports
	@$(IN_VENV) clang-format --dry-run --Werror $(CPP)

format: setup
	$(IN_VENV) ruff check --fix-only .
	$(IN_VENV) ruff format .
	@$(IN_VENV) clang-format -i $(CPP)

check-wheel: setup
	$(IN_VENV) sh tests/packaging/check-wheel.sh
