PYTHON ?= python3

.PHONY: demo test lint docs benchmark

demo: .venv-demo/.ready
	.venv-demo/bin/python examples/plot_quick_start.py

test: .venv-test/.ready
	.venv-test/bin/python -m pytest -n auto

lint: .venv-test/.ready
	.venv-test/bin/ruff check
	.venv-test/bin/ruff format --check
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports --no-cache

docs: .venv-test/.ready
	.venv-test/bin/sphinx-build -W --keep-going -q docs docs/_build

benchmark: .venv-test/.ready
	.venv-test/bin/python -m benchmarks.jobs
	.venv-test/bin/python -m benchmarks.tangent
	.venv-test/bin/python -m benchmarks.headline
	.venv-test/bin/python -m benchmarks.geometries
	.venv-test/bin/python -m benchmarks.blocks
	.venv-test/bin/python -m benchmarks.findings
	.venv-test/bin/python -m benchmarks.everything

.venv-demo/.ready: EXTRAS =
.venv-test/.ready: EXTRAS = [test,lint,docs]
.venv-%/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@
