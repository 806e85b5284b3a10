import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from sklearn_logdet import (
    LogDetDistance,
    LogDetKNeighborsClassifier,
    LogDetSearchCV,
    LogDetSVC,
    ab_divergence,
    ab_kernel,
)
from sklearn_logdet.datasets import make_spd_classes, make_tensor_field
from sklearn_logdet.plotting import (
    DivergencePlaneDisplay,
    EmbeddingDisplay,
    PairwiseDisplay,
    SearchDisplay,
    TensorSliceDisplay,
)

X, y = make_spd_classes(45, n_classes=3, random_state=0)
NAMES = np.array([r"$\oops$", "_hidden", "<b>"])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_search_shows_the_best_score_at_each_point():
    search = LogDetSearchCV(
        LogDetSVC(),
        {"alpha": [0, 1], "C": [1e-3, 100]},
        scoring=["accuracy", "f1_macro"],
        refit=False,
    )
    display = SearchDisplay.from_estimator(search.fit(X, y), metric="f1_macro")
    assert_array_equal(display.scatter_.get_offsets(), [[0, 0.5], [1, 0.5]])
    assert_allclose(
        display.scatter_.get_array(),
        search.cv_results_["mean_test_f1_macro"].reshape(2, 2).max(axis=0),
    )
    assert "S-divergence" in [text.get_text() for text in display.ax_.texts]
    with pytest.raises(ValueError, match="varies no alpha"):
        SearchDisplay.from_estimator(LogDetSearchCV(LogDetSVC(), {"C": [1, 2]}).fit(X, y))


def test_plane_holds_the_divergence_and_its_infinite_regions():
    display = DivergencePlaneDisplay.from_matrices(X[0], X[1])
    for row, column in [(60, 60), (70, 100), (5, 110)]:
        assert display.values[row, column] == pytest.approx(
            ab_divergence(X[0], X[1], alpha=display.axis[column], beta=display.axis[row])
        )
    assert "Infinite" in [text.get_text() for text in display.ax_.get_legend().get_texts()]
    assert DivergencePlaneDisplay.from_bounds().values[45, 90] == pytest.approx(0.25)


def test_matrix_is_ordered_by_class_and_labels_stay_text():
    display = PairwiseDisplay.from_estimator(LogDetSVC(gamma=0.2).fit(X, y), X, NAMES[y])
    order = np.argsort(NAMES[y], kind="stable")
    assert_allclose(display.image_.get_array(), ab_kernel(X[order], gamma=0.2))
    assert [text.get_text() for text in display.ax_.get_yticklabels()] == sorted(NAMES)
    display.figure_.canvas.draw()  # Read as mathematics, the first name would raise.
    ax = plt.subplots()[1]
    plain = PairwiseDisplay.from_estimator(LogDetKNeighborsClassifier().fit(X, y), X, ax=ax)
    assert (plain.ax_, plain.spectrum_ax_) == (ax, None)


def test_embedding_is_exact_for_a_flat_family():
    logs = np.random.default_rng(0).standard_normal((45, 2))
    flat = np.exp(logs)[:, None] * np.eye(2)
    display = EmbeddingDisplay.from_estimator(
        LogDetDistance(alpha=0, beta=0).fit(flat), flat, NAMES[y]
    )
    assert_allclose(pdist(display.embedding), pdist(logs) / np.sqrt(2))
    assert [text.get_text() for text in display.ax_.get_legend().get_texts()] == sorted(NAMES)
    display.figure_.canvas.draw()


def test_ellipses_follow_the_fibres():
    tensors, labels = (
        part[:, :, 0] for part in make_tensor_field((14, 14, 1), noise=0.01, random_state=0)
    )
    ellipses, inside = TensorSliceDisplay.from_tensors(tensors).ellipses_, labels[labels > 0]
    for label, channel in [(3, 0), (4, 1)]:
        assert (ellipses.get_facecolor()[inside == label, :3].argmax(axis=1) == channel).all()
        assert_allclose(
            np.abs(np.sin(np.radians(ellipses.get_angles()[inside == label]))), channel, atol=0.1
        )
    display = TensorSliceDisplay.from_estimator(
        LogDetSVC().fit(tensors[labels > 0], inside), tensors
    )
    assert len(np.unique(display.ellipses_.get_facecolor(), axis=0)) == 4


def test_a_slice_across_another_axis():
    along_z = np.tile(np.diag([1.0, 1, 9]), (3, 3, 1, 1))
    ellipses = TensorSliceDisplay.from_tensors(along_z, plane="xz").ellipses_
    assert_allclose(np.abs(ellipses.get_angles()), 90)
    assert (ellipses.get_widths() > 3 * ellipses.get_heights()).all()
