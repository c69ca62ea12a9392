PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint reference speed lock lowest

demo: .venv/installed
	$(BIN)/xmem bench dataset=demo

# A core for each worker. There are four at most, as each loads the models.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/installed-dev
	$(BIN)/python docs/make_reference.py

speed: .venv/installed-dev
	$(BIN)/python benchmarks/speed.py

# Pins what is installed now. Local version labels, such as +cpu, differ between machines.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+[a-z0-9]*$$//' > requirements.lock

# A short test on the oldest versions that pyproject.toml allows. These files reach most libraries.
lowest: .venv-lowest/installed
	.venv-lowest/bin/pytest tests/cli/test_commands.py tests/test_sentences.py tests/bench/test_runner.py \
		tests/models/test_reader.py tests/models/test_torch_reader.py tests/models/test_named.py \
		tests/tree/test_indexes.py tests/storage/test_store.py tests/outside \
		tests/serve/test_verbs.py tests/serve/test_mcp.py tests/chats \
		tests/hierarchy/test_forgetting.py tests/clients/test_langgraph.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

# Each floor becomes a pin, so one that can't be installed beside the others fails here.
.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv .venv-lowest
	grep -oE '[a-z][]a-z0-9[-]*>=[0-9.]+' $< | sed -E 's/(\[.*\])?>=/==/' > .venv-lowest/pins.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/pins.txt --editable '.[all]' \
		bm25s gguf hypothesis langchain-core pytest
	touch $@
