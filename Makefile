PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SECONDS ?= 600
OFFLINE := $(if $(wildcard wheels),--no-index --find-links wheels)

.PHONY: demo test test-quick test-slow test-torch test-embedders test-windows test-arm fuzz gpu-report wheels lint docs clean

# MODEL reaches the shell through the environment, so a path may hold spaces and quotes.
demo: $(VENV)/installed
	$(BIN)/python examples/demo.py $${MODEL:+"$$MODEL"}

test: $(VENV)/installed-for-tests
	$(BIN)/python -m pytest -n auto

# Every pass's filecheck tests, and the numeric tests that find the most for their time.
test-quick: $(VENV)/installed-for-tests
	$(BIN)/python -m pytest -n auto tests/test_filecheck.py tests/dialects tests/project/test_layout.py \
	  tests/passes/test_numerics.py tests/passes/test_schedules.py

# The exhaustive sweeps, of which `make test` runs a share.
test-slow: $(VENV)/installed-for-tests
	$(BIN)/python -m pytest -n auto -m slow

# Whole networks of transformers and timm, whose packages conflict with those of the other tests.
test-torch: $(VENV)/installed-for-torch
	STAIR_CACHE_BYTES=0 $(VENV)/torch/bin/python -m pytest --noconftest -m '' tests/pytorch/*.py

# Packages that embed ONNX Runtime, run unchanged on Stair. Two of them download a model.
test-embedders: $(VENV)/installed-for-embedders
	$(VENV)/embedders/bin/python -m pytest --noconftest -s tests/tools/embedding_packages.py

# The tests in Windows' Python under Wine, and a share of them in an Arm Python under qemu.
# OPTIONS go to pytest.
test-windows: $(VENV)/installed-for-tests
	VENV=$(VENV) tests/systems/windows.sh $(OPTIONS)

test-arm: $(VENV)/installed-for-tests
	VENV=$(VENV) tests/systems/arm.sh $(OPTIONS)

docs: $(VENV)/installed
	$(BIN)/python -m stair.tools.reference docs/reference
	$(BIN)/python -m stair.tools.operators > docs/operators.md

# As in: make fuzz SECONDS=3600 OPTIONS='--kinds cpu wasm --seed 0'
fuzz: $(VENV)/installed-for-tests
	PYTHONPATH=tests/support $(BIN)/python -m fuzz --seconds $(SECONDS) $(OPTIONS)

# As in: make gpu-report OPTIONS='--target webgpu --networks resnet18'
gpu-report: $(VENV)/installed-for-tests
	$(BIN)/python -m stair.tools.bench.gpu_report $(OPTIONS)

# All that `make test` and `make gpu-report` install, for a like machine that has no network.
wheels: | $(BIN)/python
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --wheel-dir wheels.partial setuptools '.[test]'
	rm -rf wheels build wheels.partial/stair-*
	mv wheels.partial wheels

lint: $(VENV)/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/pyright --pythonpath $(BIN)/python --pythonplatform Windows targets/runtime/system

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/installed-for-torch: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv $(VENV)/torch
	$(VENV)/torch/bin/python -m pip install --quiet --editable '.[test-architectures]'
	touch $@

$(VENV)/installed-for-embedders: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv $(VENV)/embedders
	$(VENV)/embedders/bin/python -m pip install --quiet --editable '.[test-embedders]'
	touch $@

$(VENV)/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(OFFLINE) --editable '.[test]'
	touch $@ $(VENV)/installed
