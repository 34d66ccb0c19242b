# On Debian or Ubuntu, each target installs all that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

PACKAGES := python3-venv python3-dev gcc pkg-config libgirepository1.0-dev libcairo2-dev \
	gir1.2-gstreamer-1.0 gir1.2-gst-plugins-base-1.0 gstreamer1.0-plugins-base \
	gstreamer1.0-plugins-good gstreamer1.0-plugins-bad gstreamer1.0-plugins-ugly gstreamer1.0-libav \
	gir1.2-gst-rtsp-server-1.0 mosquitto mosquitto-clients
TEST_PACKAGES := chromium fonts-dejavu-core gir1.2-aravis-0.8 netbase openssl procps strace systemd util-linux

# Root is asked for only when a package is missing.
define apt-install
@if [ "$$(dpkg-query -W -f='$${db:Status-Status}\n' $(1) 2>&1 | sort -u)" != installed ]; then \
	$(SUDO) apt-get update && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(1); \
fi
endef

.PHONY: bench demo install test test-slow test-device lint system test-system

demo: $(VENV)/.export
	$(BIN)/edgekit demo

install: $(VENV)/.train

test: lint
	$(BIN)/pytest -m 'not slow'

test-slow: $(VENV)/.dev test-system
	$(BIN)/pytest -m slow

# With no torch, and with NumPy 1 on Python 3.10, as on JetPack 6: make test-device PYTHON=python3.10
test-device: DEVICE = $(VENV)/device-$(lastword $(shell $(PYTHON) --version))
test-device: test-system
	test -x $(DEVICE)/bin/pip || $(PYTHON) -m venv $(DEVICE)
	$(DEVICE)/bin/pip install --editable '.[test]' "numpy<2; python_version < '3.11'"
	$(DEVICE)/bin/pip install --no-deps 'trackers~=2.6'
	$(DEVICE)/bin/pytest @tests/device.args

bench: $(VENV)/.dev
	$(call apt-install,gstreamer1.0-tools)
	$(BIN)/python -m benchmarks.race $(PARTS) $(if $(JSON),--json '$(JSON)') $(if $(MINUTES),--minutes $(MINUTES))

lint: $(VENV)/.dev test-system
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

system:
	$(call apt-install,$(PACKAGES))

test-system: system
	$(call apt-install,$(TEST_PACKAGES))

# One stamp for each extra.
$(VENV)/.export $(VENV)/.train $(VENV)/.dev: $(VENV)/.%: pyproject.toml | system
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --editable '.[$*,thermal]'
	@# It asks for opencv-python, which would overwrite the headless build.
	$(if $(filter dev,$*),$(BIN)/pip install --no-deps 'trackers~=2.6')
	touch $@
