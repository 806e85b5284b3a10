import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_logdet import linalg
from tests.helpers import spd

FUNCTIONS = {
    "logm": (linalg.logm, scipy.linalg.logm),
    "expm": (lambda X: linalg.expm(-X), lambda P: scipy.linalg.expm(-P)),
    "sqrtm": (linalg.sqrtm, scipy.linalg.sqrtm),
    "invsqrtm": (linalg.invsqrtm, lambda P: scipy.linalg.sqrtm(np.linalg.inv(P))),
    "powm": (lambda X: linalg.powm(X, -3), lambda P: np.linalg.matrix_power(P, -3)),
}


@pytest.mark.filterwarnings("ignore:logm result may be inaccurate")
@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("n", "complex_"), [(1, False), (3, False), (40, False), (4, True)])
def test_functions_are_scipys(backend, name, n, complex_):
    (ours, theirs), X = FUNCTIONS[name], spd(30, n, complex_=complex_)
    X.flags.writeable = False
    found = ours(X.reshape(5, 6, n, n))
    assert_allclose(found.reshape(X.shape), [theirs(P.copy()) for P in X], atol=1e-11)
    assert_array_equal(found, found.conj().mT)
    assert_allclose(ours(X[7]), found[1, 1], atol=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_extreme_scales_and_conditions(backend, scale):
    X = spd(20, 5, condition=1e9)
    whitener = linalg.invsqrtm(scale * X) * scale**0.5
    assert_allclose(whitener @ X @ whitener - np.eye(5), 0, atol=1e-6)
    assert_array_equal(linalg.expm(np.zeros((9, 2, 2), int)), [np.eye(2)] * 9)


def test_a_bad_matrix_is_named():
    X = spd(6, 3).reshape(2, 3, 3, 3)
    X[1, 2] *= -1
    with pytest.raises(ValueError, match=r"X\[1, 2\] is not positive definite"):
        linalg.logm(X)
    with pytest.raises(ValueError, match="not symmetric"):
        linalg.expm(np.tril(X))
    with pytest.raises(OverflowError, match=r"exp\(800\)"):
        linalg.expm(np.diag([800, 1]))


def test_mixed_units(backend):
    units = np.array([1e-13, 1e-5, 1e-13, 1])
    X = spd(20, 4) * units * units[:, None]
    whitener = linalg.invsqrtm(X)
    assert_allclose(whitener @ X @ whitener - np.eye(4), 0, atol=1e-6)
