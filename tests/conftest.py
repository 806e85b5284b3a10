import os

import pytest

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # scikit-learn 1.6's checks need it beside pyRiemann.
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(params=["simd", "lapack"])
def backend(request, monkeypatch):
    """Run a test on compiled lanes and on LAPACK, whatever the size of its job."""
    monkeypatch.setattr("sklearn_logdet._linalg.backends.PINNED", request.param)
    return request.param
