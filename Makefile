# Every target sets up .venv from requirements.lock first, if that has yet to be done.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
TORCH := torch==2.13.0# for `make bench` alone
UV := uv==0.13.15
INSTALLER := scripts.uv_pip# or give INSTALLER=pip, which is slower

# Only what is given on make's command line counts: these are common names in an environment.
given = $(if $(filter command line,$(origin $(1))),$(value $(1)))
quoted = '$(subst ','\'',$(1))'
option = $(if $(call given,$(2)),$(1) $(call quoted,$(call given,$(2))))
PLACES = $(call option,--data,DATA) $(call option,--work,WORK)

.PHONY: book install test test-slow gate expected lint lint-js lab bench bench-build bench-scale bench-score bench-course reference model lock

book: $(READY)  # make book PROFILE=flickr8k DATA=folder WORK=folder CHAPTERS="03 04"
	$(BIN)/hybridcap build $(call option,--profile,PROFILE) $(PLACES) $(call given,CHAPTERS)

install: $(READY)

test: $(READY)
	$(BIN)/python -m pytest

test-slow: $(READY)  # make test-slow WITHOUT=weekly
	$(BIN)/python -m pytest -m $(call quoted,slow$(if $(call given,WITHOUT), and not $(call given,WITHOUT)))

gate: $(READY)  # checks what `make book` computed; give it the same PROFILE or WORK
	$(BIN)/python -m pytest -m gate tests/gate $(call option,--profile,PROFILE) $(call option,--work,WORK)

expected: $(READY)  # renews the gate's expected scores, for one PROFILE or both
	$(BIN)/python tests/gate/expected.py $(call option,--profile,PROFILE) $(PLACES)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lint-js:  # the site's scripts; this alone needs Node.js
	npm install --no-package-lock --ignore-scripts --no-audit --no-fund --silent
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc --project jsconfig.json

lab: $(READY)  # your own copies of the chapters, without the answers
	test -d my-notebooks || $(BIN)/hybridcap assign --out my-notebooks
	$(BIN)/jupyter lab my-notebooks

bench: $(READY)  # make bench DATA=folder WORK=folder ONLY=beam
	$(BIN)/python -m pip install --quiet '$(TORCH)'
	$(BIN)/python -m tests.benchmarks $(PLACES) $(call option,--only,ONLY)

bench-build: $(READY)  # make bench-build DATA=folder WORK=folder
	$(BIN)/python -m tests.benchmarks.build $(PLACES)

bench-scale: $(READY)
	$(BIN)/python -m tests.benchmarks.scale

bench-score: $(READY)
	$(BIN)/python -m tests.benchmarks.score

bench-course: $(READY)  # make bench-course DATA=folder CHAPTERS="03 04" STUDENTS=80
	$(BIN)/python -m tests.benchmarks.course $(PLACES) $(call option,--students,STUDENTS) $(call given,CHAPTERS)

reference: $(READY)  # make reference DATA=folder WORK=folder ONLY="scores lambdas"
	$(BIN)/python -m scripts.record_results $(PLACES) $(call given,ONLY)

model: $(READY)  # make model DATA=folder WORK=folder MODEL=large
	$(BIN)/python -m scripts.export_model $(PLACES) $(call option,--model,MODEL)

lock: | $(BIN)/uv
	$(BIN)/python -m scripts.uv_pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("hybridcap needs Python 3.11, 3.12 or 3.13. Name one, as in: make book PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet '$(UV)'

$(READY): requirements.lock pyproject.toml | $(BIN)/uv
	$(BIN)/python -m $(INSTALLER) install --quiet --no-deps --requirement requirements.lock --editable .
# Python compiles a module at its first import and keeps the result, unless this variable forbids it.
# A few packages ship files that cannot compile, and never import them.
ifdef PYTHONDONTWRITEBYTECODE
	$(BIN)/python -m compileall -qq -j 0 -x '/site-packages/.*/tests/' .venv/lib || true
endif
	touch $(READY)
