import numpy as np
import pytest
from numpy.testing import assert_allclose

import sklearn_logdet as logdet

X = np.random.default_rng(0).standard_normal((5, 3, 60)) + 2


def test_one_cosine_embeds_the_mean():
    expected = logdet.CovarianceDescriptor(mean="embed").fit_transform(X)
    assert_allclose(logdet.TimeCourseCovariance(1).fit_transform(X), expected)


def test_the_time_course_is_the_products_with_cosines_at_any_length():
    trials = [
        3 * np.cos(2 * np.pi * (np.arange(count) + 0.5) / count)[None] for count in (50, 81, 3)
    ]
    found = logdet.TimeCourseCovariance(4).fit_transform(trials)
    assert_allclose(found[:, 0, 1:], [[0, 0, 3 / np.sqrt(2), 0]] * 3, atol=1e-12)
    assert_allclose(found[:, 1:, 1:], [np.eye(4)] * 3)


def test_windows_follow_the_power_and_may_be_flat():
    signals = np.random.default_rng(0).standard_normal((2, 2, 9000)) * np.repeat([1, 3, 0], 3000)
    found = logdet.WindowedCovariance().fit_transform(signals)
    assert_allclose(found[:, :, 0, 0], [[1, 9, 0]] * 2, atol=0.5)
    assert np.linalg.eigvalsh(found).min() > 0.01
    with pytest.raises(ValueError, match=r"X\[1\] has 2 time samples, too few for 3 windows"):
        logdet.WindowedCovariance().fit_transform([signals[0], signals[1, :, :2]])


def test_envelopes_tell_a_sawtooth_from_its_mirror_image_where_the_spectrum_cannot():
    saw = (np.arange(400) % 20.0)[None]
    both = np.array([saw, saw[:, ::-1]])

    def divergence(step):
        return logdet.pairwise_divergences(
            logdet.CovarianceDescriptor().transform(step.fit_transform(both))
        )[0, 1]

    assert divergence(logdet.Envelopes()) > 1 > 1e-3 > divergence(logdet.TimeDelay())


def test_the_envelopes_of_a_flat_channel_are_flat():
    signals = X.copy()
    signals[:, 1] = 0.1
    assert not logdet.Envelopes().fit_transform(signals)[:, 1:-3:3].any()
    signals[2, 0, 9] = np.nan
    with pytest.raises(ValueError, match=r"X\[2\] contains NaN"):
        logdet.Envelopes().fit_transform(signals)
