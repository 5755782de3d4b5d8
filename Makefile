# Needs only Python 3.11+ and make. Each target makes .venv and fetches what it needs on first use.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help setup binaries demo test test-unit test-integration test-e2e test-kubelet bench bench-volcano lint generate format wheel lock clean
.PHONY: test-auditor test-bench test-cluster test-compose test-fresh test-installer test-schedulers test-valkey chaos

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-17s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: $(INSTALLED) ## Place real pods through Moorage in a sandbox (ARGS=--keep leaves it running)
	@$(BIN)/moorage demo $(ARGS)

test: binaries ## Run all but the opt-in tests (ARGS go to pytest)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

test-unit: $(INSTALLED) ## Run the tests that need no server
	$(BIN)/pytest tests/unit $(ARGS)

test-integration: binaries ## Run the tests against a real Redis or API server
	$(BIN)/pytest tests/integration $(ARGS)

test-e2e: binaries ## Run the tests under a real kube-scheduler
	$(BIN)/pytest tests/e2e $(ARGS)

# Each file gets namespaces of its own, since a node keeps its pods and state. 5 means that ARGS picked no test.
test-kubelet: binaries ## Run the agent against a real kubelet (needs root, containerd, runc, busybox-static, iproute2)
	for file in tests/kubelet/test_*.py; do \
		$(BIN)/python -m tests.kubelet.isolate $(BIN)/pytest $$file $(ARGS) || [ $$? = 5 ] || exit 1; done

test-compose: binaries ## Run the Compose stack on a private Docker engine (needs the same, and docker.io)
	$(BIN)/python -m moorage_cli.binaries docker-compose
	$(BIN)/python -m tests.deploy.images
	$(BIN)/python -m tests.kubelet.isolate $(BIN)/pytest tests/deploy/test_compose.py $(ARGS)

test-installer: binaries ## Run the chart's installer, with a rollback, on a real kubelet (needs the same)
	$(BIN)/python -m tests.deploy.images
	$(BIN)/python -m tests.kubelet.isolate $(BIN)/pytest tests/deploy/test_installer.py $(ARGS)

test-cluster: binaries ## Run the chart on a kubeadm node with a pod network (needs the same, and iptables)
	$(BIN)/python -m moorage_cli.binaries cnitool coredns
	$(BIN)/python -m tests.deploy.images
	$(BIN)/python -m tests.kubelet.isolate $(BIN)/python -m tests.cluster.images
	$(BIN)/python -m tests.kubelet.isolate $(BIN)/pytest tests/cluster $(ARGS)

test-schedulers: binaries ## Run the installer's configs under old kube-schedulers (VERSIONS='1.18 1.22')
	SCHEDULER_VERSIONS='$(or $(VERSIONS),1.18 1.20 1.22 1.24 1.34)' $(BIN)/pytest tests/deploy/test_schedulers.py $(ARGS)

test-fresh: $(INSTALLED) ## Run the README's demo from a fresh clone with an empty cache, and from a git URL
	MOORAGE_OPT_IN=$@ $(BIN)/pytest tests/e2e/test_fresh.py $(ARGS)

test-bench: binaries ## Run each benchmark at a tiny size, to see that it still works
	MOORAGE_OPT_IN=$@ $(BIN)/pytest tests/bench $(ARGS)

test-auditor: binaries ## Check that the auditor of `make chaos` can fail, on each of its counts
	MOORAGE_OPT_IN=$@ $(BIN)/pytest tests/chaos/test_auditor.py $(ARGS)

test-valkey: binaries ## Run the integration tests with Valkey in place of Redis
	$(BIN)/python -m moorage_cli.binaries valkey-server
	MOORAGE_REDIS_SERVER=valkey-server $(BIN)/pytest tests/integration $(ARGS)

chaos: binaries ## Run 100 seeded faults and a ten-minute soak (ARGS=--help)
	$(BIN)/python -m tests.chaos $(ARGS)

bench: binaries ## Measure latency, memory and pods per second against an extender that does nothing
	$(BIN)/python -m tests.bench $(ARGS)

bench-volcano: binaries ## Measure Volcano's predicate and prioritize against a process that only reads
	$(BIN)/python -m tests.bench.volcano $(ARGS)

lint: $(INSTALLED) ## Check style, types and import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: $(INSTALLED) ## Write the chart's CRDs, roles and settings schema from the features
	$(BIN)/python -m tests.generate

format: $(INSTALLED) ## Sort imports and format the code
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

setup: $(INSTALLED) ## Make .venv, with the `moorage` command in .venv/bin

binaries: $(INSTALLED) ## Fetch Redis, etcd, Kubernetes, Helm and Prometheus from conda-forge into your cache
	@$(BIN)/python -m moorage_cli.binaries

wheel: $(INSTALLED) ## Build the wheel into dist/
	$(BIN)/uv build --wheel

# Not uv.lock, which records an address for each file and so would tie everyone to one index.
lock: $(INSTALLED) ## Update requirements.lock from pyproject.toml (ARGS=--upgrade takes newer versions)
	$(BIN)/uv pip compile pyproject.toml --group dev --universal --python-version 3.11 --generate-hashes \
		--custom-compile-command 'make lock' --quiet --output-file requirements.lock $(ARGS)

clean: ## Remove .venv, builds and tool caches
	rm -rf $(VENV) dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

$(INSTALLED): requirements.lock pyproject.toml | $(BIN)/pip
	@echo "Installing Python packages into $(VENV) ..."
	@$(BIN)/pip install --disable-pip-version-check --require-hashes --requirement requirements.lock
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	@touch $@

# Debian and Ubuntu ship Python without ensurepip. There, any other pip or uv can put pip in place.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Moorage needs Python 3.11 or later, and '$(PYTHON)' is not. Name one: make PYTHON=python3.12" >&2; \
		exit 1; }
	@echo "Making $(VENV) ..."
	@$(PYTHON) -m venv --without-pip $(VENV)
	@$(BIN)/python -m ensurepip --default-pip >/dev/null 2>&1 \
		|| $(PYTHON) -m pip --python $(BIN)/python install --quiet pip 2>/dev/null \
		|| uv pip install --quiet --python $(BIN)/python pip 2>/dev/null \
		|| { echo "'$(PYTHON)' has neither ensurepip nor a pip that works. Install uv, or on Debian and Ubuntu" \
			"run 'sudo apt install python3-venv', then run make again." >&2; exit 1; }
