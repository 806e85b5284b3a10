"""Finding the few training samples that would steer a whole fit."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.ndimage import median_filter

from .indices import evenly_spaced
from .types import Array

_LEAST_EXCESS = np.log(25)  # Five times the amplitude. Descriptors on a log scale cope with less.
_TIMES_USUAL_EXCESS = 3
_MOST_SPOILT = 0.1  # More are no accidents, but a second kind of ordinary sample.
_LEAST_OF_A_KIND = 4  # Fewer accidents fall into one class by chance too often.
_COMMON = 0.04  # So many samples that are odd in the same way are a person or a day.
_MOST_COMPARED = 200
_PEERS = 5  # Of like target, with which a sample is compared in regression.
_MOST_WILD = 0.05
_LEAST_TARGETS = 10
_WILD_GAP = 3  # Times as far from the median as any other target.
_SHARE_PREDICTED = 0.25  # Of a far target's deviation. If the other samples predict it, it is real.


def spoilt_samples(log_powers: Array, targets: Array, is_regression: bool) -> Array:
    """Mark the few samples that have a channel far louder or quieter than those of like target.

    `log_powers` has the shape (n_samples, n_blocks, n_channels), and NaN for a flat channel.
    `targets` are class codes, or columns of numbers.
    """
    filled = _without_nan(log_powers)
    if not np.ptp(filled, axis=0).max() > _LEAST_EXCESS:
        return np.zeros(len(filled), bool)
    if is_regression:
        by_target = [_excess(filled, _running_medians(filled, own)) for own in targets.T]
        excess = np.min(by_target, axis=0)
        usual = np.full(len(excess), np.median(excess))
    else:
        excess, usual = _excess_in_classes(log_powers, targets)
    is_spoilt = excess > np.maximum(_TIMES_USUAL_EXCESS * usual, _LEAST_EXCESS)
    if is_spoilt.sum() > max(_MOST_SPOILT * len(excess), 1):
        return np.zeros(len(filled), bool)
    rows = np.flatnonzero(is_spoilt)
    is_spoilt[rows] = ~_form_a_kind(filled, rows, None if is_regression else targets)
    return is_spoilt


def _form_a_kind(log_powers: Array, rows: Array, codes: Array | None) -> Array:
    """Mark those of some odd samples that resemble many others, or several of their class alone."""
    peers = rows[evenly_spaced(len(rows), _MOST_COMPARED)]
    peer_powers, forms_kind = log_powers[peers], np.zeros(len(rows), bool)
    for position, row in enumerate(rows):
        alike = peers[_excess(peer_powers, log_powers[row]) < _LEAST_EXCESS / 2]
        count = len(alike) * len(rows) / len(peers)
        is_of_one_class = codes is not None and (codes[alike] == codes[row]).all()
        is_common = count >= _COMMON * len(log_powers)
        forms_kind[position] = count >= _LEAST_OF_A_KIND and (is_of_one_class or is_common)
    return forms_kind


def _medians(values: Array) -> Array:
    if not np.isnan(values).any():
        return np.median(values, axis=0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Always flat.
        return np.nan_to_num(np.nanmedian(values, axis=0))


def _without_nan(values: Array) -> Array:
    is_nan = np.isnan(values)
    return np.where(is_nan, _medians(values), values) if is_nan.any() else values


def _excess(values: Array, expected: Array) -> Array:
    return np.abs(values - expected).max(axis=2).mean(axis=1)


def _running_medians(values: Array, target: Array) -> Array:
    order, medians = target.argsort(kind="stable"), np.empty_like(values)
    medians[order] = median_filter(values[order], size=(_PEERS, 1, 1), mode="nearest")
    return medians


def _excess_in_classes(log_powers: Array, codes: Array) -> tuple[Array, Array]:
    """Return each sample's excess over its class, and the usual one there or overall."""
    excess, usual = np.zeros((2, len(codes)))
    for code in np.flatnonzero(np.bincount(codes) > 2):  # Of two, either may be the odd one.
        rows = np.flatnonzero(codes == code)
        own = _without_nan(log_powers[rows])
        excess[rows] = _excess(own, _medians(own))
        usual[rows] = np.median(excess[rows])
    return excess, np.maximum(usual, np.median(excess))


def wild_targets(targets: Array, weights: Array, refit: Callable[[Array], Array]) -> Array:
    """Mark the samples whose target lies far beyond all others, for no reason that X shows.

    `refit` takes sample weights, and returns its predictions for all samples. It is called only if
    some targets are that far.
    """
    columns, used = targets.reshape(len(targets), -1), np.flatnonzero(weights)
    deviations = columns - (medians := np.median(columns[used], axis=0))
    is_far = np.zeros(columns.shape, bool)
    is_far[used] = np.column_stack([_beyond_a_gap(own) for own in np.abs(deviations[used]).T])
    suspects, is_wild = np.flatnonzero(is_far.any(axis=1)), np.zeros(len(columns), bool)
    # In two halves, so that a rare kind of sample can vouch for itself.
    for held_out in filter(np.size, (suspects[::2], suspects[1::2])):
        without = weights.copy()
        without[held_out] = 0
        predicted = refit(without).reshape(columns.shape)[held_out] - medians
        own = deviations[held_out]
        is_unexplained = predicted * own < _SHARE_PREDICTED * own**2
        is_wild[held_out] = (is_far[held_out] & is_unexplained).any(axis=1)
    return is_wild


def _beyond_a_gap(sizes: Array) -> Array:
    if len(sizes) < _LEAST_TARGETS:
        return np.zeros(len(sizes), bool)
    largest = np.sort(sizes)[-max(int(_MOST_WILD * len(sizes)), 2) - 1 :]
    gaps = np.flatnonzero((largest[1:] > _WILD_GAP * largest[:-1]) & (largest[:-1] > 0))
    return sizes > (largest[gaps[0]] if gaps.size else np.inf)
