# The Python of .python-version if it is installed. Any from 3.14 on works: make test PYTHON=python3.15 VENV=.venv315
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN = $(VENV)/bin
# The CUDA wheels are several gigabytes, so only a machine with an NVIDIA GPU gets them.
EXTRAS = serve$(shell nvidia-smi -L >/dev/null 2>&1 && echo ,cuda12)
INSTALL = $(BIN)/python -m pip install --quiet --no-compile --editable
# Python compiles only the modules that are imported, and keeps them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint install bundled

demo: install
	$(BIN)/python decode.py --model bundled --sentence "j ai soif ."
	$(BIN)/python train.py --config configs/tiny.py
	$(BIN)/python decode.py --model runs/tiny --sentence "j ai soif ."
	$(BIN)/python decode.py --model runs/tiny --sentence "Ma sœur ne veut pas laver la voiture rouge."

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -n 2 -m "not slow"

test-slow: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n 2 -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Retrains the package's model, into runs/bundled-export. The last epoch is mostly source variants.
bundled: install
	$(BIN)/python train.py --config configs/bundled.py
	$(BIN)/python train.py --init runs/bundled --train builtin:tatoeba/train --workdir runs/bundled-typed --epochs 1 \
		$(addprefix --set ,data.source_variation=0.7 data.hold_out=false model.dropout=0.05 optimizer.batch_rows=64 \
		optimizer.rate=0.0015 optimizer.embedding_boost=2 optimizer.warmup_steps=100 optimizer.cooldown=0.7)
	$(BIN)/nmt-jax export --model runs/bundled-typed --output runs/bundled-export

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) ".[$(EXTRAS)]"
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(INSTALL) ".[$*]"
	touch $@
