"""Descriptors, and the preparation of data."""

from functools import partial

import numpy as np
from pyriemann import (
    estimation,
)
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet.datasets import load_japanese_vowels, make_epochs

from .. import baselines
from ..timing import wishart
from .checks import (
    NUMPY,
    PYRIEMANN,
    both,
    close,
    same_geometry,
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
    yield (
        'CovarianceDescriptor("ledoit_wolf")',
        partial(logdet.CovarianceDescriptor("ledoit_wolf", target="identity").fit_transform, X),
        PYRIEMANN,
        partial(estimation.Covariances("lwf").fit_transform, X),
        close(),
    )
    yield (
        "GaussianDescriptor",
        partial(logdet.GaussianDescriptor("sample").fit_transform, X),
        NUMPY,
        partial(baselines.moments, X),
        lambda a, b: (close()(a.means, b[0]), close()(np.array(a.covariances), b[1])),
    )
    if count > 1:
        yield (
            "ERPCovariance, xDAWN",
            *both(
                lambda m: m.fit_transform(X, y),
                logdet.ERPCovariance(n_filters=2, estimator="sample", cv=None),
                estimation.XdawnCovariances(2),
            ),
            lambda a, b: close(tolerance=0.05)(
                *(logdet.pairwise_divergences(c[:9]) for c in (a, b))
            ),
        )
        ours, theirs = (
            logdet.ERPCovariance(n_filters=None, estimator="sample", cv=None),
            estimation.ERPCovariances(estimator="scm"),
        )
        yield "ERPCovariance", *both(lambda m: m.fit_transform(X, y), ours, theirs), close()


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
    yield "TimeDelay", *both(lambda m: m.fit_transform(X), ours, theirs), close(tolerance=0.1)
    ours, theirs = (
        make_pipeline(logdet.CovarianceDescriptor("sample"), logdet.BlockDiagonal(4)),
        estimation.BlockCovariances(4),
    )
    yield "BlockDiagonal", *both(lambda m: m.fit_transform(X), ours, theirs), close()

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
        "RKHSDescriptor and its pairs",
        lambda: logdet.pairwise_divergences(rkhs.fit_transform(vowels)),
        NUMPY,
        partial(baselines.rkhs_pairs, vowels, 0.2, 1e-3),
        close(),
    )
    epochs, kronecker = (
        make_epochs(101, n_times=30, random_state=0)[0],
        logdet.KroneckerDescriptor(),
    )
    products = kronecker.fit_transform(epochs)
    yield (
        "KroneckerDescriptor",
        partial(kronecker.fit_transform, epochs),
        NUMPY,
        partial(baselines.kronecker_factors, epochs),
        lambda a, b: close(tolerance=1e-3)(
            np.kron(*(np.array(f)[0] for f in a.factors)), np.kron(*b[0])
        ),
    )
    yield (
        "Kronecker pairs",
        partial(logdet.pairwise_divergences, products),
        NUMPY,
        partial(baselines.kronecker_pairs, *map(np.array, products.factors)),
        close(),
    )


def volume_cases(side):
    tensors = wishart(side**3, 3).reshape(side, side, side, 3, 3)
    tensors[::2] = 0
    components, mask = tensors[(..., *np.triu_indices(3))], tensors.any(axis=(3, 4))
    labels = np.arange(mask.sum())

    def volume():
        filled = np.full(mask.shape, -1)
        filled[mask] = labels
        return filled

    yield (
        "tensors_from_components",
        partial(logdet.tensors_from_components, components, order="fsl"),
        NUMPY,
        lambda: components[..., [[0, 1, 2], [1, 3, 4], [2, 4, 5]]],
        close(),
    )
    yield (
        "components_from_tensors",
        partial(logdet.components_from_tensors, tensors, order="fsl"),
        NUMPY,
        lambda: tensors[(..., *np.triu_indices(3))],
        close(),
    )
    yield (
        "volume_to_samples",
        lambda: logdet.volume_to_samples(tensors)[0],
        NUMPY,
        lambda: tensors[tensors.any(axis=(3, 4))],
        close(),
    )
    yield (
        "samples_to_volume",
        partial(logdet.samples_to_volume, labels, mask),
        NUMPY,
        volume,
        close(),
    )
