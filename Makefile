PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXTRAS := test,lint,dask,docs
# rpy2 cannot be installed without R.
ifneq ($(shell command -v R),)
EXTRAS := $(EXTRAS),r
endif
INSTALLED := $(VENV)/.installed-$(EXTRAS)

.PHONY: install demo test lint docs check-wheel

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$(EXTRAS)]"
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

docs: install
	$(BIN)/sphinx-build --fail-on-warning --quiet docs docs/_build

# Build the wheel from the sdist, and run the demo from it in a clean environment elsewhere.
check-wheel: install
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(BIN)/hatchling build --target sdist --directory "$$work"; \
	$(PYTHON) -m venv "$$work/venv"; cd "$$work"; \
	venv/bin/pip wheel --quiet --no-deps *.tar.gz; \
	venv/bin/pip install --quiet *.whl; \
	venv/bin/pybrainmix demo --out demo --quiet; test -s demo/report.html
