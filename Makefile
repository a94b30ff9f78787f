PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
# The real data sets, which are not part of the project: see docs/training.md.
DATA ?= ../shared/data

.PHONY: demo install test test-data test-deploy test-install test-browser test-cluster soak soak-short bench bench-gpu docs

demo: .venv/.runtime
	$(BIN)/inspectd demo

install: .venv/.all

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --quiet .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest --quiet --numprocesses 2 --dist worksteal

test-data: install
	INSPECTD_DATA=$(DATA) $(BIN)/pytest --quiet -m realdata

# Needs prometheus, promtool and systemd-analyze.
test-deploy: install
	$(BIN)/pytest --quiet -m servers

test-install: install
	$(BIN)/pytest --quiet -m installs

# Needs chromium.
test-browser: install
	$(BIN)/pytest --quiet -m browser

test-cluster: install
	$(BIN)/pytest --quiet -m cluster

soak: install
	$(BIN)/python -m tests.soak --minutes 20

soak-short: install
	$(BIN)/python -m tests.soak --minutes 1

# The peers need Debian's iproute2, python3-venv, python3-gst-1.0, gir1.2-gst-plugins-base-1.0 and
# gstreamer1.0-plugins-good.
bench: install build/peers/.ready
	unshare -rn sh -c 'ip link set lo up && $(BIN)/python -m benchmarks.peers build/peers.png'
	$(BIN)/python -m benchmarks.daemon

bench-gpu: install
	$(BIN)/python -m benchmarks.gpu

docs: install
	$(BIN)/python -m docs.generate

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/.all: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable ".[cluster,dev,train,$$(deploy/extras)]"
	touch $@ .venv/.runtime

build/peers/.ready: constraints.txt
	/usr/bin/python3 -m venv --system-site-packages build/peers
	build/peers/bin/pip install --quiet --constraint constraints.txt 'pvapy==5.6.*' onnxruntime-gpu pyzmq
	touch $@

include models.mk
