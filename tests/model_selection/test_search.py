import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV, ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from sklearn_logdet import (
    CovarianceDescriptor,
    LogDetKernel,
    LogDetKMeans,
    LogDetKNeighborsClassifier,
    LogDetSearchCV,
    LogDetSpectralClustering,
    LogDetSVC,
    LogDetSVR,
    pairwise_divergences,
)
from sklearn_logdet._samples.matrices import Matrices
from sklearn_logdet.datasets import make_epochs
from sklearn_logdet.divergences import AlphaBeta, SpectralDivergence
from tests.helpers import default_scorer_routes_into_pipelines

EPOCHS, y = make_epochs(60, n_channels=4, n_times=60, n_classes=3, separation=0.6, random_state=0)
X = CovarianceDescriptor().fit_transform(EPOCHS)
GROUPS, WEIGHTS = np.arange(60) // 12, np.random.default_rng(0).uniform(0.1, 3, 60)
GRID = {"alpha": [0, 0.5, 0.9], "beta": [0.5, 0], "relative_gamma": [0.1, 2]}
NESTED = {f"last__{name}": values for name, values in GRID.items()}


class AddTrainingMean(TransformerMixin, BaseEstimator):
    """A step whose output depends on its fold."""

    def fit(self, X, y=None):
        self.mean_ = X[y == 0].mean(axis=0)
        return self

    def transform(self, X):
        return X + self.mean_


def chain(*steps):
    return Pipeline(
        [(f"step{k}", step) for k, step in enumerate(steps[:-1])] + [("last", steps[-1])]
    )


def whole_model_scorer(model, X, y):
    assert isinstance(X, np.ndarray)
    return model.decision_function(X)[np.arange(len(y)), y].mean()


def assert_same_search(estimator, grid, data=X, target=y, fit_params=None, **options):
    ours = LogDetSearchCV(estimator, grid, **options).fit(data, target, **fit_params or {})
    theirs = GridSearchCV(estimator, grid, **options).fit(data, target, **fit_params or {})
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        if name.startswith("param"):
            assert list(map(str, ours.cv_results_[name])) == list(map(str, expected))
        elif not name.endswith("time"):
            assert_allclose(ours.cv_results_[name], expected, rtol=1e-7, atol=1e-9, err_msg=name)
    assert ours.best_params_ == theirs.best_params_
    assert_array_equal(ours.predict(data), theirs.predict(data))
    return ours


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_jobs": 2},
        {"scoring": "f1_macro", "return_train_score": True},
        {"scoring": ["accuracy", "balanced_accuracy"], "refit": "accuracy"},
        {"scoring": whole_model_scorer},
        {"scoring": lambda *args: {"margin": whole_model_scorer(*args)}, "refit": "margin"},
        {"cv": ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0)},
        {"refit": lambda results: 3},
    ],
)
def test_same_results_as_grid_search(options):
    assert_same_search(LogDetSVC(), GRID, **{"cv": 3, **options})
    assert_same_search(
        chain(CovarianceDescriptor(), LogDetSVC()), NESTED, EPOCHS, **{"cv": 3, **options}
    )


def test_other_estimators_and_grids():
    assert_same_search(LogDetSVR(), GRID, target=y * 1.0, cv=3)
    assert_same_search(
        LogDetKNeighborsClassifier(symmetrize=None), {"alpha": [0, 1], "n_neighbors": [1, 4]}
    )
    assert_same_search(
        LogDetSVC(divergence=AlphaBeta()),
        {"divergence__alpha": [0, 1], "symmetrize": ["mean", "jensen"]},
    )
    assert_same_search(LogDetSVC(divergence="precomputed"), {"C": [1, 9]}, pairwise_divergences(X))
    assert_same_search(
        chain(LogDetKernel(), SVC(kernel="precomputed")), {"step0__beta": [0, 1], "last__C": [1, 9]}
    )
    grids = [
        {"step0__estimator": ["oas", "sample"], "last__alpha": [0.5, 1]},
        {"last": [LogDetKNeighborsClassifier()], "step0__mean": ["embed"]},
    ]
    assert_same_search(chain(CovarianceDescriptor(), LogDetSVC()), grids, list(EPOCHS))


def test_a_fitted_step_never_sees_its_test_part():
    assert_same_search(
        chain(AddTrainingMean(), LogDetSVC()), NESTED, scoring=whole_model_scorer, cv=3
    )


@pytest.mark.parametrize("megabytes", [0.02, 0.06])
def test_tables_beyond_working_memory(megabytes):
    with config_context(working_memory=megabytes):
        assert_same_search(LogDetSVC(), GRID, cv=3)


def test_groups_and_weights():
    params = {"groups": GROUPS, "sample_weight": WEIGHTS}
    assert_same_search(LogDetSVC(), GRID, fit_params=params, cv=GroupKFold(3))
    params = {"groups": GROUPS, "last__sample_weight": WEIGHTS}
    assert_same_search(
        chain(CovarianceDescriptor(), LogDetSVC()),
        NESTED,
        EPOCHS,
        fit_params=params,
        cv=GroupKFold(3),
    )


def test_metadata_routing():
    with config_context(enable_metadata_routing=True):
        model = LogDetSVC().set_fit_request(sample_weight="w").set_score_request(sample_weight=True)
        params = {"groups": GROUPS, "w": WEIGHTS, "sample_weight": WEIGHTS[::-1]}
        weighted = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        for scoring in (None, weighted):
            options = {"fit_params": params, "cv": GroupKFold(3), "scoring": scoring}
            assert_same_search(model, GRID, **options)
            if scoring or default_scorer_routes_into_pipelines():
                assert_same_search(chain(CovarianceDescriptor(), model), NESTED, EPOCHS, **options)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize("error_score", [np.nan, -1])
def test_error_score(error_score):
    with pytest.warns(FitFailedWarning, match="fits failed"):
        assert_same_search(
            LogDetSVC(), {"alpha": [2], "beta": [-2, 0.5, "x"]}, error_score=error_score
        )
    with pytest.raises(ValueError, match="infinite"):
        LogDetSearchCV(LogDetSVC(alpha=2), {"beta": [-2, 0.5]}, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        LogDetSearchCV(LogDetSVC(alpha=2), {"beta": [-2]}).fit(X, y)


@pytest.mark.parametrize(("steps", "data", "tables"), [
    ((), X, 1), ((CovarianceDescriptor(),), EPOCHS, 1), ((AddTrainingMean(),), X, 5),
])  # fmt: skip
@pytest.mark.parametrize("scoring", [None, whole_model_scorer])
def test_each_spectrum_is_found_once(monkeypatch, steps, data, tables, scoring):
    counts, spectra = [], Matrices.spectra
    monkeypatch.setattr(
        Matrices, "spectra", lambda *args: counts.append(len(args[2].listed()[0])) or spectra(*args)
    )
    LogDetSearchCV(chain(*steps, LogDetSVC()), NESTED, refit=False, scoring=scoring).fit(data, y)
    assert sum(counts) == tables * 60 * 59 // 2


def test_default_grid_has_no_equivalent_points(capsys):
    search = LogDetSearchCV(chain(CovarianceDescriptor(), LogDetSVC(gamma=1)), cv=3, verbose=1).fit(
        EPOCHS, y
    )
    points = {(p["last__alpha"], p["last__beta"]) for p in search.cv_results_["params"]}
    assert len({(a * b, abs(a + b)) for a, b in points}) == len(points) > 5
    assert search.best_score_ > 0.6
    assert "Fits: 100%" in capsys.readouterr().err


def test_sampled_candidates_match_randomized_search():
    grid, options = {"alpha": loguniform(0.1, 2), "C": [1, 10]}, {"n_iter": 5, "random_state": 0}
    ours, theirs = (
        Search(LogDetSVC(), grid, **options).fit(X, y)
        for Search in (LogDetSearchCV, RandomizedSearchCV)
    )
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_simplest_of_the_statistically_tied():
    def scorer(model, X, y):  # C = 10 is within the noise of the best, and C = 1 is not.
        return {1: 0.0, 10: 0.99, 100: 1.0}[model.C] + np.log(X[0, 0, 0]) / 2

    grid = {"C": [100, 10, 1]}
    chosen = [
        LogDetSearchCV(LogDetSVC(), grid, scoring=scorer, select=s).fit(X, y).best_params_
        for s in ("best", "simplest")
    ]
    assert chosen == [{"C": 100}, {"C": 10}]


def test_splits_given_as_lists_or_masks():
    assert_same_search(LogDetSVC(), GRID, cv=[(list(range(30)), list(range(30, 60)))])
    assert_same_search(LogDetSVC(), GRID, cv=[(k != GROUPS, k == GROUPS) for k in range(3)])


def test_mistakes_are_refused_before_the_search():
    with pytest.raises(ValueError, match="no step for the fit parameter 'lats__sample_weight'"):
        LogDetSearchCV(chain(CovarianceDescriptor(), LogDetSVC()), refit=False).fit(
            EPOCHS, y, lats__sample_weight=WEIGHTS
        )
    with pytest.raises(ValueError, match="another scale"):
        LogDetSearchCV(LogDetKMeans(3)).fit(X)


def test_default_grid_of_a_neighbour_graph_has_no_gamma():
    model = LogDetSpectralClustering(3, affinity="nearest_neighbors", random_state=0)
    assert sorted(LogDetSearchCV(model, cv=2).fit(X, y).best_params_) == ["alpha", "beta"]


class Weighted(SpectralDivergence):
    is_symmetric = True

    def __init__(self, table=None):
        self.table = table

    def of_spectrum(self, logs):
        return (np.abs(logs) ** self.table[1000]).sum(axis=0)


def test_divergences_that_differ_deep_inside_an_array():
    tables = [np.where(np.arange(2000) == 1000, power, 0.0) for power in (0.3, 2)]
    search = assert_same_search(
        LogDetSVC(divergence=Weighted()), {"divergence__table": tables}, scoring=whole_model_scorer
    )
    assert len(set(search.cv_results_["mean_test_score"])) == 2


class Normalizing(LogDetSVC):
    def fit(self, X, y):
        return super().fit(X / X.trace(axis1=1, axis2=2)[:, None, None], y)

    def predict(self, X):
        return super().predict(X / X.trace(axis1=1, axis2=2)[:, None, None])


def test_a_subclass_gets_arrays():
    assert_same_search(Normalizing(), GRID, cv=2, error_score="raise")
    assert_same_search(chain(CovarianceDescriptor(), Normalizing()), NESTED, EPOCHS, cv=2)


def caught(search, *data, **params):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        scores = search.fit(*data, **params).cv_results_
    texts = {str(w.message)[:20] for w in seen if w.category is UserWarning}
    return scores["mean_test_score"], scores["rank_test_score"], texts


@pytest.mark.parametrize(
    ("scoring", "params"),
    [
        (lambda model, X, y: np.nan if model.C == 1 else model.C, {}),
        (lambda model, X, y, **options: len(options), {"sample_weight": WEIGHTS}),
        (lambda model, X, y: model.score(X, y), {"sample_weight": WEIGHTS}),
        ("adjusted_rand_score", {"sample_weight": WEIGHTS}),
        ("balanced_accuracy", {"sample_weight": WEIGHTS}),
    ],
    ids=["NaN", "keywords", "no weights", "named, no weights", "named"],
)
def test_odd_scorers_give_grid_searchs_scores_and_warnings(scoring, params):
    ours, theirs = (
        caught(Search(LogDetSVC(), {"C": [1, 3, 9]}, scoring=scoring), X, y, **params)
        for Search in (LogDetSearchCV, GridSearchCV)
    )
    assert_allclose(ours[:2], theirs[:2])
    assert ours[2] == theirs[2]


def test_sparse_input_for_another_estimator():
    rows = sparse.csr_array(X.reshape(60, -1) * 1e10)
    assert_same_search(SVC(), {"C": [1, 9]}, rows)
    search = LogDetSearchCV(SVC(), {"C": [9, 8]}, select="simplest").fit(rows, y)
    assert (search.best_params_, search.best_estimator_.C, search.refit) == ({"C": 8}, 8, True)


def test_an_invalid_matrix_that_is_in_no_fold():
    data, splits = np.concatenate([X, 0 * X[:1]]), [(np.arange(40), np.arange(40, 60))]
    ours, theirs = (
        caught(Search(LogDetSVC(), GRID, cv=splits, refit=False), data, np.append(y, 0))
        for Search in (LogDetSearchCV, GridSearchCV)
    )
    assert_allclose(ours[:2], theirs[:2])


@pytest.mark.skipif(not hasattr(GridSearchCV, "set_callbacks"), reason="new in scikit-learn 1.9")
def test_callbacks_see_what_they_see_in_grid_search():
    class Recorder:
        def __init__(self):
            self.tasks = []

        def setup(self, estimator, context):
            self.tasks.append("setup")

        def teardown(self, estimator, context):
            self.tasks.append("teardown")

        def on_fit_task_begin(self, estimator, context):
            self.tasks.append(context.task_name)

        def on_fit_task_end(self, estimator, context):
            self.tasks.append("end")

    ours, theirs = Recorder(), Recorder()
    for Search, recorder in ((LogDetSearchCV, ours), (GridSearchCV, theirs)):
        Search(LogDetSVC(), {"C": [1, 9]}, cv=2).set_callbacks(recorder).fit(X, y)
    assert ours.tasks == theirs.tasks
    assert len(ours.tasks) > 10
