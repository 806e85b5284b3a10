"""Estimators and centroids."""

from functools import partial

import numpy as np
from pyriemann import (
    classification,
    clustering,
    regression,
    spatialfilters,
    tangentspace,
    transfer,
)
from pyriemann.geometry import distance, mean
from sklearn.cluster import SpectralClustering
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet.datasets import make_spd_classes

from .checks import (
    PYRIEMANN,
    RIEMANN,
    both,
    close,
    same_clusters,
    same_geometry,
    same_labels,
)


def _learner_cases(name, ours, theirs, X, y, queries, method, check):
    def check_fitted(a, b):
        check(getattr(a, method)(queries), getattr(b, method)(queries))

    if (
        "KNeighbors" in name
    ):  # pyRiemann's fit only keeps a reference, so fit and predict go together.
        yield (
            f"{name}.fit + {method}",
            *both(lambda m: getattr(m.fit(X, y), method)(queries), ours, theirs),
            check,
        )
    else:
        yield f"{name}.fit", *both(lambda m: m.fit(X, y), ours, theirs), check_fitted
        yield f"{name}.{method}", *both(lambda m: getattr(m, method)(queries), ours, theirs), check
    if check is not same_clusters and check is not same_geometry:
        yield (
            f"{name}.{method}, one trial",
            *both(lambda m: getattr(m, method)(queries[:1]), ours, theirs),
            check,
        )


def _mean_case(X, alpha, beta, peer):
    ours = partial(logdet.ab_mean, X, alpha=alpha, beta=beta)
    return f"ab_mean ({alpha}, {beta})", ours, PYRIEMANN, partial(peer, X), close()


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
        *both(lambda m: m.inverse_transform(vectors), *spaces),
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
    yield _mean_case(X, 0, 0, mean.mean_riemann)
    yield _mean_case(X, 0.5, 0.5, partial(mean.mean_logdet, tol=1e-8))
    yield _mean_case(X, 1, 0, mean.mean_harmonic)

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


def other_method_cases(n, count):
    X, y = make_spd_classes(2 * count, n_channels=n, n_times=50 * n, separation=1.0, random_state=0)
    X, y, queries = X[:count], y[:count], X[count:]
    centroids = logdet.LogDetNearestCentroid(**RIEMANN).fit(X, y), classification.MDM().fit(X, y)
    voters = (
        logdet.LogDetKNeighborsClassifier(**RIEMANN).fit(X, y),
        classification.KNearestNeighbor().fit(X, y),
    )
    machines = logdet.LogDetSVC().fit(X, y), classification.SVC().fit(X, y)
    for models, method, check in [
        (centroids, "predict_proba", close()),
        (centroids, "transform", close(lambda d: d / 2**0.5)),
        (voters, "predict_proba", lambda a, b: same_labels(a.argmax(axis=1), b.argmax(axis=1))),
        (machines, "decision_function", lambda a, b: same_labels(a > 0, b > 0)),
    ]:
        name = f"{type(models[0]).__name__}.{method}"
        yield name, *both(lambda model, m=method: getattr(model, m)(queries), *models), check

    yield (
        "LogDetNearestCentroid.fit (0.5, 0.5)",
        *both(lambda m: m.fit(X, y), logdet.LogDetNearestCentroid(), classification.MDM("logdet")),
        lambda a, b: close(tolerance=1e-3)(a.centroids_, b.covmeans_),
    )
    yield _mean_case(X, 0, 1, mean.mean_euclid)
    yield _mean_case(X, 0, 0.4, partial(mean.mean_power, p=0.4))

    domains = np.zeros(count, dtype=int)
    ours = logdet.Recenter(**RIEMANN).fit(logdet.WithDomains(X, domains))
    theirs = transfer.TLCenter("0").fit(X, transfer.encode_domains(X, y, domains)[1])
    yield (
        "Recenter.transform, WithDomains",
        partial(ours.transform, logdet.WithDomains(queries, domains)),
        PYRIEMANN,
        partial(theirs.transform, queries),
        close(),
    )

    distances = partial(distance.pairwise_distance, queries, X)
    radius = np.quantile(distances(), 0.05)
    neighbors = logdet.LogDetNearestNeighbors(radius=radius / 2**0.5, **RIEMANN).fit(X)
    yield (
        "LogDetNearestNeighbors.radius_neighbors_graph",
        partial(neighbors.radius_neighbors_graph, queries),
        PYRIEMANN,
        lambda: distances() <= radius,
        lambda a, b: same_labels(a.toarray()[b], 1),
    )
    clusters = logdet.LogDetSpectralClustering(2, **RIEMANN, random_state=0).fit(X)
    yield (
        "LogDetSpectralClustering.predict",
        partial(clusters.predict, queries),
        PYRIEMANN,
        partial(classification.KNearestNeighbor(10).fit(X, clusters.labels_).predict, queries),
        same_labels,
    )
    grid = {"n_neighbors": [1, 3, 5]}
    searches = logdet.LogDetSearchCV(voters[0], grid, cv=2), GridSearchCV(voters[1], grid, cv=2)
    yield (
        "LogDetSearchCV.fit + predict",
        *both(lambda search: search.fit(X, y).predict(queries), *searches),
        same_labels,
    )
