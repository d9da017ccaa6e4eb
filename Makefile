# Every target installs what it needs. For PyTorch's much smaller CPU build, add
#   TORCH_INDEX=https://download.pytorch.org/whl/cpu
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest
# Files run in path order, so the short unit tests come last and both workers finish together.
PARALLEL := --numprocesses 2 --dist loadfile --no-loadscope-reorder
PIP_INSTALL ?= $(BIN)/python -m pip install --quiet --no-compile

# Bytecode is compiled on first import, not at install. Without the cache, each process would recompile torch.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-fast test-gpu lint docs kenlm

install: $(VENV)/.installed

demo: install
	$(BIN)/boustro demo

test: install
	$(PYTEST) $(PARALLEL)

# No training, subprocesses or servers.
test-fast: install
	$(PYTEST) $(PARALLEL) tests/unit

test-gpu: install
	BOUSTRO_TEST_GPU=1 $(PYTEST) tests/gpu

# Needs a C++ compiler. Without KenLM, the test that uses it as an oracle is skipped.
kenlm: $(VENV)/.created
	test -x $(BIN)/kenlm-query || sh scripts/build-kenlm.sh $(BIN)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Regenerates the reference pages, and builds the manual into site/.
docs: install
	$(BIN)/python scripts/generate_reference.py
	$(BIN)/zensical build --clean --strict

$(VENV)/.created: .python-version
	python="$$(sh scripts/find-python.sh)" && "$$python" -m venv $(VENV)
	touch $@

$(VENV)/.installed: $(VENV)/.created pyproject.toml
	@echo "Installing into $(VENV). The first install takes a few minutes."
	$(if $(TORCH_INDEX),$(PIP_INSTALL) torch --index-url $(TORCH_INDEX))
	$(PIP_INSTALL) --editable ".[demo,ctranslate2,tensorboard]" --group dev
	touch $@
