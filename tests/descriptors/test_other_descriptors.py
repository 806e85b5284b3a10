import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_logdet import (
    CovarianceDescriptor,
    GaussianDescriptor,
    KroneckerDescriptor,
    LogDetClassifierCV,
    LogDetKNeighborsClassifier,
    LogDetNearestCentroid,
    LogDetSearchCV,
    LogDetSpectralClustering,
    LogDetSVC,
    RKHSDescriptor,
    ab_divergence,
    pairwise_divergences,
)
from sklearn_logdet import divergences as dv
from sklearn_logdet.datasets import make_epochs
from tests.helpers import power, spd

EPOCHS, y = make_epochs(30, n_channels=3, n_times=24, separation=3, random_state=0)
RAGGED = [1e5 * trial[:, : 5 + k % 19] for k, trial in enumerate(EPOCHS)]
POINT = {"alpha": 0.9, "beta": 0.35}


@pytest.mark.parametrize(
    "descriptor", [GaussianDescriptor(), RKHSDescriptor(), KroneckerDescriptor()], ids=repr
)
def test_descriptors_work_in_every_pairwise_estimator(descriptor):
    samples = descriptor.fit_transform(EPOCHS)
    assert cross_val_score(LogDetSVC(**POINT), samples, y).mean() > 0.8
    assert cross_val_score(LogDetClassifierCV(), samples, y).mean() > 0.8
    assert_array_equal(
        cross_val_score(LogDetKNeighborsClassifier(), samples, y),
        cross_val_score(
            LogDetKNeighborsClassifier(divergence="precomputed"), pairwise_divergences(samples), y
        ),
    )
    for model in (LogDetSVC(**POINT), LogDetKNeighborsClassifier()):
        fitted = make_pipeline(descriptor, model).fit(EPOCHS, y)
        assert_array_equal(
            pickle.loads(pickle.dumps(fitted)).predict(EPOCHS), fitted.predict(EPOCHS)
        )
    assert len(set(LogDetSpectralClustering(2, random_state=0).fit_predict(samples))) == 2
    for model, X, name in [
        (LogDetSVC(), samples, "alpha"),
        (make_pipeline(descriptor, LogDetSVC()), EPOCHS, "logdetsvc__alpha"),
    ]:
        ours, theirs = (
            S(model, {name: [0.1, 2]}, cv=2, scoring="roc_auc").fit(X, y)
            for S in (LogDetSearchCV, GridSearchCV)
        )
        assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert (
        LogDetSearchCV(make_pipeline(descriptor, LogDetSVC()), cv=2).fit(EPOCHS, y).best_score_
        > 0.8
    )
    with pytest.raises(ValueError, match="no centroid"):
        LogDetNearestCentroid().fit(samples, y)
    with pytest.raises(ValueError, match="compares matrices, but"):
        LogDetSVC(divergence=dv.Trace()).fit(samples, y)


@pytest.mark.parametrize("point", [POINT, {"alpha": 1, "beta": 0}])
def test_gaussian_matrix_holds_the_single_pairs(backend, point):
    gaussians = GaussianDescriptor().fit_transform(RAGGED)
    means, covariances = (
        np.array([trial.mean(axis=1) for trial in RAGGED]),
        CovarianceDescriptor().fit_transform(RAGGED),
    )
    expected = dv.gaussian_divergence(
        means[:, None], covariances[:, None], means, covariances, **point
    )
    assert_allclose(pairwise_divergences(gaussians, **point), expected, rtol=1e-9, atol=1e-25)
    assert_allclose(
        pairwise_divergences(gaussians, gaussians[:16], symmetrize="mean", **point),
        (expected + expected.T)[:, :16] / 2,
        atol=1e-25,
    )
    with pytest.raises(ValueError, match=r"alpha \+ beta > 0"):
        LogDetKNeighborsClassifier(alpha=0, beta=0).fit(gaussians, y)


@pytest.mark.parametrize("options", [{}, {"rank": 2, "regularization": "replace"}, {"rank": 2}])
@pytest.mark.parametrize("n_components", [None, 3])
def test_linear_rkhs_is_the_regularised_covariance(backend, options, n_components):
    values, vectors = np.linalg.eigh(CovarianceDescriptor("sample").fit_transform(RAGGED))
    values[:, : 3 - options.get("rank", 3)] = 0
    values = np.where(values > 0, values, 0.01) if "regularization" in options else values + 0.01
    samples = RKHSDescriptor(
        "linear", rho=0.01, n_components=n_components, **options
    ).fit_transform(RAGGED)
    expected = pairwise_divergences(vectors * values[:, None] @ vectors.mT, **POINT)
    assert_allclose(pairwise_divergences(samples, **POINT), expected, rtol=1e-8)


def test_rkhs_matrix_holds_the_single_pairs(backend):
    samples = RKHSDescriptor(gamma=0.5, rho=1e-3).fit_transform(RAGGED)
    matrix = pairwise_divergences(samples, samples[:20], **POINT)
    assert not matrix.diagonal().any()
    for i, j in [(0, 1), (18, 0), (3, 18), (29, 7)]:
        assert matrix[i, j] == pytest.approx(
            dv.rkhs_divergence(RAGGED[i], RAGGED[j], gamma=0.5, rho=1e-3, **POINT), rel=1e-9
        )
    with pytest.raises(ValueError, match="same fitted descriptor"):
        pairwise_divergences(samples, RKHSDescriptor().fit_transform(RAGGED))


def test_rkhs_defaults_ignore_units_and_offsets():
    moved = [(trial + 1e4) * [[1e-13], [1], [1e3]] for trial in RAGGED]
    assert_allclose(
        *(pairwise_divergences(RKHSDescriptor().fit_transform(X)) for X in (RAGGED, moved)),
        rtol=1e-7,
    )


@pytest.mark.parametrize(
    "descriptor", [RKHSDescriptor(), RKHSDescriptor(n_components=30)], ids=repr
)
def test_rkhs_sees_shape_where_the_covariance_is_blind(descriptor):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    sets = np.where(
        labels[:, None, None], rng.uniform(size=(60, 2, 100)), rng.standard_normal((60, 2, 100))
    )
    sets -= sets.mean(axis=2, keepdims=True)
    sets = power(sets @ sets.mT / 100, -0.5) @ sets * rng.uniform(0.98, 1.02, (60, 2, 1))
    assert (
        cross_val_score(make_pipeline(CovarianceDescriptor(), LogDetSVC()), sets, labels).mean()
        < 0.7
    )
    assert cross_val_score(make_pipeline(descriptor, LogDetSVC()), sets, labels).mean() > 0.95


def test_rkhs_refuses_what_would_take_hours():
    with pytest.raises(ValueError, match=r"X\[0\] has 5000 time samples.*n_components"):
        RKHSDescriptor().fit_transform(np.random.default_rng(0).standard_normal((2, 2, 5000)))


def test_flip_flop_recovers_the_factors(backend):
    truth = [spd(4, n, seed=n) for n in (2, 3, 4)]
    noise = np.random.default_rng(0).standard_normal((4, 3000, 2, 3, 4))
    arrays = np.einsum(
        "sai,sbj,sck,srijk->srabc", *map(np.linalg.cholesky, truth), noise, optimize=True
    )
    samples = KroneckerDescriptor(shrinkage=0, replicates=True).fit_transform(arrays + 5)

    def products(factors):
        return np.array(
            [np.kron(np.kron(A, B), C) for A, B, C in zip(*map(np.asarray, factors), strict=True)]
        )

    assert ab_divergence(products(samples.factors), products(truth)).max() < 0.02
    for options in (POINT, {"divergence": dv.Gamma()}):
        assert_allclose(
            pairwise_divergences(samples, **options),
            pairwise_divergences(products(samples.factors), **options),
        )


def test_kronecker_faults_are_named():
    dead = EPOCHS.copy()
    dead[4, 1] = 0.1
    with pytest.raises(ValueError, match=r"X\[4\] is flat at index 1 of its axis 0"):
        KroneckerDescriptor().fit_transform(dead)
    with pytest.raises(ValueError, match="singular factor"):
        KroneckerDescriptor(shrinkage=0).fit_transform(EPOCHS)
