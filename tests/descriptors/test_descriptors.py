import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from mne.decoding import SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from sklearn import config_context, covariance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_logdet import (
    BlockDiagonal,
    CommonSubspace,
    CovarianceDescriptor,
    ERPCovariance,
    LogDetKernel,
    LogDetSVC,
    RegionCovariance,
    RepairSPD,
    TimeDelay,
    ab_divergence,
    group_rows,
    pairwise_divergences,
)
from sklearn_logdet.datasets import load_textures, make_epochs

pytestmark = pytest.mark.usefixtures("backend")

EPOCHS, y = make_epochs(40, n_channels=5, n_times=200, separation=1, random_state=0)
EPOCHS = 1e5 * EPOCHS + 1


def describe(X, *args, **options):
    return CovarianceDescriptor(*args, **options).fit_transform(X)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize(
    ("name", "Reference"),
    [
        ("oas", covariance.OAS),
        ("ledoit_wolf", covariance.LedoitWolf),
        ("shrunk", covariance.ShrunkCovariance),
    ],
)
@pytest.mark.parametrize("X", [EPOCHS[:6], EPOCHS[:6, :, :4], EPOCHS[:6, :1]])
def test_shrinkage_is_scikit_learns(name, Reference, centred, X):
    reference, mean = Reference(assume_centered=centred), "keep" if centred else "remove"
    assert_allclose(
        describe(X, name, target="identity", mean=mean), [reference.fit(t.T).covariance_ for t in X]
    )
    scales = (
        np.sqrt((X**2).mean(axis=2, keepdims=True)) if centred else X.std(axis=2, keepdims=True)
    )
    of_correlation = [reference.fit(t.T).covariance_ for t in X / scales]
    assert_allclose(describe(X, name, mean=mean), scales * of_correlation * scales.mT, atol=1e-12)


def test_sample_covariance_objects_and_axes():
    expected = np.array([np.cov(trial, bias=True) for trial in EPOCHS])
    assert_allclose(describe(EPOCHS, "sample"), expected)
    assert_allclose(describe(EPOCHS.mT, "sample", rowvar=False), expected)
    assert_allclose(describe(EPOCHS, covariance.EmpiricalCovariance()), expected)
    assert_allclose(
        describe(EPOCHS, "sample", normalize="correlation"), [np.corrcoef(t) for t in EPOCHS]
    )
    assert_allclose(
        describe(EPOCHS, "sample", normalize="trace"), [c / c.trace() for c in expected]
    )
    with_ones = np.concatenate([EPOCHS, np.ones((40, 1, 200))], axis=1)
    assert_allclose(describe(EPOCHS, "sample", mean="embed"), with_ones @ with_ones.mT / 200)


@pytest.mark.parametrize("estimator", ["oas", "ledoit_wolf", "tyler"])
def test_complex_signals(estimator):
    Z = np.random.default_rng(0).standard_normal((3, 4000, 4)).view(complex).mT
    mixing = np.array([[1, 0], [1j, 0.5]])
    assert_allclose(describe(mixing @ Z, "sample"), [np.cov(t, bias=True) for t in mixing @ Z])
    assert (
        ab_divergence(describe(mixing @ Z, estimator), 2 * mixing @ mixing.conj().T).max() < 0.005
    )


def test_tyler_solves_its_equation_and_resists_outliers():
    estimates = describe(EPOCHS, "tyler", shrinkage=0)
    centred = EPOCHS - np.median(EPOCHS, axis=2, keepdims=True)
    distances = (centred * np.linalg.solve(estimates, centred)).sum(axis=1, keepdims=True)
    assert ab_divergence(5 * (centred / distances) @ centred.mT / 200, estimates).max() < 1e-12
    spoilt = EPOCHS.copy()
    spoilt[:, :2, ::40] += 50
    moved = {
        e: np.median(ab_divergence(describe(spoilt, e), describe(EPOCHS, e)))
        for e in ("tyler", "oas")
    }
    assert moved["tyler"] < moved["oas"] / 20
    assert np.isfinite(
        pairwise_divergences(describe(EPOCHS - EPOCHS.mean(1, keepdims=True), "tyler"))
    ).all()


@pytest.mark.parametrize(
    "options",
    [
        {"shrinkage": 0.3},
        {"estimator": "sample", "target": "identity"},
        {"estimator": covariance.OAS(), "mean": "keep"},
    ],
)
def test_a_setting_that_would_be_ignored_is_an_error(options):
    with pytest.raises(ValueError, match="would be ignored"):
        describe(EPOCHS, **options)


def test_a_long_table_goes_through_a_pipeline():
    rows, ids = EPOCHS.mT.reshape(-1, 5), np.repeat(np.arange(40)[::-1], 200)
    assert_allclose(CovarianceDescriptor().fit_transform(rows, groups=ids), describe(EPOCHS))
    with config_context(enable_metadata_routing=True):
        step = (
            CovarianceDescriptor().set_fit_request(groups=True).set_transform_request(groups=True)
        )
        assert_array_equal(
            make_pipeline(step, LogDetSVC()).fit(rows, y, groups=ids).predict(rows, groups=ids), y
        )


@pytest.mark.parametrize(
    "ids",
    [
        [7, -3, 7, 10**15],
        [2, 0, 2, 1],
        [0.5, 0.1, 0.5, 9.0],
        ["b", "a", "b", "c"],
        [(1, "a"), (1, "b"), (1, "a"), (2, "a")],
    ],
)
def test_groups_come_in_order_of_first_appearance(ids):
    grouped = group_rows(np.arange(4)[:, None], ids)
    assert grouped.ids.tolist() == [ids[0], ids[1], ids[3]]
    assert [block.ravel().tolist() for block in grouped.blocks] == [[0, 2], [1], [3]]


def test_blocks_remember_their_axes():
    table = pd.DataFrame(EPOCHS.mT.reshape(-1, 5), columns=list("abcde")).assign(
        id=np.repeat(np.arange(40), 200)
    )
    blocks, expected = group_rows(table, table["id"]).blocks, describe(EPOCHS)
    for changed in (
        pickle.loads(pickle.dumps(blocks)),
        [b + 1 for b in blocks],
        [b.T for b in blocks],
        [b.swapaxes(0, 1) for b in blocks],
    ):
        assert_allclose(describe(changed), expected)
    assert_allclose(describe(blocks, rowvar=False), expected)


def test_a_memory_map_is_never_copied_whole(tmp_path):
    np.save(
        tmp_path / "epochs.npy",
        np.random.default_rng(0).integers(-99, 99, (400, 8, 2000), dtype="i2"),
    )
    mapped = np.load(tmp_path / "epochs.npy", mmap_mode="r")
    describe(mapped)
    tracemalloc.start()
    describe(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 3


def test_time_delays_tell_apart_rhythms_of_equal_power():
    rng, times = np.random.default_rng(0), np.arange(150)
    waves = np.sin(np.where(y, 0.5, 0.8)[:, None, None] * times + rng.uniform(0, 7, (40, 2, 1)))
    X = [
        trial[:, : 100 + k]
        for k, trial in enumerate(waves + 0.3 * rng.standard_normal(waves.shape))
    ]
    assert cross_val_score(make_pipeline(CovarianceDescriptor(), LogDetSVC()), X, y).mean() < 0.75
    assert (
        cross_val_score(
            make_pipeline(TimeDelay([1, 3]), CovarianceDescriptor(), LogDetSVC()), X, y
        ).mean()
        == 1
    )
    with pytest.raises(ValueError, match=r"X\[0\] has 100 time samples"):
        TimeDelay([100]).fit_transform(X)


def test_block_divergences_add_up():
    X = describe(EPOCHS)
    expected = pairwise_divergences(X[:, :2, :2]) + pairwise_divergences(X[:, 2:, 2:])
    assert_allclose(pairwise_divergences(BlockDiagonal([2, 3]).fit_transform(X)), expected)
    with pytest.raises(ValueError, match="do not add up"):
        BlockDiagonal(2).fit(X)


def evoked(n_channels):
    rng = np.random.default_rng(0)
    wave = np.linspace(-1, 1, n_channels)[:, None] * np.sin(np.arange(80) / 6)
    return (
        rng.standard_normal((40, n_channels, 80)) + 0.5 * np.where(y, 1, -1)[:, None, None] * wave
    )


@pytest.mark.parametrize("n_channels", [3, 6, 16])
def test_erp_covariance_sees_the_time_course_after_an_average_reference(n_channels):
    X = evoked(n_channels)
    X = (X - X.mean(axis=1, keepdims=True)) * np.geomspace(1e-13, 1e-5, n_channels)[:, None]
    assert cross_val_score(make_pipeline(CovarianceDescriptor(), LogDetSVC()), X, y).mean() < 0.75
    assert cross_val_score(make_pipeline(ERPCovariance([1]), LogDetSVC()), X, y).mean() >= 0.9
    with pytest.raises(ValueError, match=r"classes \['target'\] are not in y"):
        ERPCovariance(["target"]).fit(X, y)
    with pytest.raises(ValueError, match="had 80 at fit"):
        ERPCovariance().fit(X, y).transform(X[:, :, 1:])


@pytest.mark.parametrize("coordinates", [False, True])
def test_dense_windows_equal_direct_estimates(coordinates):
    image = np.moveaxis(load_textures().images[:, :40, :50], 0, 2)
    descriptor = RegionCovariance(coordinates=coordinates).fit([image])
    down, across = np.gradient(image.mean(axis=2))
    slopes = np.abs([across, down, np.gradient(across, axis=1), np.gradient(down, axis=0)])
    features = np.array(
        [*np.moveaxis(image, 2, 0), *slopes, *np.indices((40, 50))[::-1][: 2 * coordinates]]
    )
    windows = descriptor.windows(image, (12, 9), step=4)
    assert windows.shape[:2] == (8, 11)
    assert (
        ab_divergence(windows[7, 3], describe([features[:, 28:40, 12:21].reshape(-1, 108)])[0])
        < 1e-5
    )
    assert (
        ab_divergence(descriptor.transform(image[None]), describe([features.reshape(-1, 2000)]))
        < 1e-5
    )


def test_flat_and_grey_regions_stay_definite():
    grey = load_textures().images[0, :64, :64].copy()
    grey[:32] = 255
    image = np.dstack([grey] * 3)
    descriptor = RegionCovariance().fit([image])
    assert np.isfinite(
        pairwise_divergences(descriptor.windows(image, 8, 8).reshape(-1, 7, 7))
    ).all()
    assert np.isfinite(
        pairwise_divergences(descriptor.transform([image[:9], 0 * image, image]))
    ).all()
    with pytest.raises(ValueError, match=r"X\[1\] has 1 colours"):
        descriptor.transform([image, grey])


def test_pipelines_mix_with_pyriemann_and_mne():
    assert cross_val_score(make_pipeline(CovarianceDescriptor(), MDM()), EPOCHS, y).mean() > 0.9
    assert cross_val_score(make_pipeline(Covariances("oas"), LogDetSVC()), EPOCHS, y).mean() > 0.9
    windows = np.stack([EPOCHS, EPOCHS[np.random.default_rng(0).permutation(40)]], axis=-1)
    sliding = SlidingEstimator(
        make_pipeline(CovarianceDescriptor(), LogDetSVC()), scoring="roc_auc", verbose=False
    )
    informative, shuffled = cross_val_multiscore(sliding, windows, y, cv=4, verbose=False).mean(
        axis=0
    )
    assert informative > 0.95
    assert shuffled < 0.8


def test_stacks_survive_pandas_output():
    steps = (
        CommonSubspace(),
        TimeDelay(1),
        CovarianceDescriptor(),
        BlockDiagonal(5),
        RepairSPD(1e-9),
        LogDetKernel(),
    )
    model = make_pipeline(*steps, StandardScaler(), LogisticRegression())
    with config_context(transform_output="pandas"):
        assert model.fit(EPOCHS, y).score(EPOCHS, y) > 0.9
    assert model[:-1].set_output(transform="pandas").transform(EPOCHS).columns[0] == "logdetkernel0"


def test_blocks_follow_column_operations():
    table = pd.DataFrame(EPOCHS.mT.reshape(-1, 5), columns=list("abcde"))
    blocks = group_rows(table, np.repeat(np.arange(40), 200)).blocks
    assert_allclose(describe([b @ np.eye(5, 3) for b in blocks]), describe(EPOCHS[:, :3]))
    turned = CovarianceDescriptor().fit(blocks).transform([b[:, ::-1] for b in blocks])
    assert_allclose(turned, describe(EPOCHS))


@pytest.mark.parametrize("form", [lambda c: c.name, lambda c: c, lambda c: c.to_numpy()])
def test_the_label_column_never_becomes_a_channel(form):
    table = pd.DataFrame(EPOCHS.mT.reshape(-1, 5), columns=list("abcde"))
    table = table.assign(id=np.repeat(np.arange(40), 200), label=np.repeat(y, 200))
    labels, ids = form(table["label"]), form(table["id"])
    assert group_rows(table, ids, labels).blocks[0].shape == (200, 5)
    descriptor, expected = ERPCovariance(cv=None), ERPCovariance().fit(EPOCHS, y).transform(EPOCHS)
    assert_allclose(descriptor.fit_transform(table, labels, groups=ids), expected)
    for later in (table, table.drop(columns="label")):
        assert_allclose(descriptor.transform(later, groups=ids), expected)


@pytest.mark.parametrize("estimator", ["oas", "sample", "tyler"])
def test_signals_whose_variance_overflows_are_named(estimator):
    X = EPOCHS.copy()
    X[11] *= 1e160
    with pytest.raises(ValueError, match=r"X\[11\] is too large.*units"):
        describe(X, estimator)
