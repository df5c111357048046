PYTHON ?= python3
BIN := .venv/bin
# Expanding ARGS only once keeps a $ in it as typed.
unexport ARGS
# Without bytecode, every new process would compile torch again.
unexport PYTHONDONTWRITEBYTECODE
ARGUMENTS = $(value ARGS)
# COVERAGE=FILE saves the line coverage there. SlipCover does not trace calls, which would double the time spent in Hydra.
MEASURE = $(if $(COVERAGE),-m slipcover --source src --json --out $(COVERAGE))

.PHONY: run test lint papers reproduce gpu

run: .venv/.installed
	@$(BIN)/secondguess run $(ARGUMENTS)

test: .venv/.installed-all
	OMP_NUM_THREADS=1 $(BIN)/python $(MEASURE) -m pytest -n 2 --dist loadfile $(ARGUMENTS)

lint: .venv/.installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

papers: .venv/.installed-all
	$(BIN)/python scripts/reproduce.py --papers $(ARGUMENTS)

reproduce: .venv/.installed-all
	$(BIN)/python scripts/reproduce.py $(ARGUMENTS)

gpu: .venv/.installed-all
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch sees no GPU.")'
	$(BIN)/python -m pytest tests/test_cuda.py
	$(BIN)/python scripts/bench_release.py --part members --rounds 3
	$(BIN)/python scripts/bench_dropout.py --device cuda --texts 2000 --rounds 3
	$(BIN)/python scripts/bench_gradients.py --device cuda

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.installed-all: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[word2vec,encoder,cluster,search,bench,dev]'
	@touch $@ .venv/.installed
