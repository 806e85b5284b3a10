"""The self-tuning estimators find the blocks that matter."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from benchmarks import tasks
from sklearn_logdet.plotting import BlockImportanceDisplay
from tests.helpers import needs_data, spd


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def flicker(count=90):
    rng, y = np.random.default_rng(0), np.arange(count) % 2
    wave = np.sin(2 * np.pi * 21 * np.arange(256) / 128 + rng.uniform(0, 7, (count, 1, 1)))
    return rng.normal(size=(count, 4, 256)) + 0.4 * y[:, None, None] * wave * [
        [1],
        [-1],
        [1],
        [0],
    ], y


@pytest.mark.parametrize("output", ["covariance", "cross-spectrum"])
@pytest.mark.parametrize("learner", [logdet.LogDetClassifierCV, logdet.LogDetRegressorCV])
def test_the_spectrum_peaks_at_the_frequency_that_tells(learner, output):
    X, y = flicker()
    bank = logdet.FilterBankCovariance(16, sfreq=128, output=output)
    model = make_pipeline(bank, learner()).fit(X[:60], y[:60])
    assert np.mean((model.predict(X[60:]) > 0.5) == y[60:]) > 0.9
    low, high = bank.bands_[model[-1].block_importances_.argmax()]
    assert low < 21 < high
    ax = BlockImportanceDisplay.from_estimator(model).ax_
    tallest = max(ax.patches, key=lambda bar: bar.get_height())
    assert (tallest.get_x(), ax.get_xlabel()) == (pytest.approx(low), "Frequency (Hz)")


def test_blocks_of_unequal_size_and_constant_or_unweighted_ones():
    y = np.arange(80) % 2
    telling = spd(80, 2) * (1 + 9 * y[:, None, None])
    parts = {
        "$meg": spd(80, 5),
        "eeg": telling,
        "constant": spd(1, 2).repeat(80, 0),
        "off": telling,
    }
    X = logdet.Blocks(parts, weights=[1, 1, 1, 0])
    model = logdet.LogDetClassifierCV().fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.9
    assert_allclose(model.block_importances_, [0, 1, 0, 0], atol=0.02)
    ax = BlockImportanceDisplay.from_estimator(model).ax_
    assert [label.get_text() for label in ax.get_xticklabels()] == list(parts)
    with pytest.raises(ValueError, match="no weights of blocks"):
        BlockImportanceDisplay.from_estimator(logdet.LogDetSVC().fit(X, y))


@needs_data
def test_a_study_on_a_real_tract_is_classified_and_mapped():
    X, y, mask, is_changed = tasks.tract_study(80, seed=1)
    model = logdet.LogDetClassifierCV().fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) > 0.9
    assert roc_auc_score(is_changed, model.block_importances_) > 0.85
    assert model.block_importances_[is_changed].sum() > 4 * is_changed.mean()
    image = BlockImportanceDisplay.from_estimator(model, mask=mask).ax_.images[0].get_array()
    assert (image.mask == ~mask.any(axis=2).T).all()


@needs_data
def test_unchosen_bands_do_as_well_on_ssvep_as_chosen_ones():
    def accuracy(problems, descriptor):
        model = make_pipeline(descriptor, logdet.LogDetClassifierCV())
        return np.mean(
            [
                model.fit(X[a], y[a]).score(X[b], y[b])
                for X, y, splits, *_ in problems
                for a, b in splits
            ]
        )

    by_hand = accuracy(tasks.ssvep(by_run=True), logdet.CovarianceDescriptor())
    assert accuracy(tasks.raw_ssvep(), logdet.FilterBankCovariance(24)) >= by_hand
