PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
FAST_TIER := $(BIN)/pytest -m "not rig" --numprocesses auto --maxprocesses 8 --dist worksteal
RAG_NEEDS := images/rag/requirements.txt images/rag/tools.txt
RIG_TIER := $(BIN)/pytest -m "rig and not alone" --numprocesses 3 --dist worksteal

.PHONY: demo boards check test lint bench test-vm images base-images constraints

# SQUAD=file.json uses a SQuAD file as the corpus and the questions.
demo: .venv/installed
	@tools/install-packages qemu-user-static
	$(BIN)/python images/demo.py $(SQUAD)

# The demo's resilient service on three boards, with a card for each.
boards: images
	$(BIN)/testbed sweep scenarios/rag.yaml --only stressed --set sites.device.hardware.arm=off --metric latency_p95 \
		--profile "3G intermittent, pi zero 2" --profile "3G intermittent, pi 4" --profile "3G intermittent, pi 5" \
		|| test $$? = 1  # A board on which it does not fit is an answer.

# All that needs no rig.
check: lint
	$(FAST_TIER) $(ARGS)

# A rig mostly waits, so three run at once, but not beside the fast tier. ARGS= picks tests from both tiers.
test: lint base-images
	@tools/install-packages qemu-user-static e2fsprogs openssl mosquitto mosquitto-clients mmdebstrap \
		chromium fonts-liberation libpangoft2-1.0-0
	@$(BIN)/python -m compileall -q testbed  # Each run starts several processes that import it.
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	status=0; $(FAST_TIER) || status=1; $(RIG_TIER) || status=1; $(BIN)/pytest -m alone || status=1; exit $$status
endif

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run it on an idle machine. ONLY=name runs one.
bench: images
	@status=0; for file in benchmarks/$(or $(ONLY),[a-z]*).py; do \
		echo; echo "== $$file"; $(BIN)/python $$file || status=1; done; exit $$status

test-vm: base-images
	@tools/install-packages qemu-system-x86 mmdebstrap e2fsprogs openssh-client
	$(BIN)/python -m tests.vm $(ARGS)

# The tests need only the base, and so no model.
images base-images: .venv/installed
	@if docker info >/dev/null 2>&1; then $(BIN)/python images/build.py $(if $(filter images,$@),rag,base); \
	else echo "No Docker engine answers, so the tests that need one are skipped."; fi

.venv/installed: pyproject.toml constraints.txt $(RAG_NEEDS)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt \
		--editable '.[dev]' $(addprefix --requirement ,$(RAG_NEEDS))
	touch $@

constraints: .venv/installed
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --all-extras --python-version 3.11 \
		--output-file constraints.txt pyproject.toml $(RAG_NEEDS)
