PYTHON ?= python3
BIN := .venv/bin
# The development install compiles nothing ahead, so Python has to keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs floors long-runs

demo: .venv/.base
	$(BIN)/unknot demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build

# The training behind docs/reproduction.md and docs/deep.md. Run it again to resume.
RUN_OPTIONS ?= --out results
long-runs: .venv/.dev
	$(BIN)/unknot reproduce all --scale paper --only mnist-usps --only usps-mnist $(RUN_OPTIONS)
	$(BIN)/unknot run benchmarks/deep_methods.toml $(RUN_OPTIONS)
	$(BIN)/unknot run benchmarks/deep_short.toml $(RUN_OPTIONS)
	$(BIN)/unknot run benchmarks/deep_stand_ins.toml $(RUN_OPTIONS)
	$(BIN)/unknot run benchmarks/deep_figures_4_9.toml $(RUN_OPTIONS)
	$(BIN)/unknot run benchmarks/deep_figures_5_7.toml $(RUN_OPTIONS)
	$(BIN)/unknot run benchmarks/deep_default.toml $(RUN_OPTIONS)
	$(BIN)/unknot run benchmarks/deep_unaugmented.toml $(RUN_OPTIONS)

# The tests, on the oldest release of each dependency that pyproject.toml allows.
EXTRAS ?= dask,deep,service
floors: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/floors
	$(BIN)/uv pip install --python build/floors --resolution lowest-direct --editable '.[$(EXTRAS)]'
	$(BIN)/uv pip freeze --python build/floors --exclude-editable > build/floors/held.txt
	$(BIN)/uv pip install --quiet --python build/floors --constraint build/floors/held.txt \
		hypothesis pandas playwright pytest xlsxwriter
	build/floors/bin/pytest $(TESTS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
