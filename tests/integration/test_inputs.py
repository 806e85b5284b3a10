"""Inputs as people really hold them. "Works" means as well as the clean E, by default."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.geometry.mean import mean_logdet
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from sklearn_logdet import (
    CommonSubspace,
    CovarianceDescriptor,
    LogDetKNeighborsClassifier,
    LogDetSearchCV,
    LogDetSVC,
    RepairSPD,
    ab_divergence,
    group_rows,
    pairwise_divergences,
    samples_to_volume,
    tensors_from_components,
    volume_to_samples,
)
from sklearn_logdet.datasets import make_tensor_field
from tests.helpers import power, spd
from tests.untidy import NAMES, C, E, G, R, cov, epochs_of, long_table, put, y


def describe(X, **options):
    return CovarianceDescriptor(**options).fit_transform(X)


U = np.linalg.qr(R(6, 4, seed=1))[0]
REFERENCED, UNITS = E - E.mean(1, keepdims=True), np.array([1e-13] * 3 + [1e-5] * 3)[:, None]
RAGGED = [E[i, :, : 60 + i] for i in range(40)]
CLASSIFIERS = [
    LogDetSVC(),
    LogDetSVC(probability=True),
    LogDetKNeighborsClassifier(),
    logdet.LogDetNearestCentroid(),
    logdet.LogDetClassifierCV(),
]
ON_MATRICES = [
    *CLASSIFIERS,
    logdet.LogDetSVR(),
    logdet.LogDetKNeighborsRegressor(),
    logdet.LogDetDistance(),
    logdet.LogDetNystroem(10, random_state=0),
    logdet.LogDetKMeans(2, n_init=1, random_state=0),
    logdet.TangentSpace(),
    logdet.LogDetProjection(3),
    logdet.LogDetKernel(alpha=1, beta=0),
]
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
each_estimator = pytest.mark.parametrize("model", ON_MATRICES, ids=repr)


def apply(model, X):
    return next(
        getattr(model, m)
        for m in ("decision_function", "predict", "transform")
        if hasattr(model, m)
    )(X)


SIGNALS = {
    "average reference": REFERENCED,
    "average reference, float32": REFERENCED.astype("f4"),
    "single reference": E - E[:, 5:],
    "bridged electrodes": put(E, np.s_[:, 4], E[:, 5]),
    "always dead": put(E, np.s_[:, 3], 0),
    "dead once": put(E, np.s_[7, 3], 0),
    "stuck at an offset": put(E, np.s_[7, 3], 0.1),
    "dead once, mixed units": put(E, np.s_[7, 3], 0) * UNITS,
    "mixed units": E * UNITS,
    "large offsets": E + 1e6 * R(6, 1),
    "tesla": (E * 1e-13).astype("f4"),
    "counts": (E * 3000).astype("i2"),
    "ragged list": RAGGED,
    "ragged object array": np.fromiter(RAGGED, object),
    "ragged Series": pd.Series(RAGGED, index=np.arange(40)[::-1]),
    "list of tables": [pd.DataFrame(trial.T, columns=NAMES) for trial in RAGGED],
    "nested lists": E.tolist(),
}


@each_classifier
@pytest.mark.parametrize("kind", SIGNALS)
def test_signals_that_work(backend, model, kind):
    assert (
        cross_val_score(make_pipeline(CovarianceDescriptor(), model), SIGNALS[kind], y).mean() == 1
    )


@each_classifier
def test_ica_cleaned_signals_work(model):
    cleaned = U @ U.T @ E
    ceiling = cross_val_score(model, cov(U.T @ E), y).mean()
    assert (
        cross_val_score(make_pipeline(CovarianceDescriptor(), model), cleaned, y).mean()
        >= ceiling - 0.025
    )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_common_subspace_recovers_the_true_divergences(dtype):
    cleaned, expected = (
        (U @ U.T @ E * UNITS * 1e9).astype(dtype),
        pairwise_divergences(cov(U.T @ E)),
    )
    step = CommonSubspace().fit(cleaned)
    assert step.rank_ == 4
    assert_allclose(pairwise_divergences(cov(step.transform(cleaned))), expected, rtol=1e-5)
    projected = CommonSubspace(acts_on="matrices").fit_transform(cov(cleaned))
    assert_allclose(pairwise_divergences(projected), expected, rtol=1e-4)
    assert CommonSubspace(3).fit_transform(list(cleaned)).shape == (40, 3, 100)
    with pytest.raises(ValueError, match="from 1 to 4"):
        CommonSubspace(5).fit(cleaned)


@pytest.mark.parametrize("n_times", [2, 4])
@pytest.mark.parametrize("estimator", ["oas", "ledoit_wolf", "shrunk"])
def test_short_trials_give_definite_matrices(backend, n_times, estimator):
    assert np.isfinite(pairwise_divergences(describe(E[:, :, :n_times], estimator=estimator))).all()


@pytest.mark.parametrize("descriptor", [CovarianceDescriptor(), logdet.ERPCovariance()], ids=repr)
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (put(E, 7, 0), r"X\[7\] is flat"),
        (put(E, 7, 0.1), r"X\[7\] is flat"),
        (put(E, (9, 2, 5), np.nan), r"X\[9\].*channel 2"),
        (put(E, (9, 2, 5), np.inf), r"X\[9\].*channel 2"),
        (np.ma.masked_equal(put(E, (9, 2, 5), 99), 99), r"X\[9\].*channel 2"),
        (E.transpose(0, 2, 1).reshape(-1, 6), "group_rows.*groups="),
        (pd.DataFrame(E[0].T), "group_rows.*groups="),
        ([trial.T for trial in RAGGED], r"X\[1\] has 61 channels.*rowvar=False"),
    ],
)
def test_signals_that_are_refused(backend, descriptor, X, message):
    with pytest.raises(ValueError, match=message):
        clone(descriptor).fit_transform(X, y)


def test_one_time_sample_names_the_trial():
    with pytest.raises(ValueError, match=r"X\[0\] has 1 complete"):
        describe(E[:, :, :1])
    with pytest.raises(ValueError, match=r"X\[2\] has 1 complete"):
        describe([E[0], E[1], E[2, :, :1]])


def test_incomplete_time_samples_can_be_dropped():
    got = describe(put(E, np.s_[3, 1, :10], np.nan), nan_policy="omit")
    assert_allclose(got, describe([trial[:, 10 * (k == 3) :] for k, trial in enumerate(E)]))


@pytest.mark.parametrize("X", [E, put(E, np.s_[:, 3], 0), put(E, np.s_[7, 3], 0)])
@pytest.mark.parametrize(
    "options", [{}, {"estimator": "ledoit_wolf"}, {"estimator": "tyler"}, {"mean": "embed"}]
)
def test_channel_units_change_no_divergence(X, options):
    expected = pairwise_divergences(describe(X, **options))
    assert_allclose(pairwise_divergences(describe(X * UNITS, **options)), expected, rtol=1e-7)


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t,
        lambda t: t.convert_dtypes(),
        lambda t: t.astype({"label": "category"}),
        lambda t: pl.DataFrame(t.to_dict("list")),
    ],
)
def test_labels_stay_with_shuffled_groups(convert):
    grouped = group_rows(
        convert(long_table()), ["subject", "trial"], "label", sort_by="time", person="subject"
    )
    trials = [8 * int(subject[1]) + trial for subject, trial in grouped.ids]
    assert trials == list(long_table().index.map(lambda row: row // 100).unique())
    assert_array_equal(grouped.y == "right", y[trials])
    assert list(grouped.person) == [subject for subject, _ in grouped.ids]
    assert_array_equal(np.stack(grouped.blocks), E[trials].mT)
    assert_allclose(describe(list(grouped.blocks)), describe(E[trials]))
    model = make_pipeline(CovarianceDescriptor(), LogDetSVC())
    assert (
        cross_val_score(
            model, grouped.blocks, grouped.y, groups=grouped.person, cv=GroupKFold(), n_jobs=2
        ).min()
        == 1
    )


def test_doubtful_tables_and_signals_get_a_warning():
    with pytest.warns(UserWarning, match="'time' looks like a clock"):
        group_rows(long_table(), ["subject", "trial"], "label")
    with pytest.warns(UserWarning, match="same group and the same sort_by"):
        assert group_rows(
            long_table(), "trial", features=NAMES, sort_by="time"
        ).feature_names == tuple(NAMES)
    with pytest.warns(UserWarning, match="looks like covariance matrices"):
        describe(C)


def test_faults_in_a_long_table_are_named():
    table = long_table().reset_index(drop=True).drop(columns="time")
    with pytest.raises(ValueError, match=r"Group 's\d' has two values of y"):
        group_rows(table, "subject", "label")
    for missing in (None, np.nan, pd.NA):
        with pytest.raises(ValueError, match=r"groups is missing.*row 5"):
            group_rows(E[0].T, ["a"] * 5 + [missing] + ["b"] * 94)
    with pytest.raises(ValueError, match=r"groups is missing.*row 5"):
        group_rows(
            table.assign(trial=table.trial.where(table.index != 5)), ["subject", "trial"], "label"
        )
    with pytest.raises(ValueError, match=r"Column 'label'.*not numeric"):
        group_rows(table, ["subject", "trial"])
    with pytest.raises(ValueError, match="no column 'subjet'"):
        group_rows(table, "subjet")
    with pytest.raises(ValueError, match=r"Group 's\d'.*channel 'Cz'"):
        CovarianceDescriptor().fit_transform(
            table[[*NAMES, "subject"]].assign(Cz=np.nan), groups="subject"
        )


def test_channels_in_another_order_are_put_in_order():
    table, swapped = long_table()[[*NAMES, "subject"]], ["Cz", "C3", *NAMES[2:]]
    descriptor = CovarianceDescriptor()
    expected = descriptor.fit_transform(table, groups="subject")
    assert_allclose(descriptor.transform(table[[*swapped, "subject"]], groups="subject"), expected)
    epochs = epochs_of(E).reorder_channels(swapped)
    assert_allclose(descriptor.fit(epochs_of(E)).transform(epochs), describe(E))
    assert_allclose(*describe([table[NAMES], table[swapped]]))


def test_mne_epochs_leave_out_bad_and_non_data_channels():
    epochs = epochs_of(E, types=["eeg", "mag", "eeg", "stim", "eog", "eeg"])
    fitted_on_all = CovarianceDescriptor().fit(epochs)
    epochs.info["bads"] = ["C4"]
    assert_allclose(describe(epochs), describe(E[:, [0, 1, 5]]))
    assert (
        cross_val_score(make_pipeline(CovarianceDescriptor(), LogDetSVC()), epochs, y).mean() == 1
    )
    with pytest.raises(ValueError, match=r"\['C4'\] are missing or marked bad"):
        fitted_on_all.transform(epochs)


@pytest.mark.parametrize("point", [(0.5, 0.5), (0, 0), (1, 0), (0.9, 0.35)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_each_singular_matrix_is_refused_with_its_rank(backend, point, dtype):
    for singular in cov(REFERENCED.astype(dtype)):
        with pytest.raises(ValueError, match=r"X\[3\].*rank 5.*shrinkage"):
            pairwise_divergences(put(C.astype(dtype), 3, singular), alpha=point[0], beta=point[1])


BAD_MATRICES = {
    "RepairSPD": np.diag([1, 1, 1, 1, 1, -0.1]),
    "run from -1 to -1": -np.eye(6),
    "run from -1 to 3": put(np.eye(6), ([0, 1], [1, 0]), 2),
    "NaN": put(C[0], (1, 2), np.nan),
    "infinity": put(C[0], (2, 2), np.inf),
    "all zero.*mask": np.zeros((6, 6)),
    "not symmetric": np.tril(C[0]),
    "rank 5": put(put(C[0], 2, 0), np.s_[:, 2], 0),
}


@each_estimator
@pytest.mark.parametrize("message", BAD_MATRICES)
def test_invalid_matrices_are_named_at_fit_and_predict(backend, model, message):
    bad, pattern = put(C, [13, 31], BAD_MATRICES[message]), rf"X\[13\] \(like X\[31\]\).*{message}"
    with pytest.raises(ValueError, match=pattern):
        clone(model).fit(bad, y)
    fitted = clone(model).fit(C, y)
    with pytest.raises(ValueError, match=pattern):
        apply(fitted, bad)


def test_functions_name_the_argument_and_the_position():
    with pytest.raises(ValueError, match=r"Q\[1, 3\] is not positive"):
        ab_divergence(C[0], put(C, 11, -C[0]).reshape(5, 8, 6, 6))
    with pytest.raises(ValueError, match="P is not positive"):
        ab_divergence(-C[0], C)
    with pytest.raises(ValueError, match=r"Y\[2\]"):
        pairwise_divergences(C, put(C, 2, 0))
    with pytest.raises(ValueError, match="size 6, but Y holds matrices of size 5"):
        pairwise_divergences(C, C[:, 1:, 1:])


def test_rounding_scale_and_types_do_not_matter(backend):
    expected = pairwise_divergences(C)
    single = G.astype("f4") @ C.astype("f4") @ G.astype("f4").T
    assert (single != single.mT).any()
    assert_allclose(pairwise_divergences(single), expected, rtol=1e-3)
    assert_allclose(pairwise_divergences(single.astype(float)), expected, rtol=1e-3)
    tiny = (C * 1e-26).astype("f4")
    assert_array_equal(pairwise_divergences(tiny), pairwise_divergences(tiny.astype(float)))
    assert ab_divergence(np.eye(2, dtype=int), [[2, 1], [1, 2]]) == pytest.approx(
        4 * np.log(2 / 3**0.5)
    )
    assert_array_equal(pairwise_divergences(pd.Series(list(C))), expected)


def test_duplicates_and_near_duplicates(backend):
    D = pairwise_divergences(np.concatenate([C, C, C * (1 + 1e-9)]))
    assert D.min() == 0
    assert not D[:40, 40:80].diagonal().any()
    assert_allclose(D[:40, 80:].diagonal(), 3e-18, rtol=1e-6)  # The product itself is rounded.


@each_estimator
@pytest.mark.filterwarnings("ignore:Only 1 of 2 clusters")
def test_all_matrices_equal(model):
    assert np.isfinite(apply(clone(model).fit(C[[0] * 40], y), C)).all()


@each_classifier
def test_queries_in_other_units_get_a_warning(model):
    with pytest.warns(UserWarning, match=r"far from all training data.*1\.0e\+12"):
        clone(model).fit(C, y).predict(C * 1e12)


@each_estimator
def test_wrong_shapes_get_the_expected_shape_and_the_cure(model):
    fitted = clone(model).fit(C, y)
    for X, cure in [
        (C[0], r"X\[None\]"),
        (E, "CovarianceDescriptor"),
        (C.reshape(4, 10, 6, 6), "mask"),
    ]:
        with pytest.raises(ValueError, match=rf"\(n_samples, n, n\).*{cure}"):
            apply(fitted, X)
    with pytest.raises(ValueError, match=r"size 5, but .* size 6"):
        apply(fitted, C[:, 1:, 1:])


@each_estimator
def test_memory_layouts_work_and_input_is_not_kept(backend, model, tmp_path):
    expected = apply(clone(model).fit(C, y), C)
    np.save(tmp_path / "C.npy", C)
    for X in (
        np.load(tmp_path / "C.npy", mmap_mode="r"),
        np.asfortranarray(C),
        np.repeat(C, 2, axis=2)[:, :, ::2],
    ):
        assert_array_equal(apply(clone(model).fit(X, y), X), expected)
    X, labels = C.copy(), y.copy()
    fitted = clone(model).fit(X, labels)
    assert_array_equal(X, C)
    X[:], labels[:] = np.eye(6), 0
    assert_array_equal(apply(fitted, C), expected)


@each_estimator
def test_estimators_say_when_opposite_signs_give_infinity(model):
    assert np.isinf(pairwise_divergences(C, alpha=3, beta=-3)).any()
    with pytest.raises(ValueError, match="opposite signs"):
        apply(clone(model).set_params(alpha=3, beta=-3).fit(C[:20], y[:20]), C[20:])


@pytest.mark.parametrize(
    ("order", "components"),
    [("fsl", "xx xy xz yy yz zz"), ("mrtrix", "xx yy zz xy xz yz")]
    + [(tool, "xx xy yy xz yz zz") for tool in ("dipy", "nifti", "ants")],
)
def test_component_orders(order, components):
    tensors = make_tensor_field((6, 6, 1), random_state=0)[0]
    six = np.stack(
        [tensors[..., "xyz".index(i), "xyz".index(j)] for i, j in components.split()], -1
    )
    assert_allclose(tensors_from_components(six, order=order), tensors)
    assert_allclose(tensors_from_components(six[:, :, :, None], order=order), tensors)
    with pytest.warns(UserWarning, match=f"order is probably.*{order}"):
        wrong = tensors_from_components(six, order="fsl" if order != "fsl" else "dipy")
    with pytest.raises(ValueError, match="check the order"):
        pairwise_divergences(volume_to_samples(wrong)[0])
    with pytest.warns(UserWarning, match="need repair"):
        RepairSPD().fit(volume_to_samples(wrong)[0])
    with pytest.raises(TypeError, match="order"):
        tensors_from_components(six)


@pytest.mark.parametrize("scale", [1, 1e-6, 1e6])
def test_a_negative_eigenvalue_is_repaired_relatively(scale):
    X = scale * put(1e-3 * spd(12, 3), 4, np.diag([1.7e-3, 3e-4, -1e-4]))
    with pytest.raises(ValueError, match=r"X\[4\].*RepairSPD"):
        pairwise_divergences(X)
    repair = RepairSPD()
    repaired = repair.fit_transform(X)
    assert repair.n_repaired_ == 1
    assert not repair.needs_repair(repaired).any()
    assert_allclose(repaired, put(X, 4, scale * np.diag([1.7e-3, 3e-4, 1.7e-6])), rtol=1e-14)


def test_background_is_masked_and_labels_return_as_a_volume():
    tensors, truth = make_tensor_field((16, 16, 2), noise=0.03, random_state=0)
    for step in (LogDetSVC(), RepairSPD()):
        with pytest.raises(ValueError, match=r"all zero.*volume_to_samples"):
            step.fit(tensors.reshape(-1, 3, 3), truth.ravel())
    samples, mask = volume_to_samples(tensors, (truth != 1).astype(float))
    labels = LogDetSVC().fit(samples[::2], truth[mask][::2]).predict(samples)
    assert_array_equal(samples_to_volume(labels.astype("u1"), mask), np.where(truth > 1, truth, -1))


@each_classifier
@pytest.mark.parametrize("convert", [np.array, list, pd.Series, pd.Categorical, pl.Series])
def test_string_labels_come_back_whole(model, convert):
    labels = np.array(["left", "right"])[y].tolist()
    assert list(clone(model).fit(C, convert(labels)).predict(C)) == labels


@each_classifier
def test_a_missing_label_is_named(model):
    for labels in (put(y * 1.0, 6, np.nan), ["a", "b"] * 3 + [np.nan] + ["a"] * 33):
        with pytest.raises(ValueError, match=r"y is missing.*row 6"):
            clone(model).fit(C, labels)


@pytest.mark.parametrize("model", CLASSIFIERS[1:], ids=repr)
def test_probabilities_agree_with_predict_even_far_away(model):
    fitted, queries = (
        clone(model).fit(C, np.arange(40) % 4),
        np.concatenate([C, spd(20, 6, condition=1e9)]),
    )
    probabilities = fitted.predict_proba(queries)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), fitted.predict(queries))


@each_estimator
def test_one_trial_gets_the_answer_it_gets_in_a_batch(model):
    fitted = make_pipeline(CovarianceDescriptor(), clone(model)).fit(E[:30], y[:30])
    queries = put(E, np.s_[37, 3], 0)[30:]
    assert_allclose(apply(fitted, queries[7:8]), apply(fitted, queries)[7:8], rtol=1e-9)


def test_a_gamma_that_makes_the_kernel_the_identity():
    X = cov(R(40, 64, 200))
    assert np.median(logdet.LogDetKernel().fit_transform(X)) == pytest.approx(np.exp(-1), rel=0.01)
    with pytest.warns(UserWarning, match=r"nearly the identity.*Try gamma=0\.0"):
        LogDetSVC(gamma=1).fit(X, y)


def test_subjects_reach_the_inner_splitter_of_a_nested_search():
    seen, subjects = [], np.arange(40) // 8

    class Watched(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(len(set(groups)))
            return super().split(X, y, groups)

    search = LogDetSearchCV(LogDetSVC(), {"alpha": [0.5, 1]}, cv=Watched(2))
    assert (
        cross_val_score(
            search, C, y, groups=subjects, cv=GroupKFold(), params={"groups": subjects}
        ).min()
        == 1
    )
    assert seen == [4] * 5


@each_classifier
def test_recentring_restores_the_accuracy_on_a_new_day(model):
    both = logdet.WithDomains(np.concatenate([C, G @ C @ G.T]), ["first"] * 40 + ["second"] * 40)
    assert clone(model).fit(C, y).score(G @ C @ G.T, y) < 0.8
    ours = make_pipeline(logdet.Recenter(), clone(model)).fit(both[:40], y).predict(both[40:])
    # Without labels, a rotation between the days remains. It costs any recentring a trial or two.
    whiteners = [power(mean_logdet(day, tol=1e-12, maxiter=200), -0.5) for day in (C, G @ C @ G.T)]
    first, second = (W @ day @ W for W, day in zip(whiteners, (C, G @ C @ G.T), strict=True))
    assert_array_equal(ours, clone(model).fit(first, y).predict(second))
    assert np.sum(ours != y) <= 2


@each_classifier
@pytest.mark.parametrize("mean", ["remove", "embed"])
def test_a_channel_that_comes_alive_after_training_is_left_out(model, mean):
    fitted = make_pipeline(CovarianceDescriptor(mean=mean), clone(model)).fit(
        put(E, np.s_[:, 3], 0) * UNITS, y
    )
    with pytest.warns(UserWarning, match="channel 3 was flat in all training trials"):
        assert fitted.score((E + 0.01) * UNITS, y) == 1


def test_recentring_a_new_day_without_domains_is_pointed_out():
    fitted = logdet.Recenter().fit(C[:30])
    with pytest.warns(UserWarning, match="Name the recordings"):
        fitted.transform(G @ C @ G.T)


@pytest.mark.parametrize(
    "domains",
    [np.array(["2020-01-01", "2020-01-02"], "M8[ns]")[y], pd.Series([("s1", k) for k in y])],
)
def test_domains_may_be_dates_or_pairs(backend, domains):
    assert_array_equal(
        logdet.Recenter().fit_transform(C, domains=domains),
        logdet.Recenter().fit_transform(C, domains=y),
    )
