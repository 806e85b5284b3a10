import os

import pytest

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # scikit-learn 1.6's checks need it beside pyRiemann.
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session", autouse=True)
def kernels_loaded():
    """Or else a test that compares bits could straddle the move from LAPACK to the kernels."""
    from sklearn_logdet import warm_up

    warm_up()


@pytest.fixture(params=["simd", "lapack"])
def backend(request, monkeypatch):
    """Run a test on compiled lanes and on LAPACK, whatever the size of its job."""
    monkeypatch.setattr("sklearn_logdet._linalg.backends.PINNED", request.param)
    return request.param
