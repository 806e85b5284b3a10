import numpy as np
import pytest

from sklearn_logdet import ab_divergence, pairwise_divergences
from sklearn_logdet._linalg import backends, formulas, lapack
from sklearn_logdet._samples.base import Tile
from sklearn_logdet._samples.matrices import Matrices
from tests.helpers import assert_golden, golden

KINDS = [("ab", None), ("ab_sym1", "mean"), ("ab_sym2", "jensen")]


def pair_of(case, module):
    P, Q = (Matrices(case[name][None], name) for name in "PQ")
    return Tile(P, Q, np.array([0]), np.array([0]), False, module)


@pytest.mark.parametrize(
    ("what", "mode"), [("scalar", formulas.PLAIN), ("scalar_sym1", formulas.MEAN)]
)
def test_scalar_function(backend, what, mode):
    for case in golden(what):
        module = backends.for_pairs(1, 1, 1)
        assert_golden(
            module.sum_ab_terms(case["l"][None], None, case["alpha"], case["beta"], mode), case
        )


def test_log_spectrum(backend):
    served_fast = 0
    for case in golden("log_spectrum"):
        pairs = pair_of(case, backends.for_pairs(1, 1, 1))
        assert_golden(np.sort(pairs.X.careful_spectra(pairs.Y, pairs).ravel()), case)
        logs, noise = pairs.spectra
        if noise[0] < case["atol"]:
            assert_golden(np.sort(logs.ravel()), case)
            served_fast += 1
    assert served_fast >= 6


@pytest.mark.parametrize(("what", "symmetrize"), KINDS)
def test_public_functions(backend, what, symmetrize):
    for case in golden(what):
        P, Q = case["P"], case["Q"]
        options = {"alpha": case["alpha"], "beta": case["beta"], "symmetrize": symmetrize}
        value = ab_divergence(P, Q, **options)
        assert_golden(value, case)
        assert_golden(pairwise_divergences([P] * 3, [Q] * 8, **options), case)
        assert_golden(pairwise_divergences([P, Q], **options)[0, 1], case)
        assert_golden(pairwise_divergences([Q, P], **options)[1, 0], case)
        if "rtol_if_differenced" in case:
            assert value == pytest.approx(case["value"], rel=1e-9, abs=0)


@pytest.mark.parametrize(("what", "mode"), [("ab", 0), ("ab_sym1", 1), ("ab_sym2", 2)])
def test_careful_route_alone(what, mode):
    for case in golden(what):
        pairs = pair_of(case, lapack)
        logs = pairs.X.careful_spectra(pairs.Y, pairs)
        assert_golden(lapack.sum_ab_terms(logs, None, case["alpha"], case["beta"], mode), case)
