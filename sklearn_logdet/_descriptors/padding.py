"""Taking away what only fills an array: padding at a trial's ends, and missing channels."""

import numpy as np

from .._utils.types import Array

_BY_CHANCE = 1e-6  # Zeros are padding if the rest of the trial makes such a run less likely.
_LEAST_LEFT = 8  # Time samples. Fewer, among zeros, are an impulse and no trial.


def unpadded(samples: Array | list[Array], strips_zeros: bool) -> Array | list[Array]:
    """Return the samples without padding, and with zeros in a channel that is NaN throughout."""
    if isinstance(samples, np.ndarray):
        ends = samples[:, :, :: max(samples.shape[2] - 1, 1)]
    elif all(sample.shape[1] > 1 for sample in samples):
        ends = np.array([sample[:, :: sample.shape[1] - 1] for sample in samples])
    else:
        return samples
    if np.count_nonzero(np.abs(ends) > 0) == ends.size:  # Neither zeros nor NaN.
        return samples
    is_suspect = np.isnan(ends).any(axis=(1, 2))
    if strips_zeros:
        is_suspect |= (np.count_nonzero(ends, axis=1) == 0).any(axis=1)
    trimmed = {k: _trimmed(samples[k], strips_zeros) for k in np.flatnonzero(is_suspect).tolist()}
    changed = {k: sample for k, sample in trimmed.items() if sample is not None}
    return [changed.get(k, sample) for k, sample in enumerate(samples)] if changed else samples


def _trimmed(sample: Array, strips_zeros: bool) -> Array | None:
    """Return one sample as `unpadded` does, or None if it stays as it is."""
    is_nan = np.isnan(sample)
    if is_nan.all():
        return None
    is_missing = is_nan.all(axis=1)
    first, last = np.flatnonzero(~is_nan.all(axis=0))[[0, -1]]
    found = sample[:, first : last + 1]
    if is_missing.any():
        found = np.where(is_missing[:, None], 0, found)
    if strips_zeros:
        inner = found[:, _between_zeros(np.count_nonzero(found, axis=0) == 0)]
        found = inner if (inner != inner[:, :1]).any() else found  # A pulse needs its zeros.
    return found if is_missing.any() or found.shape != sample.shape else None


def _between_zeros(is_zero: Array) -> slice:
    live = np.flatnonzero(~is_zero)
    if len(live) < _LEAST_LEFT:
        return slice(None)
    start, stop = live[0], live[-1] + 1
    # Counts and coarse integers are zero now and then, also at the end of a trial.
    share_of_zeros = (stop - start - len(live) + 1) / (stop - start + 1)
    least_run = np.log(_BY_CHANCE) / np.log(share_of_zeros)
    return slice(
        start if start >= least_run else 0, stop if len(is_zero) - stop >= least_run else None
    )
