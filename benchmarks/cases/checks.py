"""Checks that both sides of a case did the same job."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import sklearn_logdet as logdet

PYRIEMANN, NUMPY = "pyRiemann", "NumPy"
RIEMANN, GENERAL = {"alpha": 0, "beta": 0}, {"alpha": 0.9, "beta": 0.35}


def close(convert=np.asarray, tolerance=1e-6):
    def check(ours, theirs):
        expected = convert(theirs)
        assert_allclose(ours, expected, rtol=tolerance, atol=tolerance * np.abs(expected).max())

    return check


def same_labels(ours, theirs):
    assert np.mean(ours == theirs) >= 0.9


def same_clusters(ours, theirs):
    assert adjusted_rand_score(ours, theirs) > 0.9


def same_geometry(ours, theirs):
    close(tolerance=1e-5)(
        logdet.pairwise_divergences(ours[:9]), logdet.pairwise_divergences(theirs[:9])
    )


def both(call, ours, theirs):
    return partial(call, ours), PYRIEMANN, partial(call, theirs)
