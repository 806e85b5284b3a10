"""When the engine compiles, what it caches, and other processors. Each needs fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_logdet

PACKAGE = Path(sklearn_logdet.__file__).parent
SMALL_JOB = """
import sys
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
import sklearn_logdet as logdet
from sklearn_logdet.datasets import make_epochs
X, y = make_epochs(60, random_state=0)
for name in "SVC", "NearestCentroid", "KNeighborsClassifier":
    model = getattr(logdet, "LogDet" + name)()
    cross_val_score(make_pipeline(logdet.CovarianceDescriptor(), model), X, y)
print(sorted({"numba", "matplotlib", "mne", "dask", "polars"} & set(sys.modules)))
"""
ONE_KERNEL = """
import numpy as np
from sklearn_logdet._linalg.kernels.other_reductions import shrink_logs
out = np.empty((1, 1))
shrink_logs(np.ones((1, 1)), 1.0, 0.0, np.inf, 0.0, out)
print(out.item(), sum(shrink_logs.stats.cache_hits.values()))
"""


def python(*arguments, folder=PACKAGE.parent, **variables):
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SKLEARN_LOGDET_B", "PYTEST", "NUMBA_CACHE"))
    }
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment | variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_a_small_job_imports_no_compiler_and_no_optional_package(tmp_path):
    assert python("-c", SMALL_JOB, NUMBA_CACHE_DIR=str(tmp_path)) == "[]"


def test_the_cache_is_used_and_sees_an_edit_to_a_callee(copy):
    assert python("-c", ONE_KERNEL, folder=copy) == "1.0 0"
    assert python("-c", ONE_KERNEL, folder=copy) == "1.0 1"
    formulas = copy / PACKAGE.name / "_linalg" / "formulas.py"
    formulas.write_text(formulas.read_text().replace("    shrunk = x\n", "    shrunk = 2.0 * x\n"))
    assert python("-c", ONE_KERNEL, folder=copy) == "2.0 0"


def test_with_nowhere_to_write_it_compiles_uncached(copy):
    # A file in the way stops even root from making the folders.
    (blocker := copy / PACKAGE.name / "_linalg" / "kernels" / "__pycache__").touch()
    assert (
        python("-c", ONE_KERNEL, folder=copy, HOME=str(blocker), XDG_CACHE_HOME=str(blocker))
        == "1.0 0"
    )
    assert not list(copy.rglob("*.nbi"))


@pytest.mark.parametrize(
    "variables", [{"SKLEARN_LOGDET_LANES": "2"}, {"NUMBA_CPU_NAME": "generic"}], ids=str
)
def test_other_lane_widths_and_processors(tmp_path, variables):
    files = [
        f"tests/contract/test_{name}.py" for name in ("golden_ab", "golden_measures", "contract")
    ]
    files.append("tests/divergences/test_means.py")
    assert " passed" in python(
        "-m", "pytest", "-q", "-k", "simd", *files, NUMBA_CACHE_DIR=str(tmp_path), **variables
    )
