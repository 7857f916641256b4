PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
SCRIPT_TOOLS := node_modules/.package-lock.json

# Notebook kernels and nbgrader look for their programs on the path.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: book publish test lint install clean

book: $(INSTALLED)
	$(BIN)/jupyter-book build . --config _config.yml --toc book/_toc.yml -W --keep-going
	@echo "$(CURDIR)/_build/html/index.html"

publish: $(INSTALLED)
	$(BIN)/python book/publish.py

# A process for each core, on one thread each. One of them starts by building the site.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(PYTEST_ARGS)

lint: $(INSTALLED) $(SCRIPT_TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npx biome ci --error-on-warnings
	npx tsc

install: $(INSTALLED)

clean:
	rm -rf _build

# The last two steps shorten every start of Python. pip compiles no editable package, and
# rfc3987-syntax, an optional part of jsonschema, spends over a second building a parser for IRIs
# whenever a notebook tool is imported.
$(INSTALLED): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q course_lib
	$(BIN)/python -m pip uninstall --quiet --yes rfc3987-syntax
	touch $@

$(SCRIPT_TOOLS): package-lock.json
	npm ci --silent
