PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
# The sample data that the real-data tests and the studies read.
GEOFISH_DATA ?= ../shared/data
export GEOFISH_DATA
# uv installs no bytecode, so without a cache of it every process would take seconds more to start.
unexport PYTHONDONTWRITEBYTECODE

DEMO := .venv-demo/bin
DEV := .venv/bin
CONDA := .venv-xesmf/bin

# uv installs much faster than pip.
install = $(1)/python -m pip install --quiet uv && $(1)/python -m uv pip install --quiet --system-certs --python $(1)/python

.PHONY: demo test test-all s3-server test-install test-xesmf lint docs studies benchmarks constraints

demo: $(DEMO)/.installed
	$(DEMO)/geofish demo --out geofish-demo

# Several processes share the cores, so no library's idle threads may spin.
test test-install test-xesmf: export OMP_WAIT_POLICY = passive
test test-install test-xesmf: export OPENBLAS_NUM_THREADS = 1

test: $(DEV)/.installed
	$(DEV)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(OPTIONS)

# Also the slow tests that CI has no time for.
test-all: OPTIONS = --thorough
test-all: test

# A wheel, built by way of the source distribution, in a new environment without extras.
test-install: $(DEV)/.installed
	rm -rf build/wheel .venv-install
	$(DEV)/python -m uv build --quiet --system-certs --python $(DEV)/python --out-dir build/wheel
	$(PYTHON) -m venv --without-pip .venv-install
	$(DEV)/python -m uv pip install --quiet --system-certs --python .venv-install/bin/python --constraint constraints.txt build/wheel/*.whl
	GEOFISH_INSTALLED=.venv-install $(DEV)/pytest tests/installed/*.py

# Needs micromamba, since xESMF is on conda-forge only.
test-xesmf: $(CONDA)/.installed
	$(CONDA)/python -m pytest tests/with_xesmf/*.py

# With it, `make test` also tries S3 and a cluster. Needs micromamba.
s3-server: .venv-s3/bin/weed

.venv-s3/bin/weed:
	micromamba create --yes --quiet --prefix ./.venv-s3 --override-channels --channel conda-forge seaweedfs

lint: $(DEV)/.installed
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports

# The recipe reference and the JSON schema.
docs: $(DEV)/.installed
	$(DEV)/python docs/generate.py

studies: $(DEV)/.installed
	for recipe in tests/studies/*.yaml; do $(DEV)/geofish run $$recipe --data $(GEOFISH_DATA) || exit 1; done

# Writes the tables of docs/performance.md. TABLES may name some of them, or `all`.
benchmarks: $(DEV)/.installed .venv-peers/bin/.installed
	$(call install,$(DEV)) --constraint constraints.txt xagg woodelf-explainer gnnwr
	$(DEV)/python -m benchmarks $(TABLES)

# Pins the latest releases that fit together.
constraints: $(DEV)/.installed
	$(DEV)/python -m uv pip compile --quiet --system-certs --python $(DEV)/python --upgrade --extra dev --no-annotate \
		--custom-compile-command "make constraints" --output-file constraints.txt pyproject.toml

$(DEMO)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-demo
	$(call install,$(DEMO)) --constraint constraints.txt --editable .
	touch $@

$(DEV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(call install,$(DEV)) --constraint constraints.txt --editable ".[dev]"
	touch $@

$(CONDA)/.installed: pyproject.toml constraints.txt
	rm -rf .venv-xesmf
	micromamba create --yes --quiet --prefix ./.venv-xesmf --override-channels --channel conda-forge python=$(PYTHON_VERSION) pip xesmf
	$(call install,$(CONDA)) --editable . pytest pytest-timeout hypothesis
	touch $@

.venv-peers/bin/.installed:
	rm -rf .venv-peers
	micromamba create --yes --quiet --prefix ./.venv-peers --override-channels --channel conda-forge pip cdo xesmf netcdf4 dask zarr
	$(call install,.venv-peers/bin) pygam xgboost-cpu scikit-learn
	touch $@
