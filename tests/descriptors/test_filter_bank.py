import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from sklearn_logdet import (
    CovarianceDescriptor,
    FilterBankCovariance,
    WithDomains,
    pairwise_divergences,
)
from sklearn_logdet.divergences import riemannian_distance

BANDS, RATE = [(4, 8), (8, 13), (20, 45)], 128


def noise(count=6, n=4, n_times=512, seed=0):
    rng = np.random.default_rng(seed)
    sources = signal.lfilter([1], [1, -0.8], rng.standard_normal((count, n, n_times)))
    return rng.standard_normal((n, n)) @ sources


def filtered(X, band, **options):
    kind = "lowpass" if band[0] == 0 else "highpass" if band[1] == RATE / 2 else "bandpass"
    edges = {"lowpass": band[1], "highpass": band[0], "bandpass": band}[kind]
    return signal.sosfiltfilt(signal.butter(4, edges, kind, fs=RATE, output="sos"), X, **options)


@pytest.mark.parametrize("band", [*BANDS, (0, 10), (30, 64)])
def test_a_band_is_a_butterworth_filter_on_the_mirrored_signal(backend, band):
    X = noise()
    mirrored = np.concatenate([X[..., ::-1], X, X[..., ::-1]], axis=2)
    expected = CovarianceDescriptor("sample").transform(filtered(mirrored, band)[..., 512:1024])
    found = FilterBankCovariance([band], sfreq=RATE, shrinkage=0).fit_transform(X)
    assert riemannian_distance(found[:, 0], expected).max() < 1e-3


def test_the_cross_spectrum_has_the_lag_as_its_phase_and_the_covariance_as_its_real_part():
    times = np.arange(4096) / RATE
    X = noise(1, 2, 4096) * 0.01 + np.cos(2 * np.pi * 10.3 * times - np.array([[0], [0.7]]))
    cross, plain, coherence = (
        FilterBankCovariance([(8, 13)], sfreq=RATE, output=output, shrinkage=0).fit_transform(X)[
            0, 0
        ]
        for output in ("cross-spectrum", "covariance", "coherence")
    )
    assert np.angle(cross[0, 1]) == pytest.approx(0.7, abs=0.01)
    assert_allclose(cross.real, plain, rtol=0.02)
    assert_allclose(coherence, 1, atol=0.01)


def test_the_coherence_is_scipys():
    X = np.random.default_rng(0).standard_normal((1, 2, 2**16))
    X[0, 1] += X[0, 0]
    frequencies, expected = signal.coherence(*X[0], fs=RATE)
    found = FilterBankCovariance([(20, 45)], sfreq=RATE, output="coherence").fit_transform(X)
    assert found[0, 0, 0, 1] == pytest.approx(expected[frequencies > 20].mean(), abs=0.02)


def test_a_narrow_band_is_shrunk_by_the_samples_that_it_holds():
    X = np.random.default_rng(0).standard_normal((40, 16, 512))
    narrow, wide = (
        FilterBankCovariance([(10, 11), (5, 60)], sfreq=RATE).fit_transform(X).swapaxes(0, 1)
    )
    as_if_all_samples_counted = CovarianceDescriptor().transform(filtered(X, (10, 11)))
    assert np.linalg.cond(narrow).max() < np.linalg.cond(as_if_all_samples_counted).min() / 3
    assert np.linalg.cond(wide).max() < 3


@pytest.mark.parametrize("output", ["covariance", "cross-spectrum"])
@pytest.mark.parametrize("bands", [BANDS, 5, None])
def test_units_offsets_and_flat_channels_change_no_divergence(bands, output):
    X, bank = noise(), FilterBankCovariance(bands, sfreq=RATE, output=output)
    untidy = np.hstack([(X + 1e3) * [[1e-13], [1e-6], [1], [1e4]], np.full((6, 1, 512), 7.0)])
    assert_allclose(
        pairwise_divergences(bank.fit_transform(untidy)),
        pairwise_divergences(bank.fit_transform(X)),
        rtol=1e-7,
    )


def test_trials_of_any_length_are_described_as_if_alone():
    X = [trial[:, : 200 + 50 * (k % 3)] for k, trial in enumerate(noise())]
    X[1][2] = 0
    bank = FilterBankCovariance(4).fit(X)
    assert_allclose(bank.transform(X), [bank.transform([trial])[0] for trial in X])
    assert np.isfinite(pairwise_divergences(bank.transform(X))).all()


def test_a_number_of_bands_covers_the_occupied_spectrum():
    X = filtered(noise(n_times=2048), (8, 30))
    edges = FilterBankCovariance(6, sfreq=RATE).fit(X).bands_
    assert 3 < edges[0, 0] < 8
    assert 30 < edges[-1, 1] < 38
    assert (edges[1:, 0] < edges[:-1, 1]).all()
    assert_allclose(FilterBankCovariance(6).fit(X).bands_ * RATE, edges)


def test_a_drift_does_not_draw_all_bands_to_itself():
    X = noise() + np.linspace(0, 3000, 512) * np.random.default_rng(0).normal(size=(6, 4, 1))
    assert FilterBankCovariance(6, sfreq=RATE).fit(X).bands_[-1, 1] > 40


def test_epochs_bring_their_rate_and_domains_pass_through():
    X = noise()
    epochs = mne.EpochsArray(X, mne.create_info(4, RATE, "eeg"), verbose=False)
    bank = FilterBankCovariance(BANDS).fit(epochs)
    found = bank.transform(WithDomains(epochs, np.arange(6)))
    assert_allclose(found.X, FilterBankCovariance(BANDS, sfreq=RATE).fit_transform(X))
    with pytest.raises(ValueError, match="sampled at 64 Hz"):
        bank.transform(epochs.copy().resample(64, verbose=False))
    with pytest.raises(ValueError, match="sampled at 128 Hz"):
        FilterBankCovariance(BANDS, sfreq=100).fit(epochs)
    with pytest.raises(ValueError, match="sampled at 128 Hz"):
        FilterBankCovariance(dict(enumerate(BANDS)), sfreq=100).fit(X).transform(epochs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": [(30, 70)]}, "30-70 Hz reaches above the Nyquist frequency, 64 Hz"),
        ({"bands": [(10, 10.5)]}, r"10-10.5 Hz is too narrow for X\[2\].*1.28 Hz"),
        ({"bands": [(13, 8)]}, "low < high"),
        ({"bands": (8, 13)}, "pairs of edges"),
        ({"bands": [(None, 13)]}, "pairs of edges"),
        ({"bands": 60}, "only 100 time samples"),
        ({"bands": BANDS, "sfreq": None}, "sampling rate"),
        ({"output": "phase"}, "output must be"),
    ],
)
def test_impossible_bands_are_refused(options, message):
    X = list(noise())
    X[2] = X[2][:, :100]
    with pytest.raises(ValueError, match=message):
        FilterBankCovariance(**{"sfreq": RATE, **options}).fit(X)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "contains NaN"), (3.0, "is flat")])
def test_a_bad_trial_is_named(value, message):
    X = noise(40)
    X[13] = value
    with pytest.raises(ValueError, match=rf"X\[13\] {message}"):
        FilterBankCovariance().fit_transform(X)


@pytest.mark.parametrize("axis", [1, 2, -1])
def test_signals_that_are_filtered_already(backend, axis):
    bands = [filtered(noise(), band) for band in BANDS]
    bands[1][3, 0] = 0
    X, descriptor = np.stack(bands, axis=axis), CovarianceDescriptor(block_axis=axis)
    expected = np.stack([CovarianceDescriptor().fit_transform(band) for band in bands], axis=1)
    assert_array_equal(descriptor.fit_transform(X), expected)
    assert_allclose(descriptor.transform(list(X)), expected)
    with pytest.raises(ValueError, match="2 blocks"):
        descriptor.transform(np.stack(bands[:2], axis=axis))
    with pytest.raises(ValueError, match="leave it at None"):
        descriptor.fit(bands[0])
    with pytest.raises(ValueError, match="block_axis"):
        CovarianceDescriptor().fit(X)
    bands[2][4, 1, 7] = np.nan
    with pytest.raises(ValueError, match=r"Block 2 of X\[4\] contains NaN"):
        descriptor.transform(np.stack(bands, axis=axis))
