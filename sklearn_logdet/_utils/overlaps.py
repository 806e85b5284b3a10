"""Folds for windows that share time samples."""

import numpy as np

from .types import Array

# Of its class. Holding out a longer chain would leave too little to learn from.
_LONGEST_WHOLE = 0.6


def _on_one_axis(spans: Array) -> tuple[Array, Array]:
    """Return the starts and stops, with the sources laid end to end."""
    sources = np.unique(spans["source"], return_inverse=True)[1]
    shifts = sources * (spans["stop"].max() - spans["start"].min() + 1)
    return spans["start"] + shifts, spans["stop"] + shifts


def folds_in_time(spans: Array, codes: Array, n_folds: int) -> Array:
    """Return the fold of each window: contiguous in time within each class.

    A chain of overlapping windows stays whole, unless it is most of its class.
    """
    starts, stops = _on_one_axis(spans)
    order = starts.argsort(kind="stable")
    begins_chain = starts[order][1:] >= np.maximum.accumulate(stops[order])[:-1]
    chains, folds = np.append(0, begins_chain.cumsum()), np.empty(len(codes), int)
    for code in np.unique(codes):
        is_own = codes[order] == code
        sizes = np.unique(chains[is_own], return_counts=True)[1]
        middles = sizes.cumsum() - sizes / 2
        is_whole = sizes <= _LONGEST_WHOLE * sizes.sum()
        places = np.where(is_whole.repeat(sizes), middles.repeat(sizes), np.arange(sizes.sum()))
        folds[order[is_own]] = n_folds * places // sizes.sum()
    return folds


def apart_from(spans: Array, train: Array, test: Array) -> Array:
    """Return the training windows that overlap none of the test windows."""
    starts, stops = _on_one_axis(spans)
    n_begun = np.searchsorted(np.sort(starts[test]), stops[train])
    n_ended = np.searchsorted(np.sort(stops[test]), starts[train], side="right")
    return train[n_begun == n_ended]


def redundancy(spans: Array | None) -> float:
    """Return in how many of the windows a time sample lies, on average."""
    if spans is None:
        return 1.0
    starts, stops = map(np.sort, _on_one_axis(spans))
    covered = np.minimum(stops, np.append(starts[1:], stops[-1])) - starts
    return float(np.sum(stops - starts) / covered.sum())


def splits_in_time(spans: Array, codes: Array, n_folds: int) -> list[tuple[Array, Array]]:
    """Return `folds_in_time` as training and test rows that do not overlap."""
    folds = folds_in_time(spans, codes, n_folds)
    tests = (np.flatnonzero(folds == fold) for fold in np.unique(folds))
    splits = [(apart_from(spans, np.flatnonzero(folds != folds[t[0]]), t), t) for t in tests]
    return [(train, test) for train, test in splits if train.size]
