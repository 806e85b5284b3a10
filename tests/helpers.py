import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import config_context
from sklearn.metrics import check_scoring
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.metadata_routing import get_routing_for_object

from benchmarks.data import DATA

GOLDEN = json.loads((Path(__file__).parent / "golden.json").read_text())
# Every case of eq. (10), each route, and the neighbourhoods of the singular lines.
POINTS = [
    (0.5, 0.5), (0, 0), (1, 0), (0, 1), (0, -1), (0.25, 0.75), (-0.3, -0.7), (0.9, 0.35),
    (0.3, 1.7), (2, 2), (0.6, 0), (-1, -0.4), (1e-9, 1), (1e-7, 1e-7), (0.1, -0.1),
    (0.2, -0.05), (0.1, -0.1 + 1e-12),
]  # fmt: skip

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the real recordings in ../shared/data are not here"
)


def default_scorer_routes_into_pipelines():
    """Older scikit-learn gives a pipeline's own score no metadata, in any search."""
    with config_context(enable_metadata_routing=True):
        scorer = check_scoring(make_pipeline(SVC().set_score_request(sample_weight=True)))
        return bool(get_routing_for_object(scorer).consumes("score", ["sample_weight"]))


def spd(count, n, *, condition=10.0, seed=0, complex_=False):
    """Matrices with random eigenvectors and exactly the given condition number."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((count, n, n))
    U = np.linalg.qr(Z + 1j * rng.standard_normal(Z.shape) if complex_ else Z)[0]
    exponents = rng.uniform(size=(count, 1, n))
    if n > 1:
        exponents[..., 0], exponents[..., -1] = 0, 1
    X = U * condition**exponents * rng.uniform(0.5, 2, (count, 1, 1)) @ U.conj().mT
    return (X + X.conj().mT) / 2


def power(P, exponent):
    w, V = np.linalg.eigh(P)
    return V * w[..., None, :] ** exponent @ V.conj().mT


def _decode(value):
    if isinstance(value, dict):
        return np.array(value["re"]) + 1j * np.array(value["im"])
    if isinstance(value, list):
        return (
            np.array([_decode(item) for item in value])
            if not _is_ragged(value)
            else [_decode(v) for v in value]
        )
    if isinstance(value, str) and value in GOLDEN["arrays"]:
        return _decode(GOLDEN["arrays"][value])
    return float(value) if value in ("inf", "-inf") else value


def _is_ragged(values):
    return all(isinstance(v, str) and v.startswith("kron") for v in values)


def golden(what):
    return [
        {k: _decode(v) for k, v in case.items()} for case in GOLDEN["cases"] if case["what"] == what
    ]


def assert_golden(got, case):
    np.testing.assert_allclose(
        got, case["value"], rtol=case["rtol"], atol=case["atol"], err_msg=str(case)
    )
