# Every target first installs what it needs in .venv, at the locked versions, if that has yet to be done.
PYTHON ?= python3
BIN := .venv/bin
UV := uv==0.13.15
INSTALLER := scripts.uv_pip# or give INSTALLER=pip, which is slower
GPU := $(shell [ "$$(uname)" = Linux ] && nvidia-smi -L >/dev/null 2>&1 && echo yes || echo no)# or give GPU=no
ifeq ($(filter yes no,$(GPU)),)
$(error GPU must be yes or no)
endif
INSTALL = $(BIN)/python -m scripts.install --installer $(INSTALLER) $(if $(filter yes,$(GPU)),--gpu)

# Each of these files says that something has been installed.
ready = .venv/ready-$(GPU)-gpu-$(1)
BACKEND := $(or $(KERAS_BACKEND),tensorflow)
READY := $(call ready,$(BACKEND))
TOOLS := .venv/ready-tools
JAX := .venv/jax# the tests keep it apart, since TensorFlow spends a second importing it if it can
LOCKS := requirements.lock requirements-extras.lock pyproject.toml

# Python compiles a module at its first import. Without the result, each chapter would do so again.
unexport PYTHONDONTWRITEBYTECODE

# Only what is given on make's command line counts: these are common names in an environment.
given = $(if $(filter command line,$(origin $(1))),$(value $(1)))
quoted = '$(subst ','\'',$(1))'
option = $(if $(call given,$(2)),$(1) $(call quoted,$(call given,$(2))))
PLACES = $(call option,--data,DATA) $(call option,--work,WORK)

.PHONY: book install install-dev test test-backends test-slow gate expected lint lint-js lab bench bench-build bench-caption bench-models bench-scale bench-score bench-course reference model lock

book: $(READY)  # make book PROFILE=flickr8k DATA=folder WORK=folder CHAPTERS="03 04" KERAS_BACKEND=jax
	$(BIN)/hybridcap build $(call option,--profile,PROFILE) $(PLACES) $(call given,CHAPTERS)

install: $(READY)
# Commands that run outside make obey this variable, so compile for them now.
# A few packages ship files that cannot compile, and never import them.
ifdef PYTHONDONTWRITEBYTECODE
	$(BIN)/python -m compileall -qq -j 0 -x '/site-packages/.*/tests/' .venv/lib hybridcap_*/ || true
endif

install-dev: $(TOOLS) $(JAX)/ready $(call ready,torch)  # all that any test needs

test: $(TOOLS)
	$(BIN)/python -m pytest

MODEL_TESTS := tests/release/test_models.py tests/captioners tests/features tests/labs tests/test_blocks.py \
	tests/plumbing/test_devices.py tests/plumbing/test_loading.py
COMPILE_QUICKLY := --xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0
test-backends: install-dev  # the models' tests again, on the other two
	XLA_FLAGS="$(COMPILE_QUICKLY)" KERAS_BACKEND=jax PYTHONPATH="$$PWD/$(JAX)" $(BIN)/python -m pytest $(MODEL_TESTS)
	KERAS_BACKEND=torch $(BIN)/python -m pytest $(MODEL_TESTS)

test-slow: $(TOOLS)  # make test-slow WITHOUT=weekly
	$(BIN)/python -m pytest -m $(call quoted,slow$(if $(call given,WITHOUT), and not $(call given,WITHOUT)))

gate: $(TOOLS)  # checks what `make book` computed; give it the same PROFILE or WORK
	$(BIN)/python -m pytest -m gate tests/gate $(call option,--profile,PROFILE) $(call option,--work,WORK)

expected: $(TOOLS)  # renews the gate's expected scores, for one PROFILE or both
	$(BIN)/python tests/gate/expected.py $(call option,--profile,PROFILE) $(PLACES)

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

lint-js:  # the site's scripts; this alone needs Node.js
	npm install --no-package-lock --ignore-scripts --no-audit --no-fund --silent
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc --project jsconfig.json

lab: $(READY)  # your own copies of the chapters, without the answers
	test -d my-notebooks || $(BIN)/hybridcap assign --out my-notebooks
	$(BIN)/jupyter lab my-notebooks

bench: $(TOOLS) $(call ready,torch)  # make bench DATA=folder WORK=folder ONLY=beam
	$(BIN)/python -m benchmarks $(PLACES) $(call option,--only,ONLY)

bench-build: $(READY)  # make bench-build PROFILE=flickr8k DATA=folder WORK=folder
	$(BIN)/python -m benchmarks.build $(call option,--profile,PROFILE) $(PLACES)

bench-caption: $(READY)  # make bench-caption MODEL=small, or WORK=folder SYSTEM=self-critical
	$(BIN)/python -m benchmarks.caption $(call option,--model,MODEL) $(call option,--work,WORK) $(call option,--system,SYSTEM)

bench-models: $(READY)  # make bench-models KERAS_BACKEND=jax PHOTOS=6000 ONLY=attention
	$(BIN)/python -m benchmarks.models $(call option,--photos,PHOTOS) $(call option,--only,ONLY)

bench-scale: $(READY)
	$(BIN)/python -m benchmarks.scale

bench-score: $(READY)
	$(BIN)/python -m benchmarks.score

bench-course: $(TOOLS)  # make bench-course DATA=folder CHAPTERS="03 04" STUDENTS=80
	$(BIN)/python -m benchmarks.course $(PLACES) $(call option,--students,STUDENTS) $(call given,CHAPTERS)

reference: $(READY)  # make reference DATA=folder WORK=folder ONLY="scores lambdas"
	$(BIN)/python -m scripts.record_results $(PLACES) $(call given,ONLY)

model: $(READY)  # make model DATA=folder WORK=folder MODEL=large
	$(BIN)/python -m scripts.export_model $(PLACES) $(call option,--model,MODEL)

COMPILE = $(BIN)/python -m scripts.uv_pip compile pyproject.toml --universal --python-version 3.11 \
	--no-header --no-annotate --quiet
lock: | $(BIN)/uv  # the book's versions, and then those of the extras, which agree with them
	$(COMPILE) --extra meteor --output-file requirements.lock
	$(COMPILE) --extra dev --extra jax --constraint requirements.lock --output-file requirements-extras.lock

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("hybridcap needs Python 3.11, 3.12 or 3.13. Name one, as in: make book PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet '$(UV)'

$(call ready,%): $(LOCKS) | $(BIN)/uv
	$(INSTALL) $(call quoted,$*)
	touch $@

$(TOOLS): $(LOCKS) $(READY)
	$(INSTALL) --dev $(BACKEND)
	touch $@

$(JAX)/ready: $(LOCKS) | $(READY)
	rm -rf $(JAX)
	$(BIN)/python -m $(INSTALLER) install --quiet --no-deps --constraint requirements-extras.lock --target $(JAX) jax jaxlib
	touch $@
