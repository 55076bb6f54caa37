# Needs Linux, Python 3.11 or newer, git and make. Everything else goes into $(VENV) and ~/.cache.
PYTHON ?= python3
VENV ?= .venv
MARKS ?= not long
BIN := $(VENV)/bin
# The oldest supported versions, which are the ones that Zero-to-JupyterHub 4.4 ships, and the
# first JupyterLab 4.
OLDEST := "jupyterhub==5.5.*" "jupyterhub-kubespawner==7.0.*" "jupyterlab==4.0.*"
# The tests that depend most on those versions' own behaviour.
TOUCH_UPSTREAM := tests/browser/test_jupyterlab.py::test_a_day_of_cells_and_jobs_in_spanish \
	$(patsubst %,tests/integration/hub/test_%.py,admission lifecycle outside_labs pods)

.PHONY: demo test test-long test-fast test-oldest test-chart test-node test-neighbours test-snakemake bench chaos lint messages docs screenshots

demo: $(VENV)/.runs
	@$(BIN)/labspawner sandbox --dir .sandbox $(ARGS)

# Three workers suit two cores, since much of a test is waiting for the cluster. Reordered,
# the files with a few long tests would all come last.
test: $(VENV)/.develops
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder -m '$(MARKS)' $(ARGS)

test-long:
	$(MAKE) test MARKS=long

# Needs no cluster, and no PostgreSQL.
test-fast: $(VENV)/.develops
	$(BIN)/pytest --numprocesses 2 --dist worksteal -k 'not postgresql' tests/unit tests/controllers $(ARGS)

test-oldest:
	$(MAKE) test VENV=.venv-oldest PINS='$(OLDEST)' ARGS='$(or $(ARGS),$(TOUCH_UPSTREAM))'

# Z2JH_CHART is a local copy of the chart. Its hub is of the oldest versions.
test-chart:
	$(MAKE) .venv-oldest/.develops VENV=.venv-oldest PINS='$(OLDEST)'
	.venv-oldest/bin/python -m tests.chart $(ARGS)

test-node: $(VENV)/.develops
	$(BIN)/python -m tests.node $(ARGS)

# KUEUE_SOURCE and KFP_SOURCE are local checkouts of Kueue and of Kubeflow Pipelines.
test-neighbours: $(VENV)/.develops
	$(BIN)/pytest tests/neighbours --ignore tests/neighbours/test_snakemake.py $(ARGS)

# It brings pandas and much else, so it has an environment of its own.
test-snakemake:
	$(MAKE) test VENV=.venv-snakemake PINS='snakemake snakemake-executor-plugin-slurm' ARGS='tests/neighbours/test_snakemake.py $(ARGS)'

bench: $(VENV)/.develops
	$(BIN)/python -m benchmarks $(ARGS)

chaos: $(VENV)/.develops
	$(BIN)/python -m tests.chaos $(ARGS)

lint: $(VENV)/.develops
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

messages: $(VENV)/.develops
	$(BIN)/python -m tools.catalogues

docs: $(VENV)/.develops
	$(BIN)/python -m tools.settings_page
	$(BIN)/python -m tools.openapi

screenshots: $(VENV)/.develops
	$(BIN)/python -m tools.screenshots $(ARGS)

$(VENV)/.runs: setup.cfg | $(BIN)/pip
	@echo "Installing labspawner into $(VENV) (first run only)…"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.develops: setup.cfg | $(BIN)/pip
	@echo "Installing labspawner and its test tools into $(VENV)…"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]' $(PINS)
	@# jsonschema does without it, and importing it is two thirds of each start of a hub.
	@$(BIN)/pip uninstall --quiet --yes rfc3987-syntax
	@touch $@ $(VENV)/.runs

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one with: make PYTHON=python3.11")'
	@$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); echo "On Debian and Ubuntu, install python3-venv."; exit 1; }
