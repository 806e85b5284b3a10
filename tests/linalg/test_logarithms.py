"""The logarithm by poles, with both kinds of cell and no slower route to hide its faults."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_logdet import TangentSpace, linalg
from sklearn_logdet._linalg import lapack, rational
from sklearn_logdet._linalg.eigen import NO_COLUMNS
from sklearn_logdet._linalg.vectorizing import from_vectors
from tests.helpers import spd

from .poles import upper_half
from .test_kernels import SIZES


def on_lanes(stack):
    from sklearn_logdet._linalg.simd_logarithms import logarithms

    return from_vectors(logarithms(stack, np.arange(len(stack)), stack, NO_COLUMNS), stack.shape[1])


@pytest.mark.parametrize("rule", [rational.NARROW, rational.WIDE], ids=["narrow", "wide"])
def test_the_poles_give_the_logarithm(rule):
    x = np.geomspace(rule.least, 1, 5000)
    found = rule.offset - (rule.residues / (x[:, None] + rule.poles)).sum(axis=1)
    assert_allclose(found, np.log(x), rtol=0, atol=1e-13)


def test_the_poles_are_those_that_their_derivation_gives():
    assert_allclose(upper_half(1 / 256, 16), rational._OF_NARROW, rtol=1e-14)
    assert_allclose(upper_half(1e-6, 32), rational._OF_WIDE, rtol=1e-14)


@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("count", [1, 17])
@pytest.mark.parametrize("n", SIZES)
def test_every_size(n, count, complex_):
    from sklearn_logdet._linalg import simd_inverses, simd_logarithms

    X, rows = spd(count, n, condition=30, complex_=complex_), np.arange(count)
    lower = np.linalg.cholesky(X)
    inverse = np.ascontiguousarray(lapack.invert(lower)[::-1])
    for arguments in (
        (X, rows, X, NO_COLUMNS),
        (lower, rows, inverse, rows),
        (lower, rows, inverse, rows[:1]),
    ):
        expected = lapack.logarithms(*arguments)
        assert np.isfinite(expected).all()
        assert_allclose(simd_logarithms.logarithms(*arguments), expected, rtol=0, atol=2e-12)
    weights = np.linspace(1, 2, count)
    expected = np.tensordot(weights, np.linalg.inv(0.3 * X + X[0]), 1)
    assert_allclose(
        simd_inverses.sum_of_inverses(X, 0.3, X[:1], weights[None])[0], expected, atol=1e-12
    )


@pytest.mark.parametrize("condition", [1 + 1e-9, 200, 300, 3e5])
def test_against_high_precision(condition):
    X = spd(8, 5, condition=condition)
    with mpmath.workdps(40):
        values, vectors = mpmath.eigsy(mpmath.matrix(X[0].tolist()))
        exact = vectors * mpmath.diag([mpmath.log(value) for value in values]) * vectors.T
    assert_allclose(
        on_lanes(X)[0], np.array(exact.tolist(), float), rtol=0, atol=1e-13 + 4e-16 * condition
    )


def test_a_result_does_not_depend_on_its_neighbours():
    alike = spd(16, 7, condition=5)
    mixed = np.concatenate([alike[:1], spd(8, 7, condition=1e4), spd(7, 7, condition=1e9)])
    assert_array_equal(on_lanes(mixed)[0], on_lanes(alike)[0])
    assert np.isnan(on_lanes(mixed)[:, 0, 0]).tolist() == [False] * 9 + [True] * 7


@pytest.mark.parametrize("count", [1, 16])
def test_zeros_stay_zeros_at_any_scale(backend, count):
    for values in [1, 1, 1, 1], [3, 3, 7, 0.1], [1e-8, 1, 1, 1e8], [1e-200] * 4, [1e150, 2e150] * 2:
        found = linalg.logm(np.tile(np.diag(values), (count, 1, 1)))
        assert_allclose(found[-1].diagonal(), np.log(values), rtol=1e-14, atol=1e-13)
        assert np.count_nonzero(found[-1] - np.diag(found[-1].diagonal())) == 0


def test_threads_change_no_bit_of_a_tangent_space(backend):
    X = spd(3000, 14)
    assert_array_equal(*(TangentSpace(n_jobs=k).fit_transform(X) for k in (1, 2)))
