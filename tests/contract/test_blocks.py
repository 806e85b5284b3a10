"""Blocks give what their block-diagonal matrices give, and one block what plain matrices give."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_logdet as logdet
from sklearn_logdet import Blocks, ab_divergence, ab_mean, divergences, pairwise_divergences
from sklearn_logdet.plotting import EmbeddingDisplay, PairwiseDisplay
from tests.helpers import POINTS, spd

pytestmark = pytest.mark.filterwarnings("ignore:Recenter knows of no domains")
COUNT = 45
Y = np.arange(COUNT) % 3


def stacks_of(sizes, count=COUNT, complex_=False, seed=0):
    shift = (1 + np.arange(count) % 3)[:, None, None]
    return [
        spd(count, n, seed=seed + k, complex_=complex_) + shift * np.diag(np.arange(n) == k % n) * 3
        for k, n in enumerate(sizes)
    ]


def diagonal(X):
    return np.array([block_diag(*sample) for sample in np.asarray(X)])


def blocks_of(sizes, **options):
    stacks = stacks_of(sizes, **options)
    return np.stack(stacks, axis=1) if len(set(sizes)) == 1 else Blocks(dict(enumerate(stacks)))


@pytest.fixture(params=["equal", "unequal", "complex"])
def X(request):
    sizes = (3, 3, 2, 4) if request.param == "unequal" else (3, 3, 3)
    return blocks_of(sizes, complex_=request.param == "complex")


@pytest.mark.parametrize("symmetrize", [None, "mean", "jensen"])
@pytest.mark.parametrize(("alpha", "beta"), POINTS)
def test_pairs_are_sums_over_the_blocks(backend, alpha, beta, symmetrize):
    X, options = blocks_of((3,) * 4, count=9), dict(alpha=alpha, beta=beta, symmetrize=symmetrize)
    expected = ab_divergence(X[:, None], X[None], **options).sum(axis=2)
    assert_allclose(pairwise_divergences(X, **options), expected, rtol=1e-9)
    assert_allclose(pairwise_divergences(X[:2], X, **options), expected[:2], rtol=1e-9)


class Thompson(divergences.SpectralDivergence):
    def of_spectrum(self, logs):
        return np.abs(logs).max(axis=0)


class OfTraces(divergences.Divergence):
    def compare(self, P, Q):
        return np.sum(np.abs(P - Q), axis=(1, 2))


GEOMETRIES = [divergences.LogEuclidean(), divergences.BuresWasserstein(), divergences.Euclidean()]
OTHERS = [
    *GEOMETRIES,
    divergences.Hilbert(),
    divergences.Gamma(),
    divergences.BetaInfinity(),
    divergences.Shrunk(tau=0.8),
    divergences.Shrunk(divergences.Gamma(), tau=0.8),
    divergences.Trace(1, 0.3),
    divergences.Minh(0.3),
    Thompson(),
    OfTraces(),
]


@pytest.mark.parametrize("divergence", OTHERS, ids=repr)
def test_every_divergence_is_that_of_the_block_diagonal_matrices(backend, X, divergence):
    assert_allclose(
        pairwise_divergences(X, divergence=divergence),
        pairwise_divergences(diagonal(X), divergence=divergence),
        rtol=1e-8,
        atol=1e-12,
    )


@pytest.mark.parametrize(("count", "n_blocks"), [(400, 3), (7, 3000), (2, 70_000)])
def test_any_shape_of_job_gives_the_same_sums_on_any_number_of_threads(count, n_blocks):
    X = spd(count * n_blocks, 3).reshape(count, n_blocks, 3, 3)
    logdet.warm_up()
    found = pairwise_divergences(X, alpha=0.9, beta=0.35, n_jobs=1)
    assert_allclose(found[1], ab_divergence(X[1], X, alpha=0.9, beta=0.35).sum(axis=1), rtol=1e-9)
    assert_array_equal(found, pairwise_divergences(X, alpha=0.9, beta=0.35, n_jobs=2))


def test_no_array_of_all_pairs_by_all_blocks_is_held():
    X = spd(200 * 500, 2).reshape(200, 500, 2, 2)
    logdet.warm_up()
    tracemalloc.start()
    pairwise_divergences(X, alpha=0.9, beta=0.35, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.nbytes < 8 * 200 * 199 / 2 * 500


MEANS = [{"alpha": a, "beta": b} for a, b in [(0.5, 0.5), (0, 0), (1, 0), (0, 1), (0.9, 0.35)]]
MEANS += [{"divergence": geometry} for geometry in GEOMETRIES]


@pytest.mark.parametrize("options", MEANS, ids=str)
def test_each_block_has_its_own_mean(backend, X, options):
    weights = np.arange(COUNT) % 4
    found = ab_mean(X, sample_weight=weights, **options)
    for k, mean in enumerate(found):
        own = np.array(list(np.asarray(X)[:, k]))
        assert_allclose(mean, ab_mean(own, sample_weight=weights, **options), atol=1e-8)


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_blocks_of_any_scale_and_condition_converge_together(alpha):
    conditions = 10.0 ** (np.arange(300) % 9)
    X = np.stack([spd(12, 3, condition=c, seed=k) / c**2 for k, c in enumerate(conditions)], axis=1)
    found = ab_mean(X, alpha=alpha, beta=alpha)
    alone = np.array([ab_mean(X[:, k], alpha=alpha, beta=alpha) for k in range(0, 300, 7)])
    assert divergences.riemannian_distance(found[::7], alone).max() < 1e-6


@pytest.mark.parametrize("axis", [0, 1, 2, -3, -5])
def test_the_mean_along_an_axis(axis):
    X = spd(24, 2).reshape(2, 3, 4, 2, 2)
    assert_allclose(ab_mean(X, axis=axis, alpha=0, beta=1), X.mean(axis=axis))


@pytest.mark.parametrize("axis", [2, -1, -5, 0.5])
def test_an_axis_of_the_matrices_is_refused(axis):
    with pytest.raises(ValueError, match="axis"):
        ab_mean(blocks_of((2, 2)), axis=axis)


ESTIMATORS = [
    logdet.LogDetDistance(symmetrize=None, alpha=1, beta=0),
    logdet.LogDetKernel(),
    logdet.LogDetNystroem(random_state=0),
    logdet.LogDetSVC(probability=True, tol=1e-9),
    logdet.LogDetSVR(tol=1e-9),
    logdet.LogDetKNeighborsClassifier(weights="distance"),
    logdet.LogDetKNeighborsRegressor(),
    logdet.LogDetNearestCentroid(),
    logdet.LogDetNearestCentroid(alpha=0, beta=0),
    logdet.LogDetKMeans(3, n_init=2, random_state=0),
    logdet.LogDetKMeans(3, n_init=1, random_state=0, divergence=divergences.BuresWasserstein()),
    logdet.LogDetSpectralClustering(3, random_state=0),
    make_pipeline(logdet.Recenter(), logdet.LogDetDistance(divergence=divergences.Euclidean())),
    logdet.LogDetSearchCV(
        logdet.LogDetSVC(tol=1e-9),
        [{"alpha": [0.5, 1]}, {"divergence": [divergences.Hilbert()]}],
        cv=2,
    ),
]


def outputs(estimator, X):
    fitted = clone(estimator).fit(X[:36], Y[:36])
    fitted = pickle.loads(pickle.dumps(fitted))
    methods = ("predict", "predict_proba", "decision_function", "transform")
    return [getattr(fitted, name)(X[36:]) for name in methods if hasattr(fitted, name)]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_estimators_give_the_results_of_block_diagonal_matrices(X, estimator):
    found, expected = outputs(estimator, X), outputs(estimator, diagonal(X))
    assert found
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [
        *ESTIMATORS,
        logdet.TangentSpace(),
        logdet.Recenter(),
        logdet.LogDetProjection(2),
        logdet.RepairSPD(0.01),
        logdet.BlockDiagonal(2),
        logdet.CommonSubspace(3, acts_on="matrices"),
        logdet.LogDetClassifierCV(),
    ],
    ids=repr,
)
def test_one_block_gives_the_results_of_plain_matrices(estimator):
    (X,) = stacks_of([4])
    for ours, theirs in zip(outputs(estimator, X[:, None]), outputs(estimator, X), strict=True):
        assert_allclose(ours[:, 0] if ours.ndim == 4 else ours, theirs, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("divergence", ["ab", *GEOMETRIES], ids=repr)
def test_tangent_vectors_are_those_of_the_blocks_side_by_side(X, divergence):
    space = logdet.TangentSpace(divergence=divergence)
    vectors = space.fit_transform(X)
    blocks = [np.array(list(block)) for block in np.asarray(X).swapaxes(0, 1)]
    assert_allclose(vectors, np.hstack([clone(space).fit_transform(b) for b in blocks]), atol=1e-7)
    assert_allclose(diagonal(space.inverse_transform(vectors)), diagonal(X), atol=1e-8)
    assert len(set(space.get_feature_names_out())) == vectors.shape[1]


def test_each_block_gets_its_own_filters(X):
    model = logdet.LogDetProjection(2, cv=None)
    projected = np.asarray(model.fit_transform(X, Y % 2))
    for k, block in enumerate(np.asarray(X).swapaxes(0, 1)):
        alone = clone(model).fit(np.array(list(block)), Y % 2)
        assert_allclose(model.filters_[k], alone.filters_, atol=1e-6)
        assert_allclose(projected[:, k], alone.transform(np.array(list(block))), atol=1e-6)
    assert np.asarray(logdet.LogDetProjection(2).fit_transform(X, Y)).shape == projected.shape


def test_domains_are_recentred_block_by_block(X):
    recentred = logdet.Recenter().fit_transform(X, domains=Y)
    assert_allclose(
        diagonal(recentred), logdet.Recenter().fit_transform(diagonal(X), domains=Y), atol=1e-7
    )


def test_centroids_learn_in_batches(X):
    model = logdet.LogDetNearestCentroid(alpha=0, beta=1, symmetrize=None)
    model.partial_fit(X[:1], Y[:1], classes=[0, 1, 2]).partial_fit(X[1:], Y[1:])
    assert_allclose(diagonal(model.centroids_), diagonal(clone(model).fit(X, Y).centroids_))


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.9, "beta": 0.35}, {"divergence": GEOMETRIES[0]}], ids=str
)
@pytest.mark.parametrize("sizes", [(2, 2), (6, 6, 3)])
def test_pruned_neighbours_are_the_true_ones(monkeypatch, options, sizes):
    monkeypatch.setattr("sklearn_logdet._pairwise.neighbors._index_pays", lambda *_: True)
    X = blocks_of(sizes, count=400)
    model = logdet.LogDetNearestNeighbors(n_neighbors=4, **options).fit(X[:300])
    every = pairwise_divergences(X[300:], X[:300], symmetrize="mean", **options)
    assert_array_equal(model.kneighbors(X[300:])[1], every.argsort(axis=1)[:, :4])
    assert any(key[0] == "index" for key in model._training.samples.derived)


def test_a_weight_counts_like_copies_of_the_block():
    X = blocks_of((3, 3, 3))
    weighted, repeated = Blocks(X, weights=[2, 0, 1]), X[:, [0, 0, 2]]
    assert_allclose(pairwise_divergences(weighted), pairwise_divergences(repeated))
    for estimator in (logdet.LogDetKNeighborsRegressor(), logdet.LogDetNearestCentroid()):
        for ours, theirs in zip(
            outputs(estimator, weighted), outputs(estimator, repeated), strict=True
        ):
            assert_allclose(ours, theirs, atol=1e-7)
    chain = make_pipeline(logdet.Recenter(), logdet.TangentSpace())
    ours, theirs = (clone(chain).fit_transform(one) for one in (weighted, repeated))
    assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-7)
    weighting = FunctionTransformer(Blocks, kw_args={"weights": [2, 0, 1]})
    assert_allclose(
        cross_val_score(make_pipeline(weighting, logdet.LogDetSVC()), X, Y),
        cross_val_score(logdet.LogDetSVC(), repeated, Y),
    )


def as_objects(stacks):
    return pd.DataFrame(dict(enumerate(map(list, stacks)))).to_numpy()


FORMS = {
    "pandas": lambda stacks: pd.DataFrame({f"band {k}": list(s) for k, s in enumerate(stacks)}),
    "polars": lambda stacks: pl.DataFrame({f"band {k}": s for k, s in enumerate(stacks)}),
    "lists": lambda stacks: [list(sample) for sample in zip(*stacks, strict=True)],
    "tuples": lambda stacks: list(zip(*stacks, strict=True)),
    "objects": as_objects,
    "Blocks": lambda stacks: Blocks(dict(enumerate(stacks))),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sizes", [(3, 3), (4, 2, 2)])
def test_blocks_as_people_hold_them(form, sizes):
    X, plain = FORMS[form](stacks_of(sizes)), diagonal(blocks_of(sizes))
    assert_allclose(pairwise_divergences(X), pairwise_divergences(plain), rtol=1e-9)
    model = make_pipeline(logdet.Recenter(), logdet.LogDetSVC())
    assert_allclose(cross_val_score(model, X, Y), cross_val_score(model, plain, Y))


def test_a_dict_may_mix_single_blocks_and_runs_of_them():
    a, b, c = stacks_of((3, 3, 3))
    X = pickle.loads(pickle.dumps(Blocks({"eeg": np.stack([a, b], axis=1), "emg": c})))
    assert X.names == ["eeg 0", "eeg 1", "emg"]
    assert_array_equal(X, np.stack([a, b, c], axis=1))
    assert logdet.TangentSpace().fit(X).get_feature_names_out()[6] == "eeg 1: x0*x0"


@pytest.mark.parametrize(("value", "cause"), [(-1, "positive definite"), (np.nan, "finite")])
def test_errors_name_the_sample_and_the_block(value, cause):
    stacks = stacks_of((3, 3, 2))
    stacks[1][7] *= value
    with pytest.raises(ValueError, match=rf"X\[7, 1\] is not {cause}"):
        logdet.LogDetSVC().fit(np.stack(stacks[:2], axis=1), Y)
    with pytest.raises(ValueError, match=rf"Block 'band 1' of X\[7\] is not {cause}"):
        logdet.LogDetSVC().fit(FORMS["pandas"](stacks), Y)
    with pytest.raises(ValueError, match=rf"Block 1 of X\[7\] is not {cause}"):
        logdet.LogDetSVC().fit(FORMS["lists"](stacks), Y)


def test_other_blocks_than_at_fit_are_refused():
    X, table = blocks_of((3, 3, 3)), FORMS["pandas"](stacks_of((3, 3, 3)))
    model = logdet.LogDetSVC().fit(table, Y)
    assert_array_equal(model.predict(X), model.predict(table))
    for other, message in [
        (X[:, :2], "2 blocks of size 3.*3 blocks of size 3"),
        (X[0], "matrices of size 3.*3 blocks.*single sample"),
        (table.iloc[:, ::-1], "'band 2' where 'band 0' stood"),
        (Blocks(X, weights=[1, 2, 3]), "with the weights"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(other)


def test_input_that_is_no_blocks_gets_advice():
    meg, eeg = stacks_of((4, 2))
    for X, message in [
        ([meg, eeg], "Blocks"),
        ([meg[:3], meg[:2]], r"X\[1\] has shape \(2, 4, 4\)"),
        ([[meg[0], eeg[0]], [meg[1]]], r"X\[1\] has 1 blocks"),
        ({"meg": meg, "eeg": eeg[:9]}, "'eeg' of X has 9 samples"),
        (pd.DataFrame({"meg": list(meg), "age": Y}), "column 'age'"),
        (np.ones((5, 4, 100, 3)), "block_axis"),
        (np.ones((5, 4, 4, 7)), "moveaxis"),
        (np.ones((5, 4, 4, 3, 3)), "mask"),
    ]:
        with pytest.raises(ValueError, match=message):
            pairwise_divergences(X)
    with pytest.raises(ValueError, match="no sum over blocks"):
        pairwise_divergences(Blocks({0: meg, 1: eeg}, weights=[1, 2]), divergence=Thompson())
    with pytest.raises(ValueError, match=r"weights\[1\] is -2"):
        Blocks({0: meg, 1: eeg}, weights=[1, -2])


def test_tensors_of_several_subjects_are_repaired():
    X = blocks_of((3, 3, 3))
    X[4, 2] = np.diag([1, 1, -0.1])
    repair = logdet.RepairSPD().fit(X)
    assert np.argwhere(repair.needs_repair(X)).tolist() == [[4, 2]]
    assert_allclose(repair.transform(X)[4, 2], np.diag([1, 1, 1e-3]))


@pytest.mark.parametrize("sizes", [(3, 3), (3, 2)])
def test_a_repair_keeps_names_weights_and_sizes(sizes):
    stacks = stacks_of(sizes)
    X = Blocks(FORMS["pandas"](stacks), weights=pd.Series({"band 1": 0, "band 0": 2}))
    expected = 2 * pairwise_divergences(stacks[0])
    assert_allclose(pairwise_divergences(logdet.RepairSPD().fit_transform(X)), expected)
    stacks[1][5, 0, 0] *= -1
    repair, table = logdet.RepairSPD(), FORMS["pandas"](stacks)
    assert repair.fit_transform(table).names == ["band 0", "band 1"]
    assert np.argwhere(repair.needs_repair(table)).tolist() == [[5, 1]]
    with pytest.raises(ValueError, match="keys"):
        Blocks(X, weights={"alpha": 1, "beta": 2})


@pytest.mark.parametrize("form", ["pandas", "lists", "Blocks"])
def test_functions_that_broadcast_refuse_unequal_blocks(form):
    X = FORMS[form](stacks_of((3, 2)))
    for function in (ab_divergence, logdet.geodesic):
        with pytest.raises(ValueError, match="one block at a time"):
            function(X, X)


def test_plots_take_blocks(X):
    import matplotlib.pyplot as plt

    model = logdet.LogDetDistance().fit(X)
    drawn = PairwiseDisplay.from_estimator(model, X, Y)
    assert_allclose(drawn.matrix, pairwise_divergences(diagonal(X)), rtol=1e-8)
    assert EmbeddingDisplay.from_estimator(model, X, Y).embedding.shape == (COUNT, 2)
    plt.close("all")
