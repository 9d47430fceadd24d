PYTHON ?= python$(file <.python-version)
INSTALL = .venv/bin/pip install --constraint constraints.txt --editable
TORCH = deploy/torch-for-this-machine .venv/bin/pip

.PHONY: demo test lint

demo: .venv/installed
	.venv/bin/bmcad demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 tests/isolated .venv/bin/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv/bin/pip
	$(TORCH) torch
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | .venv/bin/pip
	$(TORCH) torch torchvision
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
