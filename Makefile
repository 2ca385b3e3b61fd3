PYTHON ?= python3
BIN := .venv/bin
# The release that the tests and figures were made with.
TORCH ?= torch==2.13.0
DATA ?= $(ROADCAST_TEST_DATA)/data
LOADERS ?= 0

.PHONY: demo picture test test-devkit lint bench train train-roads train-occupancy pack

demo: .venv/.installed
	$(BIN)/roadcast generate "a truck cuts in from the left on a rainy night and we brake" --out runs/demo --overwrite

picture: demo
	$(BIN)/python recipes/demo_picture.py runs/demo/video.mp4 docs/demo.webp

test: .venv/.developing
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

# nuScenes' devkit needs an older numpy, and so an environment of its own.
test-devkit: .venv/.developing .venv-devkit/.installed
	ROADCAST_DEVKIT="$(CURDIR)/.venv-devkit/bin/python" $(BIN)/pytest tests/test_export.py -k devkit

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.developing
	$(BIN)/roadcast bench $(addprefix --occupancy ,$(firstword $(wildcard $(DATA)/nuscenes/gts/*/*/labels.npz)))

train: .venv/.developing
	$(BIN)/roadcast train video --data recipes/small.json --root "$(DATA)" --out runs/corrector --examples 4000 --encoder-steps 8000 --steps 400 --loaders $(LOADERS) --resume
	$(BIN)/roadcast train restorer --data recipes/small.json --root "$(DATA)" --out runs/restorer --start-from runs/corrector/model --restraint 0.2 --likeness 0.7 --loaders $(LOADERS) --resume
	$(BIN)/roadcast train painter --data recipes/small.json --root "$(DATA)" --out runs/small --start-from runs/restorer/model --loaders $(LOADERS) --resume

train-roads: .venv/.developing
	$(BIN)/roadcast train roads --data recipes/roads.json --root "$(DATA)" --out runs/roads --resume

train-occupancy: .venv/.developing
	$(BIN)/roadcast train occupancy --out runs/occupancy --data recipes/occupancy.json --root "$(DATA)" --resume

pack: .venv/.installed
	$(BIN)/python recipes/pack.py recipes/small.json "$(DATA)" pack

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)" --editable .
	touch $@

.venv/.developing: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv-devkit/.installed:
	$(PYTHON) -m venv .venv-devkit
	.venv-devkit/bin/pip install --quiet --no-compile nuscenes-devkit==1.2.0
	touch $@
