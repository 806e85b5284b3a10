"""Each row of the tables in docs/pyriemann.md, in numbers."""

import re
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann import classification, clustering, embedding, estimation, regression, transfer
from pyriemann.artifact_detection import Potato, PotatoField
from pyriemann.channelselection import ElectrodeSelection, FlatChannelRemover
from pyriemann.datasets import make_gaussian_blobs
from pyriemann.geometry import base, covariance, distance, geodesic, kernel, mean, tangentspace
from pyriemann.preprocessing import Whitening
from pyriemann.spatialfilters import CSP, SPoC, Xdawn
from pyriemann.stats import PermutationDistance
from pyriemann.tangentspace import FGDA, TangentSpace
from pyriemann.utils.viz import plot_embedding
from scipy.linalg import block_diag
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax
from sklearn import svm
from sklearn.covariance import MinCovDet, oas
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import SpectralEmbedding
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import divergences, pairwise_divergences
from sklearn_logdet.datasets import make_epochs, make_spd_classes
from sklearn_logdet.plotting import EmbeddingDisplay
from tests.helpers import spd

pytestmark = pytest.mark.filterwarnings(  # Both come from inside pyRiemann.
    "ignore:The `probability` parameter", "ignore:`xpx.expand_dims` is deprecated"
)
RIEMANN = {"alpha": 0, "beta": 0}
SIGNALS, LABELS = make_epochs(30, n_channels=6, n_times=80, separation=1, random_state=0)
SIGNALS = 1e5 * SIGNALS + np.outer(np.arange(6), np.sin(np.arange(80) / 3)) * LABELS[:, None, None]
COMPLEX = SIGNALS + 1j * SIGNALS[::-1, ::-1]
_X, _y = make_spd_classes(90, n_classes=3, separation=0.5, random_state=0)
X, y, TEST = _X[:60], _y[:60], _X[60:]
TARGET = np.linalg.slogdet(X)[1]
DOMAINS = np.arange(60) // 30
ROWS = {}


def row(cell):
    def register(test):
        ROWS[cell] = test
        return test

    return register


def test_every_row_has_a_test():
    page = (Path(__file__).parents[2] / "docs" / "pyriemann.md").read_text("utf-8")
    assert re.findall(r"^\| (`.*?) \|", page, re.MULTILINE) == list(ROWS)


def describe(signals, *args, **options):
    return logdet.CovarianceDescriptor(*args, **options).fit_transform(signals)


def softmax_weights(d):
    return softmax(-2 * d**2, axis=1)


def assert_far(ours, theirs):
    assert np.abs(ours - theirs).max() > 1e-4 * np.abs(theirs).max()


@row('`Covariances("scm")`')
@pytest.mark.parametrize("signals", [SIGNALS, COMPLEX], ids=["real", "complex"])
def test_sample_covariance(signals):
    assert_allclose(describe(signals, "sample"), estimation.Covariances("scm").transform(signals))


@row('`Covariances("oas")`, `("lwf")`, of real signals')
@pytest.mark.parametrize(("ours", "theirs"), [("oas", "oas"), ("ledoit_wolf", "lwf")])
def test_shrunk_covariance(ours, theirs):
    expected = estimation.Covariances(theirs).transform(SIGNALS)
    assert_allclose(describe(SIGNALS, ours, target="identity"), expected)


@row('`Covariances("corr")`; `normalize(X, "corr")`, `"trace"`')
def test_normalised_covariance():
    correlations, sample = (estimation.Covariances(k).transform(SIGNALS) for k in ("corr", "scm"))
    assert_allclose(describe(SIGNALS, "sample", normalize="correlation"), correlations)
    for ours, theirs in [("correlation", "corr"), ("trace", "trace")]:
        expected = covariance.normalize(sample, theirs)
        assert_allclose(describe(SIGNALS, "sample", normalize=ours), expected)


@row('`Covariances("scm")`, then `Shrinkage(s)`')
def test_fixed_shrinkage():
    expected = estimation.Shrinkage(0.3).transform(estimation.Covariances("scm").transform(SIGNALS))
    assert_allclose(describe(SIGNALS, "shrunk", shrinkage=0.3, target="identity"), expected)


@row("`ERPCovariances()`")
@pytest.mark.parametrize("classes", [None, [1]])
def test_erp_covariance(classes):
    ours = logdet.ERPCovariance(classes, n_filters=None, estimator="sample", cv=None)
    expected = estimation.ERPCovariances(classes).fit_transform(SIGNALS, LABELS)
    assert_allclose(ours.fit_transform(SIGNALS, LABELS), expected, atol=1e-12)


@row("`BlockCovariances(k)`")
def test_sample_blocks():
    ours = logdet.BlockDiagonal(3).fit_transform(describe(SIGNALS, "sample"))
    assert_allclose(ours, estimation.BlockCovariances(3).fit_transform(SIGNALS))


@row("`distance_riemann`")
def test_riemannian_distance():
    assert_allclose(
        divergences.riemannian_distance(X, X[7]), distance.distance_riemann(X, X[7]), atol=1e-12
    )


@row("`distance_logdet`")
def test_bhattacharyya_distance():
    assert_allclose(
        divergences.bhattacharyya_distance(X, TEST[0]), distance.distance_logdet(X, TEST[0])
    )


@row("`distance_kullback_sym`")
def test_jeffreys_divergence():
    assert_allclose(
        divergences.jeffreys_divergence(X, TEST[0]), distance.distance_kullback_sym(X, TEST[0])
    )


@row("`distance_kullback(P, Q)`, `distance_kullback_right(Q, P)`")
def test_stein_loss():
    ours = divergences.stein_loss(X, TEST[0]) / 2
    assert_allclose(ours, distance.distance_kullback(X, TEST[0]))
    assert_allclose(ours, distance.distance_kullback_right(TEST[0], X))


@row("`distance_thompson(P, Q)`")
def test_thompson_distance():
    ours = abs(divergences.log_spectrum(X, TEST[0])).max(axis=-1)
    assert_allclose(ours, distance.distance_thompson(X, TEST[0]))


@row("`pairwise_distance(X)`")
def test_pairwise_distance():
    assert_allclose(
        np.sqrt(2 * pairwise_divergences(X, **RIEMANN)), distance.pairwise_distance(X), atol=1e-12
    )


@row("`mean_riemann`, `mean_logdet`")
def test_iterated_means():
    assert_allclose(logdet.ab_mean(X, **RIEMANN), mean.mean_riemann(X), atol=1e-7)
    assert_allclose(logdet.ab_mean(X), mean.mean_logdet(X, tol=1e-12, maxiter=300), atol=1e-9)


@row("`mean_euclid`, `mean_harmonic`")
def test_closed_form_means():
    assert_allclose(logdet.ab_mean(X, alpha=0, beta=1), mean.mean_euclid(X))
    assert_allclose(logdet.ab_mean(X, alpha=1, beta=0), mean.mean_harmonic(X))


@row("`mean_kullback_sym`")
def test_symmetrised_mean():
    ours = logdet.ab_mean(X, alpha=0, beta=1, side="symmetric")
    assert_allclose(ours, mean.mean_kullback_sym(X), atol=1e-9)


@row("`mean_power(X, p)`")
def test_power_means():
    assert_allclose(logdet.ab_mean(X, alpha=0, beta=0.4), mean.mean_power(X, 0.4), atol=1e-7)
    assert_allclose(logdet.ab_mean(X, alpha=0.4, beta=0), mean.mean_power(X, -0.4), atol=1e-7)


@row("`geodesic_riemann`")
def test_geodesic():
    assert_allclose(logdet.geodesic(X[0], X[1], 0.3), geodesic.geodesic_riemann(X[0], X[1], 0.3))


OTHER_METRICS = {
    "logeuclid": divergences.LogEuclidean(),
    "wasserstein": divergences.BuresWasserstein(),
    "euclid": divergences.Euclidean(),
}


@row('`metric="logeuclid"`, `"wasserstein"`, `"euclid"`: squared distances, means, geodesics')
@pytest.mark.parametrize("metric", OTHER_METRICS)
@pytest.mark.parametrize("n", [1, 3, 22])
def test_other_metrics(backend, metric, n):
    P, geometry, domains = spd(24, n), {"divergence": OTHER_METRICS[metric]}, np.arange(24) // 12
    expected = distance.pairwise_distance(P[:9], P[9:], metric, squared=True)
    assert_allclose(pairwise_divergences(P[:9], P[9:], **geometry), expected, rtol=1e-6)
    assert_allclose(logdet.ab_mean(P, **geometry), mean.gmean(P, metric=metric), atol=1e-6)
    expected = geodesic.geodesic(P[0], P[1], 0.3, metric=metric)
    assert_allclose(logdet.geodesic(P[0], P[1], 0.3, **geometry), expected, atol=1e-10)
    theirs = transfer.TLCenter("0", metric=metric)
    expected = theirs.fit_transform(*transfer.encode_domains(P, domains, domains))
    assert_allclose(
        logdet.Recenter(**geometry).fit_transform(P, domains=domains), expected, atol=1e-6
    )


@row("`logm`, `expm`, `sqrtm`, `invsqrtm`, `powm`")
@pytest.mark.parametrize("name", logdet.linalg.__all__)
def test_matrix_functions(name):
    arguments = (X, 0.3) if name == "powm" else (X,)
    assert_allclose(
        getattr(logdet.linalg, name)(*arguments), getattr(base, name)(*arguments), atol=1e-11
    )


@row("`MDM`")
def test_nearest_centroid():
    ours, theirs = logdet.LogDetNearestCentroid(**RIEMANN).fit(X, y), classification.MDM().fit(X, y)
    assert_array_equal(ours.predict(TEST), theirs.predict(TEST))
    assert_allclose(ours.predict_proba(TEST), theirs.predict_proba(TEST), atol=1e-6)


@row("`KNearestNeighbor.predict`")
def test_neighbours_vote():
    ours = logdet.LogDetKNeighborsClassifier(**RIEMANN).fit(X, y)
    assert_array_equal(
        ours.predict(TEST), classification.KNearestNeighbor().fit(X, y).predict(TEST)
    )


@row("`KNearestNeighbor.predict_proba`")
def test_neighbours_probabilities():
    ours = logdet.LogDetKNeighborsClassifier(**RIEMANN, weights=softmax_weights).fit(X, y)
    expected = classification.KNearestNeighbor().fit(X, y).predict_proba(TEST)
    assert_allclose(ours.predict_proba(TEST), expected)
    assert_far(ours.set_params(weights="uniform").predict_proba(TEST), expected)


@row("`KNearestNeighborRegressor`")
def test_neighbours_regression():
    ours = logdet.LogDetKNeighborsRegressor(**RIEMANN, weights=softmax_weights).fit(X, TARGET)
    expected = regression.KNearestNeighborRegressor().fit(X, TARGET).predict(TEST)
    assert_allclose(ours.predict(TEST), expected)
    assert_far(ours.set_params(weights="uniform").predict(TEST), expected)


@row("`Kmeans`, from the same centroids")
def test_kmeans():
    ours = logdet.LogDetKMeans(3, **RIEMANN, init=X[:3]).fit(X)
    theirs = clustering.Kmeans(3, init=X[:3], n_init=1, tol=1e-9).fit(X)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.centroids(), atol=1e-6)


@row("`TangentSpace`, of real matrices")
def test_tangent_space():
    ours, theirs = logdet.TangentSpace().fit(X), TangentSpace().fit(X)
    assert_allclose(ours.transform(TEST), theirs.transform(TEST), atol=1e-7)


@row("`tangent_space`, `untangent_space`, at the mean")
def test_tangent_maps():
    ours, centre = logdet.TangentSpace().fit(X), mean.mean_riemann(X)
    vectors = tangentspace.tangent_space(TEST, centre)
    assert_allclose(ours.transform(TEST), vectors, atol=1e-7)
    expected = tangentspace.untangent_space(vectors / 2, centre)
    assert_allclose(ours.inverse_transform(vectors / 2), expected, atol=1e-6)


@row("`TSClassifier`")
def test_tangent_space_classifier():
    ours = make_pipeline(logdet.TangentSpace(), LogisticRegression()).fit(X, y)
    expected = classification.TSClassifier().fit(X, y).predict_proba(TEST)
    assert_allclose(ours.predict_proba(TEST), expected, atol=1e-5)


@row("`kernel_riemann(X)`; `kernel_logeuclid`, `kernel_euclid` with the mean as `Cref`")
@pytest.mark.parametrize("metric", ["riemann", "logeuclid", "euclid"])
def test_linear_kernels(metric):
    V = logdet.TangentSpace(divergence=OTHER_METRICS.get(metric, "ab")).fit_transform(X)
    centre = None if metric == "riemann" else mean.gmean(X, metric=metric)
    assert_allclose(V @ V.T, kernel.kernel(X, Cref=centre, metric=metric), atol=1e-6)


@row('`Whitening()`, `Whitening("riemann")`')
@pytest.mark.parametrize(
    ("metric", "options"), [("euclid", {"alpha": 0, "beta": 1}), ("riemann", RIEMANN)]
)
def test_whitening(metric, options):
    ours = logdet.Recenter(**options).fit(X, domains=[0] * 60).transform(TEST, domains=[0] * 30)
    assert_allclose(ours, Whitening(metric).fit(X).transform(TEST), atol=1e-7)


@row("`ElectrodeSelection(k)`, two classes")
def test_channel_selection():
    theirs = ElectrodeSelection(3).fit(X, y == 0)
    assert_array_equal(
        logdet.ChannelSelector(3, **RIEMANN).fit(X, y == 0).transform(TEST), theirs.transform(TEST)
    )


@row("`TLCenter.fit_transform`")
def test_recentring():
    domains = np.arange(60) // 20
    expected = transfer.TLCenter("0").fit_transform(*transfer.encode_domains(X, y, domains))
    assert_allclose(
        logdet.Recenter(**RIEMANN).fit_transform(X, domains=domains), expected, atol=1e-7
    )


@row('`Covariances("sch")`')
def test_schaefer_strimmer():
    sample, ours = describe(SIGNALS, "sample"), describe(SIGNALS)
    theirs = estimation.Covariances("sch").transform(SIGNALS) * 79 / 80
    assert_allclose(ours.diagonal(0, 1, 2), theirs.diagonal(0, 1, 2))
    own, other = (1 - matrices[:, 0, 1] / sample[:, 0, 1] for matrices in (ours, theirs))
    assert_allclose(own, own.clip(2 / 80, 6 / 86))
    assert_far(own, other.clip(2 / 80, 6 / 86))


@row('`Covariances("tyl")`')
def test_tyler():
    tyler = estimation.Covariances("tyl", tol=1e-9, n_iter_max=500)
    mirrored = np.concatenate([SIGNALS, -SIGNALS], axis=2)  # Its mean is its median.
    for signals, compare in [
        (mirrored, partial(assert_allclose, atol=1e-5)),
        (SIGNALS, assert_far),
    ]:
        ours = describe(signals, "tyler", shrinkage=0)
        compare(6 * covariance.normalize(ours, "trace"), tyler.transform(signals))
    assert_allclose(describe(10 * SIGNALS, "tyler", shrinkage=0), 100 * ours)


@row('`Covariances("mcd")`')
def test_minimum_covariance_determinant():
    theirs = estimation.Covariances("mcd", random_state=0).transform(SIGNALS[:1])[0]
    fitted = MinCovDet(random_state=0).fit(SIGNALS[0].T)
    assert_allclose(describe(SIGNALS[:1], MinCovDet(random_state=0))[0], fitted.covariance_)
    assert_allclose(theirs, fitted.raw_covariance_)
    assert_far(fitted.covariance_, theirs)


@row('`Covariances("oas")`, of complex signals')
def test_complex_shrinkage():
    sample, theirs = (
        describe(COMPLEX, "sample")[0],
        estimation.Covariances("oas").transform(COMPLEX),
    )
    ours, target = describe(COMPLEX, "oas", target="identity"), sample.trace() / 6 * np.eye(6)
    of_parts = oas(np.vstack([COMPLEX[0].real, COMPLEX[0].imag]).T)[1]
    norm, trace = np.sum(abs(sample) ** 2), sample.trace().real
    of_complex = (norm + trace**2) / (81 * (norm - trace**2 / 6))
    assert_allclose(theirs[0], sample + of_parts * (target - sample))
    assert_allclose(ours[0], sample + of_complex * (target - sample))
    assert_far(ours, theirs)


@row("`XdawnCovariances(k)`")
def test_xdawn():
    centred = SIGNALS - SIGNALS.mean(axis=2, keepdims=True)
    ours, theirs = (
        logdet.ERPCovariance(n_filters=2, estimator="sample", cv=None),
        estimation.XdawnCovariances(2),
    )
    matrices = [model.fit_transform(centred, LABELS) for model in (ours, theirs)]
    assert_allclose(*map(pairwise_divergences, matrices), rtol=1e-6)
    assert_allclose((ours.filters_ @ centred).var(axis=2).mean(axis=0), 1)
    assert_allclose(np.linalg.norm(theirs.Xd_.filters_, axis=1), 1)
    assert_far(*matrices)


@row("`Xdawn(k)`")
def test_xdawn_filters():
    centred = SIGNALS - SIGNALS.mean(axis=2, keepdims=True)
    ours = logdet.ERPCovariance(n_filters=2, estimator="sample").fit(centred, LABELS).filters_
    theirs = Xdawn(2).fit(centred, LABELS).filters_
    assert_allclose(abs(np.sum(ours * theirs, axis=1)), np.linalg.norm(ours, axis=1))
    assert_far(abs(ours), abs(theirs))


@row('`BlockCovariances(k, "oas")`')
def test_shrunk_blocks():
    theirs = estimation.BlockCovariances(3, "oas").fit_transform(SIGNALS)
    halves = [describe(half, "oas", target="identity") for half in np.split(SIGNALS, 2, axis=1)]
    assert_allclose(list(map(block_diag, *halves)), theirs)
    whole = describe(SIGNALS, "oas", target="identity")
    assert_far(logdet.BlockDiagonal(3).fit_transform(whole), theirs)


@row("`TimeDelayCovariances(k)`")
def test_time_delays():
    theirs = estimation.TimeDelayCovariances(3).fit_transform(SIGNALS)
    wrapped = np.concatenate([SIGNALS[:, :, -2:], SIGNALS], axis=2)
    assert_allclose(describe(logdet.TimeDelay(2).fit_transform(wrapped), "sample"), theirs)
    assert_far(describe(logdet.TimeDelay(2).fit_transform(SIGNALS), "sample"), theirs)


@row("`TimeDelayCovariances(1)`")
def test_no_delay():
    theirs = estimation.TimeDelayCovariances(1).fit_transform(SIGNALS)
    assert_allclose(describe(SIGNALS, "sample"), theirs)
    with pytest.raises(ValueError, match="at least 1"):
        logdet.TimeDelay(0).fit(SIGNALS)


def spectra(theirs, output):
    """Return both estimates from 20 to 28 Hz, for noise whose second channel lags the first."""
    noise = np.random.default_rng(0).normal(size=(2, 3, 8192))
    noise[:, 1] += np.roll(noise[:, 0], 1, axis=1) + noise[:, 0]
    bank = logdet.FilterBankCovariance([(20, 28)], sfreq=128, output=output, shrinkage=0)
    by_bin = theirs(fs=128).transform(noise)[..., 21:28]  # Bins of 1 Hz.
    ours = bank.fit_transform(noise)
    assert (ours.shape, by_bin.shape) == ((2, 1, 3, 3), (2, 3, 3, 7))
    return ours[:, 0], by_bin


@row("`CoSpectra`")
def test_cospectra():
    ours, theirs = spectra(estimation.CoSpectra, "covariance")
    assert_allclose(ours, theirs.sum(axis=-1) / 128, atol=0.06 * ours.max())
    assert_far(ours, theirs.sum(axis=-1) / 128)


@row("`CrossSpectra`")
def test_cross_spectra():
    ours, theirs = spectra(estimation.CrossSpectra, "cross-spectrum")
    assert_allclose(ours, theirs.sum(axis=-1).conj() / 128, atol=0.06 * abs(ours).max())
    assert (ours[:, 0, 1].imag * theirs[:, 0, 1].imag.sum(axis=-1) < 0).all()


@row("`Coherences`")
def test_coherences():
    ours, theirs = spectra(estimation.Coherences, "coherence")
    assert_allclose(ours, theirs.mean(axis=-1), atol=0.04)
    assert_far(ours, theirs.mean(axis=-1))


@row("`eegtocov`")
def test_covariances_of_windows():
    recording = np.hstack(SIGNALS[:3])
    theirs = covariance.eegtocov(recording.T, 40, padding=False, estimator="scm")
    ours = describe(logdet.sliding_windows(recording, 40, 20).X, "sample")
    assert_allclose(ours[:-1], theirs)
    assert len(covariance.eegtocov(recording.T, 40)) > len(ours)


@row("`FlatChannelRemover`")
def test_flat_channels():
    signals = np.insert(SIGNALS, 2, 0, axis=1)
    ours, theirs = describe(signals), describe(FlatChannelRemover().fit_transform(signals))
    assert (ours.shape[1], theirs.shape[1]) == (7, 6)
    assert_allclose(pairwise_divergences(ours), pairwise_divergences(theirs))


@row("`nearest_sym_pos_def`")
def test_repair():
    matrices = np.array([np.diag([-1.0, 2, 4]), *spd(7, 3)])
    ours, theirs = logdet.RepairSPD().fit_transform(matrices), base.nearest_sym_pos_def(matrices)
    assert_allclose(np.linalg.eigvalsh(ours[0]), [4e-3, 2, 4])
    assert_allclose(np.linalg.eigvalsh(theirs[0]), [1e-6, 2, 4], rtol=1e-5)


@row('`Whitening(dim_red={"n_components": k})`')
def test_reduced_rank():
    singular = estimation.Covariances("scm").transform(SIGNALS - SIGNALS.mean(axis=1)[:, None])
    for rank, compare in [(5, assert_allclose), (3, assert_far)]:
        ours = logdet.CommonSubspace(rank, acts_on="matrices").fit_transform(singular)
        theirs = Whitening(dim_red={"n_components": rank}).fit_transform(singular)
        compare(pairwise_divergences(ours), pairwise_divergences(theirs))
        assert_far(abs(ours), abs(theirs))


@row("`TangentSpace`, of complex matrices")
def test_complex_tangent_space():
    matrices, (i, j) = spd(20, 4, complex_=True), np.triu_indices(4)
    theirs = TangentSpace().fit_transform(matrices)
    expected = np.hstack([theirs.real, theirs.imag[:, i != j]])
    assert_allclose(logdet.TangentSpace().fit_transform(matrices), expected, atol=1e-6)


@row('`TangentSpace("logeuclid")`, `("wasserstein")`')
@pytest.mark.parametrize("metric", ["logeuclid", "wasserstein"])
def test_other_tangent_spaces(metric):
    geometry, theirs = {"divergence": OTHER_METRICS[metric]}, TangentSpace(metric).fit(X)
    ours = logdet.TangentSpace(**geometry).fit(X)
    ends = logdet.geodesic(ours.reference_, TEST, np.array([[1e-5], [-1e-5]]), **geometry)
    assert_allclose(tangentspace.upper(ends[0] - ends[1]) / 2e-5, theirs.transform(TEST), atol=1e-5)
    assert_far(ours.transform(TEST), theirs.transform(TEST))


@row("`CSP(k, log=False)`, two classes")
def test_csp_of_two_classes():
    ours = logdet.LogDetProjection(3, alpha=0, beta=1, cv=None).fit_transform(X[y < 2], y[y < 2])
    assert_allclose(abs(ours), 2 * abs(CSP(3, log=False).fit_transform(X[y < 2], y[y < 2])))


@row("`CSP(k, log=False)`, more classes")
def test_csp_of_three_classes():
    ours, theirs = (
        logdet.LogDetProjection(2, alpha=0, beta=1).fit(X, y),
        CSP(2, log=False).fit(X, y),
    )
    kept = [
        pairwise_divergences(model.transform(ours.centroids_), alpha=0, beta=1).sum()
        for model in (ours, theirs)
    ]
    assert kept[0] > 1.001 * kept[1]


def log_variances(targets):
    step = logdet.LogDetProjection(3, output="log-variance", alpha=0, beta=1, cv=None)
    return step.fit(X, targets).transform(TEST)


@row("`CSP(k)`, two classes")
def test_csp_log_variances():
    assert_allclose(log_variances(y == 0) - CSP(3).fit(X, y == 0).transform(TEST), np.log(2))


@row("`SPoC(k)`")
def test_spoc():
    gaps = log_variances(TARGET) - SPoC(3).fit(X, TARGET).transform(TEST)
    assert_allclose(gaps - gaps[0], 0, atol=1e-9)


@row('`PermutationDistance(mode="pairwise")`')
def test_permutation_statistic():
    theirs, squares = PermutationDistance(mode="pairwise"), distance.pairwise_distance(X) ** 2
    shuffled = [np.random.default_rng(seed).permutation(y) for seed in range(8)]
    ours = [logdet.stats.permutation_test(X, one, **RIEMANN).statistic for one in shuffled]
    assert_array_equal(
        np.argsort(ours), np.argsort([theirs.score(squares, one) for one in shuffled])
    )


@row("`SVC`, `SVR`")
def test_support_vector_machines():
    for theirs, linear, radial, targets, method in [
        (classification.SVC, svm.SVC, logdet.LogDetSVC, y > 0, "decision_function"),
        (regression.SVR, svm.SVR, logdet.LogDetSVR, TARGET, "predict"),
    ]:
        chain = make_pipeline(logdet.TangentSpace(), linear(kernel="linear", tol=1e-9))
        expected, same, other = (
            getattr(model.fit(X, targets), method)(TEST)
            for model in (theirs(tol=1e-9), chain, radial())
        )
        assert_allclose(same, expected, atol=1e-4)
        assert_far(other, expected)


@row("`FgMDM`, `FGDA`")
def test_geodesic_filtering():
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    ours, theirs = make_pipeline(logdet.TangentSpace(), lda).fit(X, y), classification.FgMDM()
    projector = lda.coef_.T @ np.linalg.pinv(lda.coef_ @ lda.coef_.T) @ lda.coef_
    known, new = (ours[0].inverse_transform(ours[0].transform(P) @ projector) for P in (X, TEST))
    assert_allclose(new, FGDA().fit(X, y).transform(TEST), atol=1e-5)
    expected = theirs.fit(X, y).predict_proba(TEST)
    centroids = logdet.LogDetNearestCentroid(**RIEMANN).fit(known, y)
    assert_allclose(centroids.predict_proba(new), expected, atol=1e-5)
    assert_far(ours.predict_proba(TEST), expected)


@row("`MeanField`")
def test_mean_field():
    ours = logdet.LogDetNearestCentroid(**RIEMANN).fit(X, y).predict_proba(TEST)
    assert_allclose(ours, classification.MeanField([0]).fit(X, y).predict_proba(TEST), atol=1e-6)
    assert_far(ours, classification.MeanField().fit(X, y).predict_proba(TEST))


def clean_and_spoiled():
    """Return 100 clean covariances, and 10 more, of which the first has a burst on one channel."""
    signals = np.random.default_rng(0).normal(size=(110, 6, 200))
    signals[100, 4] *= 5
    return np.split(describe(signals), [100])


@row("`Potato`")
def test_potato():
    clean, new = clean_and_spoiled()
    ours, theirs = logdet.LogDetOutlierDetector().fit(clean), Potato().fit(clean)
    assert_array_equal(ours.predict(new), [-1] + [1] * 9)
    assert_array_equal(theirs.predict(new), [0] + [1] * 9)
    assert ours.score_samples(new).argmin() == theirs.transform(new).argmax() == 0
    assert ours.channel_scores(new)[0].argmax() == 4
    assert_far(-ours.score_samples(new), theirs.transform(new))


@row("`PotatoField`")
def test_potato_field():
    clean, new = ([P[:, :3, :3], P[:, 3:, 3:]] for P in clean_and_spoiled())
    known, queries = (logdet.Blocks(dict(enumerate(parts))) for parts in (clean, new))
    ours, theirs = logdet.LogDetOutlierDetector().fit(known), PotatoField(2).fit(clean)
    assert_array_equal(ours.predict(queries), [-1] + [1] * 9)
    assert_array_equal(theirs.predict(new), [0] + [1] * 9)
    assert_far(ours.score_samples(queries), theirs.predict_proba(new))


@row("`TLCenter`, then `TLScale`")
def test_rescaling():
    P, labels = transfer.encode_domains(np.vstack([X[:30], base.powm(X[30:], 2)]), y, DOMAINS)
    ours = logdet.Recenter(rescale=True, **RIEMANN).fit_transform(P, domains=DOMAINS)
    centred = transfer.TLCenter("0").fit_transform(P, labels)
    spread = np.mean(distance.distance_riemann(ours, np.eye(5)) ** 2)
    stretch = transfer.TLScale("0", final_dispersion=spread, centered_data=True)
    assert_allclose(ours, stretch.fit_transform(centred, labels), atol=1e-6)
    assert_far(ours, stretch.set_params(final_dispersion=1).fit_transform(centred, labels))


@row("`TLCenter`, then `TLRotate`")
def test_rotation():
    turn = np.linalg.qr(np.eye(5) + 0.2 * np.random.default_rng(0).normal(size=(5, 5)))
    turn = turn.Q * np.sign(turn.R.diagonal())
    P, classes = np.vstack([X, TEST, turn @ X @ turn.T]), np.r_[_y, y]
    domains, source, target = np.repeat([0, 1], [90, 60]), slice(60), slice(90, None)
    labels = transfer.encode_domains(P, classes, domains)[1]
    centred = transfer.TLCenter("1").fit_transform(P, labels)
    theirs = transfer.TLRotate("1").fit_transform(centred, labels)
    ours = logdet.Recenter(rotate=True, **RIEMANN).fit_transform(P, classes, domains=domains)
    assert_allclose(theirs[target], centred[target])
    assert_allclose(ours[source], centred[source], atol=1e-6)

    def gap(Q):
        means = [
            [mean.mean_riemann(Q[(domains == d) & (classes == c)]) for c in range(3)]
            for d in (0, 1)
        ]
        return logdet.ab_divergence(*means).sum()

    assert max(gap(ours), gap(theirs)) < gap(centred)


@row("`TLClassifier`")
def test_transfer_classifier():
    chain = make_pipeline(logdet.Recenter(**RIEMANN), logdet.LogDetNearestCentroid(**RIEMANN))
    ours = logdet.TransferClassifier(chain).fit(X, y, subjects=DOMAINS)
    theirs = make_pipeline(transfer.TLCenter("1"), transfer.TLClassifier("1", classification.MDM()))
    theirs.fit(*transfer.encode_domains(X, y, DOMAINS))
    assert_allclose(ours.predict_proba(100 * TEST), ours.predict_proba(TEST), atol=1e-6)
    assert_far(theirs.predict_proba(100 * TEST), theirs.predict_proba(TEST))
    known = chain.fit(logdet.WithDomains(X, DOMAINS), y)
    same = known.predict_proba(logdet.WithDomains(TEST, np.ones(30, int)))
    assert_allclose(same, theirs.predict_proba(TEST), atol=1e-6)


@row("`SpectralEmbedding`")
def test_spectral_embedding():
    affinity = logdet.ab_kernel(X, **RIEMANN, gamma=1 / (2 * 3))
    sums, step = affinity.sum(axis=1), SpectralEmbedding(affinity="precomputed", random_state=0)
    theirs = embedding.SpectralEmbedding(eps=3).fit_transform(X)
    ours = step.fit_transform(affinity / np.outer(sums, sums))
    assert_allclose(abs(2 * (ours - ours.min(0)) / np.ptp(ours, 0) - 1), abs(theirs), atol=1e-5)
    assert_far(abs(step.fit_transform(affinity)), abs(theirs))


@row("`plot_embedding`")
def test_embedding_plot():
    flat = np.exp(np.random.default_rng(0).normal(size=(20, 2, 1))) * np.eye(2)
    display = EmbeddingDisplay.from_estimator(logdet.LogDetDistance(**RIEMANN).fit(flat), flat)
    expected = squareform(distance.pairwise_distance(flat), checks=False)
    theirs = plot_embedding(flat, np.zeros(20)).axes[0].collections[0].get_offsets().data
    assert_allclose(np.sqrt(2) * pdist(display.embedding), expected)
    assert np.corrcoef(pdist(theirs), expected)[0, 1] < 0.999
    plt.close("all")


@row("`make_gaussian_blobs(k)`")
def test_simulated_classes():
    theirs, labels = make_gaussian_blobs(10, random_state=0)
    ours, classes = make_spd_classes(10, n_channels=2, random_state=0)
    assert (theirs.shape, ours.shape) == ((20, 2, 2), (10, 2, 2))
    assert_array_equal(np.bincount(labels), 2 * np.bincount(classes))
