"""When the engine compiles, what it caches, and other processors. Each needs fresh processes."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import sklearn_logdet
from sklearn_logdet.datasets import make_epochs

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


@pytest.mark.parametrize("damage", ["empty index", "zeros in the code"])
def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    assert python("-c", ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == "1.0 0"
    for path in tmp_path.rglob("*.nbi" if damage == "empty index" else "*.nbc"):
        data = path.read_bytes()
        path.write_bytes(b"" if damage == "empty index" else data[:300] + bytes(3000) + data[3300:])
    assert python("-c", ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == "1.0 0"
    assert python("-c", ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == "1.0 1"


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_full_quota_leaves_the_kernels_uncached(tmp_path):
    quota = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert python("-B", "-c", quota + ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == "1.0 0"
    assert not list(tmp_path.rglob("*.nbc"))


LARGE_JOBS = """
import warnings
import numpy as np
import sklearn_logdet as logdet
X = np.eye(8) * np.arange(1, 1501)[:, None, None]
with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter("always")
    logdet.warm_up()
    divergences = logdet.pairwise_divergences(X[:400], alpha=0, beta=0)
    logdet.TangentSpace().fit(X)
print(np.isclose(divergences[0, 1], 4 * np.log(2) ** 2), ["LAPACK" in str(w.message) for w in seen])
"""


def test_without_a_compiler_jobs_complete_with_one_warning():
    assert python("-c", LARGE_JOBS, NUMBA_DISABLE_JIT="1") == "True [True]"
    assert python("-c", "import sys; sys.modules['numba'] = None" + LARGE_JOBS) == "True [True]"


REPEATED_JOB = """
import sys
from sklearn_logdet._linalg import backends
backends.for_reductions(10, 1000, int(float(sys.argv[1]) / 2e-7))  # So many seconds on LAPACK.
print("numba" in sys.modules)
"""


def test_kernels_are_compiled_and_loaded_once_lapack_has_taken_as_long(tmp_path):
    def uses_kernels(seconds):
        return python("-c", REPEATED_JOB, str(seconds), NUMBA_CACHE_DIR=str(tmp_path)) == "True"

    assert list(map(uses_kernels, [1.25, 1.25, 0.1, 0.5])) == [False, True, False, True]


IS_ON_DISK = """
import sys
from importlib import metadata
from sklearn_logdet._linalg import cache
{}
print(cache.is_on_disk("shrink_logs"))
"""


def test_the_cache_of_another_machine_does_not_count(tmp_path):
    def is_found(change="", **variables):
        return python("-c", IS_ON_DISK.format(change), NUMBA_CACHE_DIR=str(tmp_path), **variables)

    python("-c", ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))
    assert is_found() == "True"
    assert is_found(NUMBA_CPU_NAME="generic") == "False"
    assert is_found("sys.version_info = (3, 99)") == "False"
    assert is_found("metadata.version = lambda name: '0.1'") == "False"


@pytest.mark.parametrize(
    ("platform", "folder"), [("darwin", "Library/Caches/numba"), ("win32", "numba/Cache")]
)
def test_the_user_cache_of_other_systems_is_found(copy, platform, folder):
    python("-c", ONE_KERNEL, folder=copy, NUMBA_CACHE_DIR=str(copy / "home" / folder))
    home = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(copy / "home"))
    script = IS_ON_DISK.format(f"import llvmlite.binding; sys.platform = {platform!r}")
    assert python("-c", script, folder=copy, **home) == "True"


LIVE_LOOP = """
import pickle, sys
import sklearn_logdet as logdet
models, X = pickle.load(open(sys.argv[1], "rb"))
for k in range(1000):
    for model in models:
        model.predict(X[k % 40][None])
print("numba" in sys.modules)
logdet.warm_up()
print("numba" in sys.modules)
"""


def test_a_live_loop_never_stops_to_load(tmp_path):
    X, y = make_epochs(40, n_channels=14, random_state=0)
    lasts = [
        [sklearn_logdet.LogDetKNeighborsClassifier(alpha=0, beta=0)],
        [sklearn_logdet.TangentSpace(), LogisticRegression()],
    ]
    models = [
        make_pipeline(sklearn_logdet.CovarianceDescriptor(), *last).fit(X, y) for last in lasts
    ]
    (tmp_path / "models").write_bytes(pickle.dumps((models, X)))
    sklearn_logdet.warm_up()  # So that the kernels are on disk, and cheap to load.
    assert python("-c", LIVE_LOOP, str(tmp_path / "models")).split() == ["False", "True"]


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
