PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# rpy2 cannot be installed without R.
EXTRAS := test,lint,dask$(if $(shell command -v R),-r)
INSTALLED := $(VENV)/.installed-$(EXTRAS)
comma := ,

.PHONY: install demo test lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$(subst -,$(comma),$(EXTRAS))]"
	touch $@

demo: install
	$(BIN)/pybrainmix demo --out demo --force

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
