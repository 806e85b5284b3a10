"""Each public call beside its peer. A case is (name, ours, peer's name, peer, check).

`check(ours, theirs)` asserts that both computed the same thing. Where the two libraries fit
different models, it asserts that they nearly agree on data with a clear answer.
"""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from pyriemann import (
    classification,
    clustering,
    estimation,
    regression,
    spatialfilters,
    tangentspace,
    transfer,
)
from pyriemann.geometry import distance, geodesic, mean
from sklearn.cluster import SpectralClustering
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import divergences as dv
from sklearn_logdet.datasets import load_japanese_vowels, make_epochs, make_spd_classes

from . import baselines
from .timing import wishart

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


def pairwise_cases(X, Y):
    ours, theirs = (
        partial(logdet.pairwise_divergences, X, Y),
        partial(distance.pairwise_distance, X, Y),
    )
    tolerance = 1e-3 if X.dtype == np.float32 else 1e-6  # pyRiemann computes float32 in float32.
    exact = baselines.all_log_spectra(X[:1].astype(np.result_type(X, float)), X if Y is None else Y)
    general = (baselines.ab_sum(exact) + baselines.ab_sum(-exact)) / 2

    def check_general(values, riemann):
        close(tolerance=tolerance)(values[:1], general)
        close(tolerance=tolerance)(riemann[:1], np.linalg.norm(exact, axis=2))

    yield (
        "pairwise, general",
        partial(ours, **GENERAL, symmetrize="mean"),
        PYRIEMANN,
        partial(theirs, "riemann"),
        check_general,
    )


def paired_cases(P, Q):
    for name, ours, theirs, convert in [
        (
            "ab_divergence (0, 0)",
            partial(logdet.ab_divergence, **RIEMANN),
            distance.distance_riemann,
            lambda d: d**2 / 2,
        ),
        (
            "ab_divergence (0.5, 0.5)",
            logdet.ab_divergence,
            distance.distance_logdet,
            lambda d: 4 * d**2,
        ),
        ("stein_loss", dv.stein_loss, distance.distance_kullback, lambda d: 2 * d),
        ("geodesic", logdet.geodesic, geodesic.geodesic_riemann, np.asarray),
    ]:
        yield name, partial(ours, P, Q), PYRIEMANN, partial(theirs, P, Q), close(convert)


def named_cases(P, Q):
    for ours, theirs in [
        (dv.riemannian_distance, distance.distance_riemann),
        (dv.bhattacharyya_distance, distance.distance_logdet),
        (dv.s_divergence, partial(distance.distance_logdet, squared=True)),
        (dv.jeffreys_divergence, distance.distance_kullback_sym),
    ]:
        yield ours.__name__, partial(ours, P, Q), PYRIEMANN, partial(theirs, P, Q), close()
    step = 1e-5
    for ours, reduce in [
        (partial(dv.alpha_divergence, alpha=0.3), partial(baselines.ab_sum, alpha=0.3, beta=0.7)),
        (partial(dv.beta_divergence, beta=0.4), partial(baselines.ab_sum, alpha=1, beta=0.4)),
        (partial(dv.power_divergence, alpha=2), partial(baselines.ab_sum, alpha=2, beta=2)),
        (
            partial(dv.itakura_saito_divergence, alpha=0.1),
            lambda x: (10 * x - 100 * np.log1p(x / 10)).sum(-1),
        ),
        (partial(dv.hilbert_distance), partial(np.ptp, axis=-1)),
        (partial(dv.gamma_divergence), lambda x: np.log(np.exp(x).mean(-1)) - x.mean(-1)),
        (
            partial(dv.minh_divergence, shift_A=0, shift_B=0),
            partial(baselines.ab_sum, alpha=0.5, beta=0.5),
        ),
        (partial(dv.log_spectrum), np.asarray),
        (
            partial(dv.ab_parameter_gradient, **GENERAL),
            lambda x: (
                np.stack(
                    [
                        baselines.ab_sum(x, 0.9 + a, 0.35 + b)
                        - baselines.ab_sum(x, 0.9 - a, 0.35 - b)
                        for a, b in step * np.eye(2)
                    ],
                    -1,
                )
                / (2 * step)
            ),
        ),
    ]:
        yield (
            ours.func.__name__,
            partial(ours, P, Q),
            NUMPY,
            lambda f=reduce: f(baselines.log_spectra(P, Q)),
            close(),
        )
    yield (
        "trace_divergence",
        partial(dv.trace_divergence, P, Q),
        NUMPY,
        lambda: 2 * ((baselines.power(P, 0.5) - baselines.power(Q, 0.5)) ** 2).sum((-1, -2)),
        close(),
    )


def kernel_cases(X, Y):
    def kernel():
        return np.exp(-0.1 * baselines.s_divergences(X, Y))

    yield (
        "pairwise (0.5, 0.5)",
        partial(logdet.pairwise_divergences, X, Y),
        NUMPY,
        partial(baselines.s_divergences, X, Y),
        close(),
    )
    yield (
        "pairwise, chunked",
        lambda: np.vstack(list(logdet.pairwise_divergences_chunked(X, Y))),
        NUMPY,
        partial(baselines.s_divergences, X, Y),
        close(),
    )
    yield "ab_kernel", partial(logdet.ab_kernel, X, Y, gamma=0.1), NUMPY, kernel, close()
    yield (
        "LogDetKernel",
        lambda: logdet.LogDetKernel(gamma=0.1).fit(Y).transform(X),
        NUMPY,
        kernel,
        close(),
    )
    yield (
        "LogDetDistance",
        lambda: logdet.LogDetDistance(**RIEMANN).fit(Y).transform(X),
        PYRIEMANN,
        partial(distance.pairwise_distance, X, Y),
        close(lambda d: d / 2**0.5),
    )
    yield (
        "LogDetNearestNeighbors",
        lambda: logdet.LogDetNearestNeighbors(**RIEMANN).fit(Y).kneighbors(X)[1],
        PYRIEMANN,
        lambda: np.argsort(distance.pairwise_distance(X, Y))[:, :5],
        close(),
    )
    landmarks = Y[:16]

    def features():
        return np.exp(-baselines.s_divergences(X, landmarks)) @ baselines.power(
            np.exp(-baselines.s_divergences(landmarks, landmarks)), -0.5
        )

    model = logdet.LogDetNystroem(16, gamma=1.0)
    yield (
        "LogDetNystroem",
        lambda: model.fit(landmarks).transform(X),
        NUMPY,
        features,
        lambda a, b: close(tolerance=0.05)(a @ a[0], b @ b[0]),
    )


def _learner_cases(name, ours, theirs, X, y, queries, method, check):
    def check_fitted(a, b):
        check(getattr(a, method)(queries), getattr(b, method)(queries))

    if (
        "KNeighbors" in name
    ):  # pyRiemann's fit only keeps a reference, so fit and predict go together.
        yield (
            f"{name}.fit + {method}",
            *_both(lambda m: getattr(m.fit(X, y), method)(queries), ours, theirs),
            check,
        )
    else:
        yield f"{name}.fit", *_both(lambda m: m.fit(X, y), ours, theirs), check_fitted
        yield f"{name}.{method}", *_both(lambda m: getattr(m, method)(queries), ours, theirs), check
    if check is not same_clusters and check is not same_geometry:
        yield (
            f"{name}.{method}, one trial",
            *_both(lambda m: getattr(m, method)(queries[:1]), ours, theirs),
            check,
        )


def _both(call, ours, theirs):
    return partial(call, ours), PYRIEMANN, partial(call, theirs)


def learner_cases(n, count):
    X, y = make_spd_classes(
        count + count // 3, n_channels=n, n_times=50 * n, separation=1.0, random_state=0
    )
    X, y, queries = X[:count], y[:count], X[count:]
    flat = partial(close, tolerance=0.2)
    search = GridSearchCV(
        make_pipeline(tangentspace.TangentSpace(), LogisticRegression()),
        {"logisticregression__C": [0.1, 1, 10]},
        cv=2,
    )
    for ours, theirs, method, check in [
        (logdet.LogDetNearestCentroid(**RIEMANN), classification.MDM(), "predict", same_labels),
        (
            logdet.LogDetKNeighborsClassifier(**RIEMANN),
            classification.KNearestNeighbor(),
            "predict",
            same_labels,
        ),
        (
            logdet.LogDetKNeighborsRegressor(**RIEMANN),
            regression.KNearestNeighborRegressor(),
            "predict",
            flat(lambda v: v),
        ),
        (logdet.LogDetSVC(), classification.SVC(), "predict", same_labels),
        (logdet.LogDetSVR(), regression.SVR(), "predict", flat()),
        (logdet.LogDetClassifierCV(), search, "predict", same_labels),
        (
            logdet.LogDetKMeans(2, **RIEMANN, n_init=3, random_state=0),
            clustering.Kmeans(2, n_init=3, random_state=0),
            "predict",
            same_clusters,
        ),
        (logdet.TangentSpace(), tangentspace.TangentSpace(), "transform", close()),
        (
            logdet.LogDetProjection(2, alpha=0, beta=1),
            spatialfilters.CSP(2, log=False),
            "transform",
            same_geometry,
        ),
    ]:
        targets = (
            y + 2.0 if "Regressor" in type(ours).__name__ or "SVR" in type(ours).__name__ else y
        )
        yield from _learner_cases(
            type(ours).__name__, ours, theirs, X, targets, queries, method, check
        )

    spaces = logdet.TangentSpace().fit(X), tangentspace.TangentSpace().fit(X)
    vectors, domains = spaces[0].transform(X), np.arange(count) // 2 % 2
    yield (
        "TangentSpace.inverse_transform",
        *_both(lambda m: m.inverse_transform(vectors), *spaces),
        close(),
    )
    encoded = transfer.encode_domains(X, y, domains)[1]
    yield (
        "Recenter",
        lambda: logdet.Recenter(**RIEMANN).fit_transform(X, domains=domains),
        PYRIEMANN,
        lambda: transfer.TLCenter("0").fit_transform(X, encoded),
        close(),
    )
    yield (
        "ab_mean (0, 0)",
        partial(logdet.ab_mean, X, **RIEMANN),
        PYRIEMANN,
        partial(mean.mean_riemann, X),
        close(),
    )
    yield (
        "ab_mean (0.5, 0.5)",
        partial(logdet.ab_mean, X),
        PYRIEMANN,
        partial(mean.mean_logdet, X, tol=1e-8),
        close(),
    )
    yield (
        "ab_mean (1, 0)",
        partial(logdet.ab_mean, X, alpha=1, beta=0),
        PYRIEMANN,
        partial(mean.mean_harmonic, X),
        close(),
    )

    def spectral():
        squares = distance.pairwise_distance(X, squared=True)
        return SpectralClustering(2, affinity="precomputed", random_state=0).fit_predict(
            np.exp(-0.3 * squares / np.median(squares))
        )

    yield (
        "LogDetSpectralClustering",
        partial(logdet.LogDetSpectralClustering(2, **RIEMANN, random_state=0).fit_predict, X),
        PYRIEMANN,
        spectral,
        same_clusters,
    )


def signal_cases(count, n, n_times):
    X, y = make_epochs(count, n_channels=n, n_times=n_times, random_state=0)
    plain = logdet.CovarianceDescriptor(target="identity")

    def check_default(ours, theirs):
        close()(plain.fit_transform(X), theirs)
        close()(ours.diagonal(0, 1, 2), X.var(axis=2))

    yield (
        "CovarianceDescriptor",
        partial(logdet.CovarianceDescriptor().fit_transform, X),
        PYRIEMANN,
        partial(estimation.Covariances("oas").fit_transform, X),
        check_default,
    )
    yield (
        'CovarianceDescriptor("sample")',
        partial(logdet.CovarianceDescriptor("sample").fit_transform, X),
        PYRIEMANN,
        partial(estimation.Covariances("scm").fit_transform, X),
        close(),
    )
    if count > 1:
        ours, theirs = (
            logdet.ERPCovariance(n_filters=None, estimator="sample"),
            estimation.ERPCovariances(estimator="scm"),
        )
        yield "ERPCovariance", *_both(lambda m: m.fit_transform(X, y), ours, theirs), close()


def other_cases(count):
    rng = np.random.default_rng(0)
    images, tensors, X = (
        rng.uniform(0, 255, (count, 32, 32)),
        wishart(30 * count, 3),
        rng.standard_normal((count, 8, 200)),
    )
    yield (
        "RegionCovariance",
        partial(logdet.RegionCovariance().fit_transform, images),
        NUMPY,
        lambda: logdet.CovarianceDescriptor().fit_transform(baselines.region_features(images)),
        close(tolerance=1e-5),
    )
    yield (
        "RepairSPD",
        partial(logdet.RepairSPD(0.05).fit_transform, tensors),
        NUMPY,
        partial(baselines.repaired, tensors, 0.05),
        close(),
    )
    ours, theirs = (
        make_pipeline(logdet.TimeDelay(2), logdet.CovarianceDescriptor("sample")),
        estimation.TimeDelayCovariances(3),
    )
    yield "TimeDelay", *_both(lambda m: m.fit_transform(X), ours, theirs), close(tolerance=0.1)
    ours, theirs = (
        make_pipeline(logdet.CovarianceDescriptor("sample"), logdet.BlockDiagonal(4)),
        estimation.BlockCovariances(4),
    )
    yield "BlockDiagonal", *_both(lambda m: m.fit_transform(X), ours, theirs), close()

    def subspace():
        return np.linalg.eigh(np.mean([np.corrcoef(trial) for trial in X], axis=0))[1].T @ X

    yield (
        "CommonSubspace",
        partial(logdet.CommonSubspace().fit_transform, X),
        NUMPY,
        subspace,
        lambda a, b: same_geometry(a @ a.mT, b @ b.mT),
    )
    rows, ids = rng.standard_normal((1000 * count, 4)), rng.integers(10 * count, size=1000 * count)
    yield (
        "group_rows",
        lambda: logdet.group_rows(rows, ids).blocks,
        NUMPY,
        partial(baselines.grouped, rows, ids),
        lambda a, b: close()(np.vstack(a), np.vstack(b)),
    )


def descriptor_cases():
    vowels = [np.asarray(block, float).T for block in load_japanese_vowels().blocks[::5]]
    gaussians = logdet.GaussianDescriptor().fit_transform(vowels)
    yield (
        "Gaussian pairs",
        partial(logdet.pairwise_divergences, gaussians),
        NUMPY,
        partial(baselines.gaussian_pairs, gaussians.means, np.array(gaussians.covariances)),
        close(),
    )
    rkhs = logdet.RKHSDescriptor(gamma=0.2, rho=1e-3)
    yield (
        "RKHS pairs",
        lambda: logdet.pairwise_divergences(rkhs.fit_transform(vowels)),
        NUMPY,
        partial(baselines.rkhs_pairs, vowels, 0.2, 1e-3),
        close(),
    )
    products = logdet.KroneckerDescriptor().fit_transform(
        make_epochs(101, n_times=30, random_state=0)[0]
    )
    yield (
        "Kronecker pairs",
        partial(logdet.pairwise_divergences, products),
        NUMPY,
        partial(baselines.kronecker_pairs, *map(np.array, products.factors)),
        close(),
    )
